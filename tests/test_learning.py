"""Faults in learning, each against an exact answer."""

from types import SimpleNamespace

import numpy as np
import probes
import pytest
import torch
from helpers import ALGOS, LEARNERS, NEURAL, brisk, finish, probe, train, trainer_of

from seedsweep import losses
from seedsweep.core.exploration import epsilon_at

V_STAR = [0.683293, 0.740309, 0.800325, 0.8635, 0.93, 1]
BOOTSTRAPPING = [algo for algo in LEARNERS if algo != "reinforce"]


def endless_value(algo, extra="", **kwargs):
    rate = "algo.lr=0.2" if algo == "tabular_q" else "algo.lr=0.03 algo.hidden=[8]"
    settings = f"{brisk(algo)} {rate} algo.gamma=0.9 steps=4000 eval.episodes=1 {extra}"
    return train(f"{probe('Endless', **kwargs)} {settings}").final("predicted_value")[0]


@pytest.mark.parametrize(
    "algo",
    [*BOOTSTRAPPING, "ppo", "pqn", "rainbow algo.support=[0,20]", "dqn algo.distribution=quantile"],
)
def test_a_time_limit_is_not_the_end_of_the_task(algo):
    assert endless_value(algo) == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize("algo", ["ppo", "sac algo.temperature=1e-6", "td3"])
def test_a_time_limit_is_not_the_end_with_continuous_actions_either(algo):
    fast = "" if algo == "ppo" else "algo.target_tau=0.1 algo.final_lr_scale=0"
    assert endless_value(algo, fast, continuous=True) == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize("algo", ["tabular_q", "dqn"])
@pytest.mark.parametrize("how", [{"both": True}, {"extra": "algo.truncation_is_terminal=true"}])
def test_termination_wins_and_can_be_imposed(algo, how):
    assert endless_value(algo, **how) == pytest.approx(1 / (1 - 0.9 * 4 / 5), abs=0.25)


def test_reinforce_uses_only_the_rewards_before_a_cut():
    returns = [sum(0.9**k for k in range(left)) for left in range(1, 6)]
    assert endless_value("reinforce") == pytest.approx(np.mean(returns), abs=0.05)


def test_returns_stop_at_a_cut_and_bootstrap_from_the_true_last_observation():
    settings = "algo.n_step=2 algo.gamma=0.5 algo.batch_size=200 steps=30"
    rows = train(f"{probe('Clock')} {settings}").trainer.agent.buffer.sample()
    columns = rows.observations, rows.rewards, rows.discounts, rows.next_observations
    found = set(zip(*(column.ravel().tolist() for column in columns), strict=True))
    assert found == {(0, 60, 0.25, 2), (1, 600, 0.25, 3), (2, 1000, 0.5, 3)}


def test_without_replay_each_transition_is_learned_from_once_and_in_order():
    settings = "algo.replay=false algo.learning_starts=0 algo.train_every=2 algo.num_envs=3"
    trainer, seen = trainer_of(f"{probe('Clock')} {settings} steps=18"), []
    trainer.agent.optimiser.minimise = lambda _, batch: seen.extend(batch.observations[:, 0])
    finish([trainer])
    assert seen == [0, 0, 0, 1, 1, 1, 2, 2, 2] * 2


@pytest.mark.parametrize("algo", ALGOS)
def test_resets_are_neither_stored_nor_counted(algo):
    copies = "algo.num_envs=3" if algo in NEURAL else ""
    bins = "algo.bins=4" if algo == "tabular_q" else ""
    trainer = trainer_of(f"{probe('Clock')} {brisk(algo)} {copies} {bins} steps=90 eval.episodes=1")
    probes.Clock.steps = 0
    run = finish([trainer])
    assert set(run.episodes("train")["length"]) == {3}
    assert run.final("env_steps") == 90 == probes.Clock.steps - run.episodes("eval")["length"].sum()


@pytest.mark.parametrize("copies", [1, 3])
def test_the_target_period_is_independent_of_the_training_period(copies):
    periods = "algo.train_every=4 algo.target_every=7 algo.learning_starts=0"
    trainer = trainer_of(f"{periods} algo.num_envs={copies} steps=87")
    agent, minimise = trainer.agent, trainer.agent.optimiser.minimise
    online, targets = {0: agent.network[0].weight.clone()}, {}

    def spy(loss, batch):
        targets[agent.steps] = agent.target[0].weight.clone()
        minimise(loss, batch)
        online[agent.steps] = agent.network[0].weight.clone()

    agent.optimiser.minimise = spy
    assert finish([trainer]).final("updates") == 87 // 4
    assert list(targets) == list(range(4, 88, 4))
    for step, target in targets.items():
        copied_at = (step - 1) // 7 * 7
        assert torch.equal(target, online[copied_at // 4 * 4])


def test_polyak_moves_the_target_by_tau():
    agent = trainer_of("algo.target_tau=0.25").agent
    agent.network[0].bias.data.fill_(1)
    agent.target[0].bias.data.fill_(5)
    agent.optimiser.minimise = lambda *_: None
    agent.setup.clock["agent_steps"] = 101  # two periods of 50 have passed
    agent.learn()
    assert agent.target[0].bias[0] == 1 + 4 * 0.75**2


class Fixed:
    """A network with given outputs."""

    def __init__(self, now, ahead=None):
        self.now = torch.tensor(now).requires_grad_()
        self.ahead = torch.tensor(now if ahead is None else ahead)

    def __call__(self, observations):
        return self.now

    def predict(self, observations):
        return self.ahead


def batch_of(actions, rewards, discounts, continues=()):
    fields = {
        "actions": actions,
        "rewards": rewards,
        "discounts": discounts,
        "continues": continues,
        "valid": [True] * len(actions),
    }
    tensors = {name: torch.tensor(values) for name, values in fields.items()}
    return SimpleNamespace(observations=None, next_observations=None, **tensors)


@pytest.mark.parametrize(("algo", "bootstrap"), [("dqn", 5), ("double_dqn", 0)])
def test_labels_match_the_maths(algo, bootstrap):
    agent = trainer_of(f"algo={algo}").agent
    agent.network, agent.target = Fixed([[2.0, 1.0]]), Fixed([[0.0, 5.0]])
    assert agent.targets(batch_of([0], [0.0], [1.0])).item() == bootstrap


def test_a_dueling_q_is_the_same_alone_and_in_a_batch():
    agent = trainer_of("algo=dueling_dqn").agent
    outputs = torch.tensor([[1.0, 3.0, 10.0], [7.0, 9.0, -4.0]])
    assert agent.q_values(outputs).tolist() == [[9, 11], [-5, -3]]
    assert agent.q_values(outputs[:1]).tolist() == [[9, 11]]


@pytest.mark.parametrize(
    ("kind", "expected", "slopes"),
    [("huber", [0.125, 2.5, 0], [-0.5, 1, 0]), ("mse", [0.25, 9, 0], [-1, 6, 0])],
)
def test_the_dqn_loss_and_gradient_match_a_worked_case(kind, expected, slopes):
    agent = trainer_of(f"algo.loss={kind}").agent
    agent.network = Fixed([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    agent.target = Fixed([[1.0, 0.0], [9.0, 9.0], [2.0, 8.0]])
    loss = agent.loss(batch_of([0, 1, 0], [1.0, 1.0, 1.0], [0.5, 0.0, 0.5]))
    loss.sum().backward()
    assert loss.tolist() == expected
    assert agent.network.now.grad.tolist() == [[slopes[0], 0], [0, slopes[1]], [slopes[2], 0]]


@pytest.mark.parametrize(
    ("algo", "advantages"),
    [
        ("a2c", [3.75, 5.5, 9]),  # returns 1 + 2/2 + 3/4 + 16/8, 2 + 3/2 + 16/4, 3 + 16/2
        ("a2c algo.gae_lambda=0", [1, 1, 9]),
        ("a2c algo.gae_lambda=0.5", [1.8125, 3.25, 9]),
        ("reinforce", [1.75, 1.5, 1]),  # nothing is bootstrapped
    ],
)
@pytest.mark.parametrize("value_weight", [0, 0.5])
def test_policy_gradients_match_a_worked_case(algo, advantages, value_weight):
    weights = f"algo.entropy_weight=0 algo.value_weight={value_weight}"
    agent = trainer_of(f"algo={algo} algo.gamma=0.5 {weights}").agent
    agent.network = Fixed([[0.0, 0, 1], [0, 0, 2], [0, 0, 2]], [[0.0, 0, 2], [0, 0, 2], [0, 0, 16]])
    loss = agent.loss(batch_of([0, 1, 0], [1.0, 2, 3], [0.5] * 3, [True, True, False]))
    loss.sum().backward()
    a, signs = np.array(advantages), np.array([1, -1, 1])
    assert loss.tolist() == pytest.approx(a * np.log(2) + value_weight * a**2)
    # With no value weight the critic's column is zero: the actor's loss does not reach it.
    expected = np.stack([-a * signs / 2, a * signs / 2, -2 * value_weight * a], 1)
    np.testing.assert_allclose(agent.network.now.grad, expected, rtol=1e-6)


def test_the_entropy_bonus_ignores_illegal_actions():
    logits = losses.only_legal(torch.zeros(1, 3), torch.tensor([[True, False, True]]))
    assert losses.entropy(losses.log_softmax(logits)).item() == pytest.approx(np.log(2))


def test_discounted_sums_match_the_obvious_loop():
    generator = np.random.default_rng(0)
    terms, continues = generator.random(37), generator.random(37) < 0.8
    sums = [0.0]
    for term, goes_on in zip(terms[::-1], continues[::-1], strict=True):
        sums.insert(0, term + 0.9 * goes_on * sums[0])
    found = losses.discounted_sums(torch.tensor(terms), torch.tensor(continues * 0.9))
    np.testing.assert_allclose(found, sums[:-1])


PATHS = {
    "traced": "",
    "eager": "algo.backend=torch",
    "cnn": "env.kwargs.pictures=true algo.hidden=[32] device=cpu",
}


@pytest.mark.parametrize(
    ("algo", "path"),
    [
        (algo, path)
        for algo in [*NEURAL, "ppo", "pqn"]
        for path in PATHS
        if path != "cnn" or algo in ("dqn", "a2c", "ppo")
    ],
)
def test_a_delayed_reward_is_learned_by_bootstrapping(algo, path):
    one_step = "algo.rollout_steps=1 algo.num_envs=8" if algo == "a2c" else ""
    steps = {"a2c": 2000, "reinforce": 600}.get(algo, 600)
    settings = (
        f"{brisk(algo)} {one_step} algo.lr=3e-3 algo.gamma=0.9 steps={steps} eval.every={steps}"
    )
    run = train(f"{probe('Detour')} {settings} {PATHS[path]} eval.episodes=1")
    assert run.final("mean_return") == 1
    assert run.final("predicted_value") == pytest.approx(0.81, abs=0.05)


@pytest.mark.parametrize("baseline", ["none", "learned"])
def test_reinforce_learns_a_one_step_bandit(baseline):
    run = train(f"{probe('Bandit')} algo=reinforce algo.baseline={baseline} eval=sampled steps=400")
    assert run.final("mean_return") >= 0.9


def test_ties_are_broken_at_random():
    loop = trainer_of(f"{probe('Masked')} env.legal_actions=true algo=random").loop
    loop.reset()
    chosen = []
    for _ in range(2000):
        loop.choose_actions()
        chosen.append(int(loop.state.controls.item()))
    assert np.bincount(chosen) / 2000 == pytest.approx([0.5, 0, 0.5], abs=0.04)


def test_schedules():
    trainer = trainer_of("algo=dqn")
    clock = trainer.loop.state.clock.view(np.recarray)[0]
    for episode in (0, 1, 85, 156, 157, 249):
        clock.progress = episode / 250
        expected = max(0.08, 1 - episode / 170)
        assert epsilon_at(trainer.agent.exploration, clock) == pytest.approx(expected)


@pytest.mark.parametrize("algo", LEARNERS)
def test_every_algorithm_solves_the_line_world(algo):
    run = train(f"algo={algo} eval=all_starts eval.every=250", range(20))
    assert run.final("mean_return") == pytest.approx([0.95] * 20)
    assert run.final("success_rate").tolist() == [1] * 20
    assert run.final("mean_length").tolist() == [3.5] * 20
    if algo not in ("reinforce", "a2c"):
        values = []
        for trainer in run.trainers.values():
            loop = trainer.evaluator.loop
            loop.envs["active"], loop.state.observations[:6, 0] = np.arange(16) < 6, range(6)
            values.append(loop.actor.values())
        assert np.abs(np.array(values) - V_STAR).mean(0).max() < 0.02
    if algo == "dqn":
        assert run.final("env_steps").mean() == pytest.approx(1584, abs=60)


@pytest.mark.parametrize(
    ("name", "target"), [("FrozenLake-v1", 0.70), ("CliffWalking-v1", -13), ("Taxi-v4", 7.7)]
)
def test_tabular_defaults_solve_the_toy_text_tasks(name, target):
    run = train(
        f"env=gym env.id={name} algo=tabular_q steps=1e6 eval.final_episodes=2000", range(4)
    )
    assert run.final("mean_return").mean() >= target


@pytest.mark.parametrize(("double", "early", "late"), [(False, 0.94, 0.13), (True, 0.26, 0.07)])
def test_maximisation_bias_matches_the_published_figures(double, early, late):
    settings = f"env=maximisation_bias algo=tabular_q algo.double={double} eval.every=300"
    run = train(f"{settings} eval.episodes=1", range(1000))
    left = np.mean([run.episodes("train", seed)["length"] == 2 for seed in range(1000)], 0)
    assert left[19] == pytest.approx(early, abs=0.05)
    assert left[-10:].mean() == pytest.approx(late, abs=0.025)
