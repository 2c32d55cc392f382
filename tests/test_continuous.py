"""Continuous actions, SAC and TD3."""

import math

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    FURTHER,
    brisk,
    evaluated,
    planned,
    probe,
    sweep,
    train,
    trainer_of,
)

import seedsweep
from seedsweep import losses
from seedsweep.errors import UserError

ONE_EVALUATION = "eval.every=1e9 eval.episodes=10"


def aim(algo, steps, **kwargs):
    """Minus the mean miss, as a share of the range. The probe checks each action's bounds."""
    settings = f"{brisk(algo)} algo.lr=3e-3 algo.final_lr_scale=0 steps={steps} {ONE_EVALUATION}"
    return train(f"{probe('Aim', **kwargs)} {settings}").final("mean_return").item()


@pytest.mark.parametrize("algo", ["ppo", "a2c", "reinforce algo.num_envs=8", "sac", "td3"])
def test_lopsided_bounds_are_learned_and_never_exceeded(algo):
    assert aim(algo, 4000) > -0.08  # the middle of the range misses by 0.25


@pytest.mark.parametrize("box", ["scalar", "matrix", "whole", "pinned", "unbounded", "half"])
def test_any_box_of_actions_is_learned(box):
    assert aim("ppo", 3000, box=box) > -0.1


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_continuous_actions_go_with_pictures(algo):
    trainer = trainer_of(f"{probe('Aim', space='picture')} {brisk(algo)} steps=64 device=cpu")
    before = [weight.clone() for weight in trainer.agent.network.parameters()]
    list(trainer.run())
    assert not any(map(torch.equal, before, trainer.agent.network.parameters(), strict=True))


def test_the_random_agent_is_uniform_within_the_bounds():
    loop = trainer_of(f"{probe('Aim')} algo=random").loop
    loop.reset()
    drawn = np.array(
        [(loop.choose_actions(), loop.state.controls[0].copy())[1] for _ in range(4000)]
    )
    expected = np.linspace([2, -3], [10, 0.5], 5)
    np.testing.assert_allclose(np.quantile(drawn, np.linspace(0, 1, 5), 0), expected, atol=0.2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            "env=pendulum algo=dqn",
            "continuous actions.* one of a2c, ppo, random, reinforce, sac, td3",
        ),
        ("env=pendulum algo=tabular_q", "tabular_q cannot take continuous"),
        ("env=pendulum algo=pqn", "pqn cannot take continuous"),
        (
            "env=cartpole algo=sac",
            "discrete actions.* a2c, dqn, ppo, pqn, random, reinforce, tabul",
        ),
        (
            f"{probe('Aim', box='half')} algo=sac",
            r"no finite bounds.* a2c, ppo, random, reinforce\.",
        ),
        (f"{probe('Aim', box='unbounded')} algo=td3", "td3 cannot take"),
        ("env=pendulum algo=td3 eval=sampled", "td3 learns one action"),
        ("env=pendulum algo=ppo env.compiled=false env.legal_actions=true", "for discrete actions"),
        (f"{probe('Aim')} algo=ppo eval.env.kwargs.box=pinned", "changes the observations or act"),
    ],
)
def test_an_algorithm_that_cannot_serve_the_actions_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        planned(overrides)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("Pendulum-v1", [-9, -8], [9, 8]), ("MountainCarContinuous-v0", [-1.2, -0.07], [0.6, 0.07])],
)
def test_a_compiled_port_matches_gymnasium_step_for_step(name, low, high):
    loop = trainer_of(f"env=gym env.id={name} algo=random env.max_steps=1").loop
    theirs, generator, starts = gymnasium.make(name).unwrapped, np.random.default_rng(0), []
    loop.clock["stop"] = 10**6
    for seed in range(2000):
        loop.reset()
        theirs.reset(seed=seed)
        starts.append((loop.state.states[0].copy(), theirs.state))
        loop.state.states[0] = theirs.state = generator.uniform(low, high)
        loop.play(rounds=1)
        observation, reward, terminated, *_ = theirs.step(loop.state.controls[0])
        np.testing.assert_allclose(loop.state.next_observations[0], observation, atol=1e-6)
        assert (loop.envs["reward"][0], loop.envs["terminated"][0]) == (
            pytest.approx(reward),
            terminated,
        )
    np.testing.assert_allclose(*np.quantile(starts, [0, 1], axis=0).swapaxes(0, 1), atol=0.02)
    assert not loop.python_envs.copies


def test_the_squashed_log_density_equals_a_numerical_one():
    noise = torch.linspace(-3, 3, 13, dtype=torch.float64)[:, None]
    means, log_stds = torch.full_like(noise, 0.3), torch.full_like(noise, -0.4)
    actions, log_probs = losses.squashed_gaussian(means, log_stds, noise)
    below = torch.distributions.Normal(means, log_stds.exp()).cdf
    density = (below((actions + 1e-6).atanh()) - below((actions - 1e-6).atanh())) / 2e-6
    torch.testing.assert_close(log_probs, density.log().squeeze(1), rtol=1e-5, atol=1e-5)


def test_the_tanh_correction_is_finite_far_out():
    means = torch.tensor([[20.0, -20.0]], requires_grad=True)
    _, log_prob = losses.squashed_gaussian(means, torch.zeros(1, 2), torch.zeros(1, 2))
    assert log_prob.item() == pytest.approx(2 * (40 - math.log(4)) - math.log(math.tau))
    assert torch.autograd.grad(log_prob, means)[0].tolist() == [[2, -2]]


def weights(module):
    return [weight.detach().numpy().tobytes() for weight in module.parameters()]


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_twin_critics_differ_and_each_loss_moves_only_its_own_network(algo):
    agent = train(f"env=pendulum {brisk(algo)} steps=15 eval.episodes=1").trainer.agent
    actor, critics = agent.network.actor, agent.network.critics
    assert not set(weights(critics[0])) & set(weights(critics[1]))
    for optimiser, loss, moved, still in (
        (agent.actor_optimiser, agent.actor_loss, actor, critics),
        (agent.critic_optimiser, agent.critic_loss, critics, actor),
    ):
        before = weights(moved), weights(still)
        optimiser.minimise(loss, agent.buffer.sample())
        assert weights(moved) != before[0] and weights(still) == before[1]


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_dropout_and_batch_norm_are_off_in_targets_and_values(algo):
    settings = f"algo={algo} algo.network=own:Noisy algo.learning_starts=8 steps=10 eval.episodes=1"
    agent = train(f"env=pendulum {settings} eval.max_steps=1").trainer.agent
    seen, action = torch.ones(1, 3), torch.ones(1, 1)
    assert agent.values(seen) == agent.values(seen) and agent.network.critics.training
    assert agent.target.lowest_q(seen, action) == agent.target.lowest_q(seen, action)


def with_constant_outputs(networks, values):
    for network, value in zip(networks, values, strict=False):
        *_, weight, bias = network.parameters()
        weight.data.zero_()
        bias.data[:] = torch.tensor(value)


@pytest.mark.parametrize(("twins", "ahead"), [(True, 3), (False, 5)])
def test_td3_bootstraps_from_the_lower_target_critic(twins, ahead):
    settings = f"{brisk('td3')} algo.gamma=0.5 algo.twin_critics={twins} steps=15 eval.episodes=1"
    agent = train(f"{probe('Endless', continuous=True)} {settings}").trainer.agent
    with_constant_outputs(agent.target.critics, [5, 3])
    assert agent.targets(agent.buffer.sample()).tolist() == [1 + ahead / 2] * 16


def test_sac_losses_match_a_worked_case(monkeypatch):
    settings = f"{brisk('sac')} algo.gamma=0.5 algo.temperature=2 steps=15 eval.episodes=1"
    agent = train(f"{probe('Endless', continuous=True)} {settings}").trainer.agent
    with_constant_outputs([*agent.target.critics, *agent.network.critics], [5, 3, 7, 4])
    with_constant_outputs([agent.network.actor], [[0, 0]])
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    log_prob, batch = -math.log(math.tau) / 2, agent.buffer.sample()
    target = 1 + 0.5 * (3 - 2 * log_prob)
    assert agent.critic_loss(batch)[0].item() == pytest.approx(
        (7 - target) ** 2 + (4 - target) ** 2
    )
    loss, excess = agent.actor_loss(batch)[0], -log_prob + 1
    assert loss.item() == pytest.approx(2 * log_prob - 4 + math.log(2) * excess)
    assert torch.autograd.grad(loss, agent.log_temperature)[0].item() == pytest.approx(excess)


def test_the_temperature_brings_the_entropy_to_its_target():
    settings = f"{brisk('sac')} algo.lr=0.01 algo.target_entropy=-0.5 steps=4000 eval.episodes=1"
    assert train(f"{probe('Aim')} {settings}").final("entropy") == pytest.approx(-0.5, abs=0.15)


def test_td3_delays_its_actor_and_its_targets():
    trainer = trainer_of(f"env=pendulum {brisk('td3')} algo.policy_delay=3 steps=100")
    agent, moved = trainer.agent, []
    trainer.loop.clock["stop"] = 100
    trainer.loop.play(rounds=15)
    for _ in range(6):
        before = weights(agent.network.actor), weights(agent.target)
        trainer.loop.play(rounds=1)
        moved.append(
            (weights(agent.network.actor) != before[0], weights(agent.target) != before[1])
        )
    assert moved == [(False, False), (False, False), (True, True)] * 2


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_td3_is_uniform_at_first_and_then_adds_its_noise(correlation):
    settings = (
        f"algo.learning_starts=4000 algo.train_every=1e6 algo.noise_correlation={correlation}"
    )
    trainer = trainer_of(f"env=pendulum algo=td3 {settings} algo.hidden=[] steps=8000")
    with_constant_outputs([trainer.agent.network.actor], [0.5])
    list(trainer.run())
    first, later = trainer.agent.buffer.ring.rows[0, :, 3].reshape(2, -1)
    assert (first.mean(), first.std()) == pytest.approx((0, 3**-0.5), abs=0.03)
    assert (later.mean(), later.std()) == pytest.approx((math.tanh(0.5), 0.1), abs=0.01)
    assert np.corrcoef(later[1:], later[:-1])[0, 1] == pytest.approx(correlation, abs=0.05)


@pytest.mark.parametrize(("env", "algo"), FURTHER)
def test_a_saved_policy_repeats_the_final_evaluation_and_its_actions(env, algo):
    results = sweep(f"env={env} {brisk(algo)} env.max_steps=20 steps=200 seeds=1 eval.episodes=2")
    again, _ = evaluated(results.path, "trajectories=true")
    columns = ["mean_return", "predicted_value"]
    assert again.evaluations[columns].tail(1).values.tolist() == (
        results.evaluations[columns].tail(1).values.tolist()
    )
    steps, policy = (
        pd.read_csv(again.path / "trajectories.csv"),
        seedsweep.load_policy(results.path),
    )
    for _, episode in steps.groupby("episode"):
        policy.reset()
        actions = [policy.act(row) for row in episode.filter(like="observation").values]
        np.testing.assert_allclose(
            np.ravel(actions), episode.filter(like="action").values[:, 0], atol=1e-5
        )
