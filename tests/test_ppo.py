"""PPO and PQN, which learn from a rollout in minibatches."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import RECURRENT, brisk, finish, planned, probe, train, trainer_of
from torch import nn

from seedsweep import losses
from seedsweep.errors import UserError


def spied(overrides, look):
    """What `look(agent, batch)` finds before each update."""
    trainer, found = trainer_of(f"{overrides} eval.every=1e9 eval.episodes=1"), []
    agent, minimise = trainer.agent, trainer.agent.optimiser.minimise

    def spy(loss, batch):
        found.append(look(agent, batch))
        minimise(loss, batch)

    agent.optimiser.minimise = spy
    return found, finish([trainer])


def log_ratios(agent, batch):
    logits, _ = agent.logits_and_values(batch)
    return (agent.log_probs_and_entropy(logits, batch)[0] - batch.old_log_probs).abs().max().item()


@pytest.mark.parametrize(
    "setup",
    [
        f"env=pendulum {brisk('ppo')} algo.epochs=4",
        f"env=taxi env.legal_actions=true {brisk('ppo')}",
        f"env=cartpole {brisk(RECURRENT)}",
    ],
)
def test_the_ratio_is_one_on_the_first_minibatch_of_each_rollout_and_on_no_other(setup):
    found, _ = spied(f"{setup} algo.lr=0.01 algo.final_lr_scale=1 steps=160", log_ratios)
    by_rollout = np.reshape(found, (5, 8))
    assert by_rollout[:, 0].max() < 2e-6 < by_rollout[:, 1:].min()


def test_the_old_log_probability_is_that_of_the_unclipped_sample_as_it_was_drawn():
    trainer = trainer_of(f"env=pendulum {brisk('ppo')} algo.initial_std=2 steps=96")
    loop, drawn, controls = trainer.loop, [], []
    loop.clock["stop"] = 96
    for _ in range(48):  # the observations' statistics move all the while
        loop.play(rounds=1)
        gaussian = torch.distributions.Normal(*torch.tensor(loop.actor.policy.preferences).T)
        drawn.append(gaussian.log_prob(torch.tensor(loop.state.actions[:, 0])))
        controls.append(loop.state.controls[:, 0].copy())
    [(rollout, _)] = trainer.agent.buffer._batches.values()
    torch.testing.assert_close(rollout.old_log_probs, torch.stack(drawn[32:]).T.flatten())
    assert rollout.actions.abs().max() > 2
    np.testing.assert_allclose((2 * rollout.actions).clamp(-2, 2).view(2, 16).T, controls[32:])


def played(algo):
    """A rollout of 3 copies with both kinds of ending in it, and its rows as they were stored."""
    settings = "algo.num_envs=3 algo.rollout_steps=40 algo.gamma=0.9 algo.normalise_rewards=false"
    trainer = trainer_of(f"env=cartpole env.max_steps=15 algo={algo} {settings} steps=120")
    agent, trainer.loop.clock["stop"] = trainer.agent, 120
    agent.optimiser.minimise = lambda *_: None
    while trainer.loop.play():
        pass
    [(rollout, _)], rows = agent.buffer._batches.values(), agent.buffer.ring.rows
    rewards, terminals, ends = rows[..., -3:].transpose(2, 0, 1)
    assert terminals[:, :-1].any() and (ends > terminals)[:, :-1].any()
    now, ahead = (
        agent.values(o).view(3, 40) for o in (rollout.observations, rollout.next_observations)
    )
    return rollout, rewards, now.numpy(), ahead.numpy() * (1 - terminals), ends


def test_gae_equals_the_obvious_loop():
    rollout, rewards, now, ahead, ends = played("ppo algo.gae_lambda=0.7")
    expected = np.zeros((3, 41))
    for t in reversed(range(40)):
        error = rewards[:, t] + 0.9 * ahead[:, t] - now[:, t]
        expected[:, t] = error + 0.9 * 0.7 * (1 - ends[:, t]) * expected[:, t + 1]
    np.testing.assert_allclose(rollout.advantages, expected[:, :40].ravel(), atol=1e-5)


@pytest.mark.parametrize("algo", ["ppo", RECURRENT])
def test_the_shortcut_for_pictures_gives_the_same_td_errors(algo):
    agent = train(f"{probe('Film')} {brisk(algo)} steps=32 device=cpu").trainer.agent
    [(rollout, _)] = agent.buffer._batches.values()
    values, ahead = map(agent.values, (rollout.observations, rollout.next_observations))
    expected = rollout.rewards + rollout.discounts * ahead - values
    torch.testing.assert_close(agent.td_errors(rollout, values), expected)


def test_lambda_returns_equal_the_obvious_loop():
    rollout, rewards, _, ahead, ends = played("pqn algo.q_lambda=0.7")
    expected = rewards + 0.9 * ahead
    for copy, t in zip(*np.nonzero(ends[:, -2::-1] == 0), strict=True):
        mixed = 0.3 * ahead[copy, 38 - t] + 0.7 * expected[copy, 39 - t]
        expected[copy, 38 - t] = rewards[copy, 38 - t] + 0.9 * mixed
    np.testing.assert_allclose(rollout.targets, expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("algo", ["ppo", "pqn"])
def test_each_row_is_used_once_per_epoch_even_in_a_minibatch_of_one(algo):
    settings = "algo.num_envs=3 algo.rollout_steps=7 algo.batch_size=10 algo.epochs=2 steps=21"
    found, run = spied(
        f"env=cartpole algo={algo} {settings}", lambda _, b: b.observations[:, 2].tolist()
    )
    assert list(map(len, found)) == [10, 10, 1] * 2 and run.final("updates") == 6
    first, second = np.concatenate(found).reshape(2, 21)
    assert len(set(first)) == 21 and set(first) == set(second) and (first != second).any()
    assert np.isfinite(run.final("loss"))


def test_the_clipped_objective_matches_a_worked_case():
    ratios = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1], requires_grad=True)
    advantages = torch.tensor([2.0, -2, 2, -2, 3])
    loss = losses.clipped_surrogate(ratios, advantages, 0.2)
    assert loss.tolist() == pytest.approx([-2.4, 3, -1, 1.6, -3.3])
    assert torch.autograd.grad(loss.sum(), ratios)[0].tolist() == [0, 2, -2, 0, -3]
    assert losses.clipped_surrogate(ratios, advantages, None)[0] == -3


@pytest.mark.parametrize(("clip", "errors"), [("null", [1, 9, 0]), (0.5, [2.25, 9, 0])])
def test_the_whole_loss_matches_a_worked_case(clip, errors):
    agent = trainer_of(f"algo=ppo algo.value_clip_range={clip} algo.entropy_weight=0.1").agent
    outputs = torch.tensor([[0.0, 0, 2], [0, 0, 2], [0, 0, 1]])
    agent.network = lambda _: outputs
    batch = SimpleNamespace(
        observations=None,
        actions=torch.tensor([0, 1, 0]),
        old_log_probs=torch.tensor([0.25, 0.5, 0.5]).log(),
        old_values=torch.ones(3),
        advantages=torch.tensor([2.0, -2, 0]),  # standardised, 1, -1 and 0
    )
    expected = np.array([-1.2, 1, 0]) + 0.5 * np.array(errors) - 0.1 * math.log(2)
    assert agent.loss(batch).tolist() == pytest.approx(expected, abs=1e-6)
    diagnostics = {"entropy": math.log(2), "kl": (1 - math.log(2)) / 3, "clipped_share": 1 / 3}
    assert agent.take_diagnostics() == pytest.approx(diagnostics | {"loss": math.nan}, nan_ok=True)


def test_first_weights_are_orthogonal_with_their_gains():
    network = trainer_of("env=acrobot algo=ppo").agent.network
    gains = [2, 2, 1e-4, 2, 2, 1]  # squared
    layers = [part for part in network.modules() if isinstance(part, nn.Linear)]
    for layer, gain in zip(layers, gains, strict=True):
        wide = layer.weight if layer.in_features >= layer.out_features else layer.weight.T
        torch.testing.assert_close(wide @ wide.T / gain, torch.eye(len(wide)))
        assert not layer.bias.any()


@pytest.mark.parametrize("algo", ["ppo", "pqn", "rainbow"])
def test_legal_actions_are_honoured(algo):
    run = train(f"{probe('Masked')} env.legal_actions=true {brisk(algo)} steps=2000")
    assert run.final("mean_return") == -2 and run.final("predicted_value") < -1.4


def test_the_gru_is_torchs():
    network, cell = trainer_of(brisk(RECURRENT)).agent.network, nn.GRUCell(32, 8)
    cell.weight_ih, cell.bias_ih = network.from_inputs.parameters()
    cell.weight_hh, cell.bias_hh = network.from_memory.parameters()
    nn.init.normal_(cell.bias_hh)
    inputs, memory = torch.randn(5, 32), torch.randn(5, 8)
    torch.testing.assert_close(
        network.step(network.from_inputs(inputs), memory), cell(inputs, memory)
    )


def test_the_memory_is_zero_at_each_episodes_start_and_only_then():
    def look(_, batch):
        return torch.stack([batch.observations[:, :2].any(1), ~batch.observations.memory.any(1)])

    found, _ = spied(f"{probe('Recall', delay=2)} {brisk(RECURRENT)} steps=96", look)
    assert torch.equal(*torch.cat(found, 1))


@pytest.mark.parametrize(("recurrent", "low", "high"), [(True, 1, 1), (False, 0.35, 0.65)])
def test_with_default_settings_only_a_memory_recalls_an_earlier_cue(recurrent, low, high):
    settings = f"algo=ppo algo.recurrent={recurrent} steps=2e4 eval.every=2e4 eval.episodes=100"
    run = train(f"{probe('Recall')} {settings}")
    assert low <= run.final("mean_return") <= high
    assert run.trainer.agent.setup.why_eager() is None


def test_sequences_must_fill_the_rollout_and_the_minibatch():
    with pytest.raises(UserError, match=r"batch_size=100 should be a multiple of algo\.sequence"):
        planned("algo=ppo algo.recurrent=true algo.batch_size=100")


@pytest.mark.parametrize("algo", ["ppo", "rainbow"])
def test_normalising_never_makes_unlike_rewards_equal(algo):
    run = train(f"{probe('Close')} algo={algo} steps=3000 eval.every=3000")
    assert run.trainer.config.algo.normalise_rewards and run.final("mean_return") == 1


def test_a_memory_outlives_a_lost_life_in_learning_as_it_does_in_acting():
    found, _ = spied(
        f"{probe('Lives')} {brisk(RECURRENT)} algo.orthogonal=false steps=32", log_ratios
    )
    assert found[0] < 1e-6


@pytest.mark.parametrize("algo", ["ppo algo.epochs=1", "pqn algo.epochs=1", "a2c"])
def test_a_rollout_is_learned_from_at_the_rate_of_its_start(algo):
    settings = "algo.num_envs=2 algo.rollout_steps=8 steps=32"
    found, _ = spied(
        f"env=cartpole algo={algo} {settings}", lambda agent, _: agent.optimiser._progress.item()
    )
    assert found == [0, 0.5]


def test_layer_norm_follows_each_convolution_too():
    agent = train(f"env=minatar {brisk('pqn')} steps=32 eval.max_steps=1").trainer.agent
    maps = agent.network.trunk[:2](torch.rand(3, 4, 10, 10))
    torch.testing.assert_close(maps.var(1, correction=0), torch.ones(3, 8, 8), atol=0.05, rtol=0)
    assert agent.setup.why_eager() is None
