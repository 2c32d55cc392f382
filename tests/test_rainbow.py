"""Rainbow's parts, alone and together."""

import itertools

import numpy as np
import pytest
import torch
from helpers import brisk, config_of, finish, planned, probe, sweep, train, trainer_of
from hypothesis import given
from hypothesis import strategies as st

from seedsweep import losses
from seedsweep.errors import UserError
from seedsweep.tracing.tracer import Tracer


def naive_projection(returns, chances, atoms):
    shares = np.maximum(0, 1 - np.abs(returns[..., None] - atoms) / (atoms[1] - atoms[0]))
    return (chances[..., None] * shares).sum(1)


@given(rows=st.sampled_from([1, 17]), atoms=st.sampled_from([2, 11, 51]), seed=st.integers(0, 99))
def test_the_projection_equals_the_papers_formula(rows, atoms, seed):
    generator = np.random.default_rng(seed)
    returns = torch.tensor(generator.integers(-8, 9, (rows, atoms)) / 2).float().clamp(-3, 2)
    chances = torch.tensor(generator.dirichlet(np.ones(atoms), rows)).float()
    expected = naive_projection(returns.numpy(), chances.numpy(), np.linspace(-3, 2, atoms))
    for function in (losses.projected, Tracer(watched=False)(losses.projected, "projected")):
        np.testing.assert_allclose(function(returns, chances, -3, 2), expected, atol=1e-5)


def test_no_mass_is_lost_on_an_atom_at_either_end_or_at_a_terminal_step():
    agent = trainer_of("algo.distribution=categorical algo.atoms=3 algo.support=[0,2]").agent
    rewards, discounts = torch.tensor([[0, 1, 1, 0.25, -9, 9], [1, 1, 0, 0, 1, 1]])
    ahead = torch.tensor([0.5, 0.3, 0.2]).log().expand(6, 3)
    expected = [[0.5, 0.3, 0.2], [0, 0.5, 0.5], [0, 1, 0], [0.75, 0.25, 0], [1, 0, 0], [0, 0, 1]]
    np.testing.assert_allclose(agent.head.target(rewards, discounts, ahead), expected, atol=1e-6)
    assert agent.take_diagnostics()["outside_support"] == pytest.approx(2.2 / 6)


@pytest.mark.parametrize(("high", "is_reported"), [(5, True), (10, False)])
def test_a_support_that_clips_the_returns_is_reported(high, is_reported):
    settings = f"{brisk('rainbow')} algo.gamma=0.9 algo.support=[0,{high}] steps=1000 seeds=1"
    table = (sweep(f"{probe('Endless')} {settings}").path / "table.md").read_text("utf-8")
    assert ("outside algo.support" in table) == is_reported


@pytest.mark.parametrize(
    ("overrides", "support", "normalises"),
    [
        ("env=cartpole algo.gamma=0.9", (0, 10), False),
        ("env=acrobot algo.gamma=0.99", (-100, 0), False),
        ("env=acrobot algo.clip_rewards=true", (-100, 0), False),
        ("env=atari", (-10, 10), False),
        (probe("Clock"), (-10, 10), True),
    ],
)
def test_the_support_follows_the_rewards(overrides, support, normalises):
    algo = config_of(f"algo=rainbow {overrides}").algo
    assert (algo.support, algo.normalise_rewards) == (support, normalises)


def test_rewards_of_unknown_size_fit_the_default_support():
    settings = f"{brisk('rainbow')} algo.gamma=0.5 algo.lr=3e-3 steps=3000 eval.episodes=1"
    value = train(f"{probe('Clock')} env.max_steps=3 env.finite_horizon=true {settings}")
    assert value.final("predicted_value") == pytest.approx(10 + 50 + 250, rel=0.05)
    with pytest.raises(UserError, match=r"Set algo\.support"):
        planned(f"{probe('Clock')} algo=rainbow algo.normalise_rewards=false")


def test_the_quantile_loss_matches_a_worked_case():
    quantiles, targets = torch.tensor([[0.0, 2]]), torch.tensor([[0.5, 1, 5]])
    lower, upper = 0.25 * (0.125 + 0.5 + 4.5), 0.25 * (1 + 0.5) + 0.75 * 2.5
    assert losses.quantile_huber(quantiles, targets).item() == pytest.approx((lower + upper) / 3)


def prioritised(extra=""):
    settings = "algo.prioritised=true algo.buffer_size=34 algo.num_envs=2 algo.batch_size=32"
    return trainer_of(f"env=cartpole {settings} steps=1e4 {extra}").agent


def test_draws_follow_the_priorities_after_a_million_updates_and_several_wraps():
    buffer, generator = prioritised().buffer, np.random.default_rng(0)
    naive, highest, priorities = np.zeros((2, 17)), 1.0, buffer.priorities.numpy()
    for round in range(32_000):
        if round % 300 == 0:
            naive[:, buffer.ring.stored[0] % 17] = highest
            buffer.ring.stored[:] += 1
        buffer.sample()
        assert round % 100 or (priorities == naive[*buffer.draws.T]).all()
        priorities[:] = naive[*buffer.draws.T] = np.float32(generator.exponential(size=32))
        highest = max(highest, priorities.max())
    counts = np.zeros((2, 17))
    for _ in range(3000):
        buffer.sample()
        np.add.at(counts, tuple(buffer.draws.T), 1)
    np.testing.assert_allclose(counts / counts.sum(), naive / naive.sum(), atol=1e-3)


def test_importance_weights_apply_per_row_and_priorities_are_a_power_of_the_error():
    agent = prioritised("algo.priority_exponent=0.5 algo.importance_exponent=0.2")
    agent.progress.fill_(0.375)  # so that β is 0.5
    agent.buffer.priorities[:] = torch.tensor([1.0, 4, 16, 1]).repeat(8)
    errors = torch.tensor([9.0, -4, 1, 0]).repeat(8)
    assert agent.buffer.weighted(torch.full([32], 8.0), errors)[:4].tolist() == [8, 4, 2, 8]
    assert agent.buffer.priorities[:4].tolist() == pytest.approx([3, 2, 1, 1e-3], rel=1e-5)


@pytest.mark.parametrize("loss", ["huber", "mse"])
def test_a_scalar_heads_error_is_the_td_error(loss):
    head, errors = prioritised(f"algo.loss={loss}").head, torch.tensor([0, 0.3, -1, 7])
    torch.testing.assert_close(head.error(head.loss(errors, torch.zeros(4))), errors.abs())


def test_a_prioritised_transition_waits_for_its_n_steps():
    buffer = prioritised("algo.n_step=3").buffer
    for stored in (3, 4, 9, 17, 18, 40, 41):
        buffer.ring.stored[:] = stored
        slots = {slot for _ in range(9) for slot in (buffer.sample(), buffer.draws[:, 1])[1]}
        complete = {time % 17 for time in range(max(0, stored - 17), stored - 2)}
        assert slots == complete


def test_noise_is_fresh_for_each_pass_and_off_in_evaluation():
    trainer = trainer_of("env=cartpole algo.noisy=true")
    agent, seen = trainer.agent, torch.ones(1, 4)
    passes = [network.predict(seen) for network in [agent.network, agent.target] * 2]
    assert len({tuple(outputs[0].tolist()) for outputs in passes}) == 4
    for loop, count in ((trainer.loop, 3), (trainer.evaluator.loop, 1)):
        q = [(loop.actor.act(), loop.actor.policy.preferences[0, 0])[1] for _ in range(3)]
        assert len(set(q)) == count
    assert agent.exploration.epsilon_start == agent.exploration.epsilon_end == 0


def test_noise_is_factorised_and_starts_at_its_scale():
    layer = trainer_of("env=cartpole algo.noisy=true algo.noise_scale=0.4").agent.network[0]
    inputs = torch.cat([torch.eye(4), torch.zeros(1, 4)])
    outputs = torch.stack([layer(inputs) for _ in range(500)]).detach()
    noise = outputs[:, :4] - outputs[:, 4:] - layer.weight.detach().T
    assert torch.linalg.matrix_rank(noise[0], rtol=1e-4) == 1
    assert noise.std() == pytest.approx(0.4 / 2 * (2 / np.pi) ** 0.5, rel=0.03)


PARTS = ["double=true", "dueling=true", "n_step=2", "prioritised=true", "noisy=true"]
HEADS = ["none", "categorical algo.support=[-1,2]", "quantile algo.quantiles=8"]


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("choice", ["11111", "10010", "01101"])
def test_combinations_learn_a_delayed_reward_and_are_traced(choice, head):
    keys = " ".join(f"algo.{part}" for part in itertools.compress(PARTS, map(int, choice)))
    settings = f"{brisk('dqn')} {keys} algo.distribution={head} algo.lr=3e-3 algo.gamma=0.9"
    start = "algo.random_start=true algo.learning_starts=200"
    run = train(f"{probe('Detour')} {settings} {start} steps=1500 eval.episodes=1")
    assert run.final("mean_return") == 1
    assert 0.65 < run.final("predicted_value") < 0.86  # 0.81, or less after n exploring steps
    assert run.trainer.agent.setup.why_eager() is None


@pytest.mark.parametrize(
    ("overrides", "eager"),
    [
        (f"{probe('Detour', pictures=True)} algo.hidden=[16] device=cpu", "on large pictures"),
        ("env=minatar algo.distribution=quantile algo.quantiles=4 eval.max_steps=3", None),
        ("env=cartpole algo.network=own:Dropping", None),
    ],
)
def test_rainbow_moves_every_weight_of_other_networks(overrides, eager):
    trainer = trainer_of(f"{brisk('rainbow')} {overrides} steps=24 eval.episodes=1")
    before = [weight.clone() for weight in trainer.agent.network.parameters()]
    finish([trainer])
    assert not any(map(torch.equal, before, trainer.agent.network.parameters(), strict=True))
    assert trainer.agent.setup.why_eager() == eager


def test_der_has_its_papers_network():
    network = trainer_of("env=atari env.protocol=100k algo=der device=cpu").agent.network
    shapes = [tuple(p.shape) for name, p in network.named_parameters() if name.endswith("weight")]
    assert shapes == [(32, 4, 5, 5), (64, 32, 5, 5), (256, 576), (306, 256), (256, 576), (51, 256)]


def test_the_zoos_cartpole_schedule():
    """256 steps and then 128 updates, against a target that is copied only between them."""
    zoo = "algo.train_every=256 algo.gradient_steps=128 algo.target_every=10 algo.random_start=true"
    trainer, seen = trainer_of(f"env=cartpole {zoo} steps=1600"), []
    agent, minimise = trainer.agent, trainer.agent.optimiser.minimise

    def spy(loss, batch):
        seen.append((agent.steps, torch.equal(agent.target[0].weight, agent.network[0].weight)))
        minimise(loss, batch)

    agent.optimiser.minimise = spy
    assert finish([trainer]).final("updates") == 3 * 128
    assert seen == [(step, at == 0) for step in (1024, 1280, 1536) for at in range(128)]
