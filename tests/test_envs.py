import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ALGOS, brisk, config_of, probe, train, trainer_of

from seedsweep.envs import exact, world
from seedsweep.experiment.describe import task_facts


def exact_rows(config):
    return task_facts(config)["exact"]


def test_the_line_world_is_an_ordinary_gymnasium_environment():
    env = gymnasium.make("seedsweep.envs:LineWorld-v0")
    check_env(env.unwrapped)
    assert {int(env.reset(seed=seed)[0]) for seed in range(100)} == set(range(6))
    left = [env.step(0)[:4] for _ in range(20)]
    assert left[-2:] == [(0, -0.02, False, False), (0, -0.02, False, True)]


@pytest.mark.parametrize("changes", [{}, {"half_length": 1.0, "pole_mass": 0.3, "gravity": 5.0}])
def test_cartpole_matches_gymnasium_step_for_step(changes):
    keys = " ".join(f"env.{key}={value}" for key, value in changes.items())
    loop = trainer_of(f"env=cartpole algo=random {keys}").loop
    theirs = gymnasium.make("CartPole-v1").unwrapped
    theirs.length, theirs.masspole = changes.get("half_length", 0.5), changes.get("pole_mass", 0.1)
    theirs.gravity, theirs.total_mass = changes.get("gravity", 9.8), 1 + theirs.masspole
    theirs.polemass_length = theirs.masspole * theirs.length
    loop.clock["stop"], ours = 10**6, loop.envs[0]
    for _ in range(1000):
        if ours["needs_reset"]:
            loop.reset()
            theirs.reset()
            theirs.state = loop.state.states[0].copy()
            assert np.abs(theirs.state).max() <= 0.05
        loop.play(rounds=1)
        observation, reward, terminated, *_ = theirs.step(int(loop.state.controls.item()))
        np.testing.assert_allclose(
            loop.state.next_observations[0], observation, rtol=1e-6, atol=1e-9
        )
        assert (ours["reward"], ours["terminated"]) == (reward, terminated)
    assert loop.clock["episodes"] > 10


@pytest.mark.parametrize(
    ("env", "policy", "expected"),
    [
        ("line_world", "optimal", (0.95, 1, 3.5)),
        ("line_world", "random", (0.25307, 0.51752, 13.740)),
        ("line_world env.step_reward=0.5 env.max_steps=6 env.size=2", "optimal", (3.5, 1, 6)),
        ("cliff_walking eval.max_steps=50", "optimal", (-13, 1, 13)),
        ("frozen_lake env.kwargs.is_slippery=false", "optimal", (1, 1, 6)),
        ("taxi", "optimal", (7.93, 1, 13.07)),
        ("maximisation_bias", "random", (-0.05, 0.5, 1.5)),
    ],
)
def test_exact_rows(env, policy, expected):
    scores = exact_rows(config_of(f"env={env}"))[policy]
    assert tuple(scores.values()) == pytest.approx(expected, rel=5e-5)


def test_frozen_lake_by_value_iteration():
    config = config_of("env=frozen_lake")
    mdp = world.build(config.env, config.algo).dynamics
    outcomes, values = mdp.outcomes, np.zeros(16)
    for _ in range(2000):
        ahead = 0.99 * values[outcomes["next"]] * ~outcomes["terminal"]
        q = (outcomes["chance"] * (outcomes["reward"] + ahead)).sum(-1)
        values = q.max(1)
    assert values[0] == pytest.approx(0.542026, abs=1e-6)
    rule = config.env.success.model_copy(update={"min_return": 1})
    scores = exact.solve(mdp, 100, rule, mdp.start_chances, np.eye(4)[q.argmax(1)])
    assert scores.success_rate == pytest.approx(0.740165, abs=1e-6)
    assert 0.740165 < exact_rows(config)["optimal"]["mean_return"] < 0.75


@pytest.mark.parametrize("compiled", [True, False])
def test_a_table_behaves_as_gymnasiums_own_steps_do(compiled):
    overrides = f"env=frozen_lake env.compiled={compiled} algo=random steps=15000 eval.episodes=1"
    run = train(overrides)
    assert (not run.trainer.loop.python_envs.copies) == compiled
    expected = exact_rows(config_of("env=frozen_lake"))["random"]["mean_length"]
    assert run.episodes("train")["length"].mean() == pytest.approx(expected, rel=0.04)


def test_a_table_is_not_used_where_it_is_not_the_whole_task():
    assert trainer_of("env=taxi env.kwargs.fickle_passenger=true").loop.python_envs.copies


SPACES = ["shifted", "scalar", "matrix", "binary", "multi", "tuple", "dict"]


@pytest.mark.parametrize(
    ("space", "algo"), [*itertools.product(SPACES, ["tabular_q", "dqn"]), ("dict", "a2c")]
)
def test_standard_spaces_need_no_wrappers(space, algo):
    run = train(
        f"{probe('Match', space=space)} {brisk(algo)} algo.lr=0.01 steps=500 eval.every=500"
    )
    assert run.final("mean_return") == 1


@pytest.mark.parametrize("algo", ALGOS)
def test_agents_honour_legal_actions(algo):
    run = train(f"{probe('Masked')} env.legal_actions=true {brisk(algo)} steps=600")
    assert run.final("mean_return") == -2
    if algo in ("tabular_q", "dqn"):  # the untried action's high value is never bootstrapped
        assert run.final("predicted_value") < -1.5


def test_a_finite_horizon_is_observed_and_terminal():
    settings = "env.max_steps=4 env.finite_horizon=true algo=tabular_q algo.gamma=0.9 steps=2000"
    run = train(f"{probe('Endless')} {settings}")
    assert run.final("predicted_value") == pytest.approx(1 + 0.9 + 0.81 + 0.729, abs=1e-3)
    assert not run.episodes("train")["truncated"].any()


def test_bins_come_from_the_spaces_bounds():
    run = train(f"{probe('Clock')} algo=tabular_q algo.bins=4 algo.gamma=0.5 steps=3000")
    assert run.final("states_met") == 3
    assert run.final("predicted_value") == pytest.approx(10 + 50 + 250, abs=0.01)


def test_the_table_stops_growing_at_its_cap():
    run = train(f"{probe('Film')} algo=tabular_q algo.max_states=40 steps=300")
    assert [row["states_met"] for row in run.rows[0]][1::9] == [30, 40]
