"""Environments as people really write them give the right table, or a clear refusal."""

import json
import multiprocessing
import os
import signal
from importlib.util import find_spec
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium import spaces
from helpers import (
    brisk,
    command,
    config_of,
    csv_bytes,
    evaluated,
    sweep,
    train,
    trainer_of,
    write,
)
from PIL import Image
from test_resume import interrupted, policies

import seedsweep
from seedsweep import UserError
from seedsweep.envs import acrobot, isolation, mountain_car, world
from seedsweep.envs.compiled import CompiledEnv
from seedsweep.envs.spaces import Layout
from seedsweep.errors import BrokenContract, SeedFailed

LEARN = f"{brisk('dqn')} algo.lr=0.01 algo.gamma=0.5 steps=500 eval.every=500"


def wild(name, **kwargs):
    keys = " ".join(f"'env.kwargs.{key}={value}'" for key, value in kwargs.items())
    return f"env=gym env.id=wild:{name}-v0 {keys}"


def evaluated_again(results):
    return evaluated(results.path)[0]


@pytest.mark.parametrize("quirk", ["array_reward", "tensors", "no_info", "batch_of_one"])
def test_what_is_unambiguous_is_accepted(quirk):
    assert train(f"{wild('Quirky', quirk=quirk)} {LEARN}").final("mean_return") == 4


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (wild("Quirky", quirk="four_values"), "4 values, as in the old Gym API.*truncated"),
        (wild("Seedless"), "takes no seed, as in the old Gym API"),
        (wild("BareReset"), "returns no info, as in the old Gym API"),
        (wild("Quirky", quirk="short"), r"shape \(1,\), and observation_space says \(2,\)"),
        (wild("Quirky", quirk="long"), r"shape \(5,\), and observation_space says \(2,\)"),
        (wild("Quirky", quirk="text"), "'heads' is not made of numbers"),
        (wild("Quirky", quirk="two_rewards"), "reward as .*not as one number"),
        (wild("Quirky", quirk="no_reward"), "reward as None"),
        (wild("Quirky", quirk="swapped"), "terminated as .*not as True or False"),
        (f"{wild('Masking', mask=[0, 1])} env.legal_actions=true", "2 entries for 4 actions"),
        (f"{wild('Masking', mask=[0, 1, 2, 3])} env.legal_actions=true", "not a list of the legal"),
        (f"{wild('Coin')} env.legal_actions=true", "action_mask"),
        (wild("Exclusive"), "cannot run twice in one process.*one at a time"),
        (
            wild("Normalised", outer="tanh"),
            "TransformObservation changes what NormalizeObservation",
        ),
        (f"{wild('Normalised')} algo=tabular_q", "remove NormalizeObservation"),
        (wild("Untyped"), "Numba cannot compile"),
        (f"{wild('Coin')} env.info_keys=[seed]", "a column of episodes.csv already"),
        (f"{wild('Coin')} env.wrappers=[wild:Coin]", "must name a subclass of .*Wrapper"),
        ("env=gym env.id=PongNoFrameskip-v4", "env=atari env.game=Pong"),
        ("env=gym env.id=MiniGrid-Empty-5x5-v0", "minigrid.wrappers:ImgObsWrapper to env.wrappers"),
        ("env=gym env.id=InvertedPendulum-v5", "DiscretizeAction"),
    ],
)
def test_the_rest_is_refused_before_training(overrides, message):
    with pytest.raises(UserError, match=message) as refusal:
        config_of(overrides)
    assert "src/seedsweep" not in str(refusal.value)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (wild("Quirky", quirk="gap"), "step 4 of an episode.*feature 1 of the observation was nan"),
        (wild("Quirky", quirk="none_at_end"), "step 4 of an episode, the observation None"),
        (wild("Quirky", quirk="short", after=41), r"step 2 of an episode, .* shape \(1,\)"),
    ],
)
@pytest.mark.parametrize("algo", ["tabular_q", "dqn"])
def test_a_later_fault_fails_its_seed_by_name(env, message, algo):
    with pytest.raises(SeedFailed, match=message):
        train(f"{env} algo={algo} steps=100")


SHIFTED = spaces.Discrete(5, start=-2)
NESTED = spaces.Dict(a=spaces.Tuple([SHIFTED, spaces.Box(0, 9, (2, 1))]), b=spaces.MultiBinary(1))


@pytest.mark.parametrize(
    ("space", "observation", "features"),
    [
        *((SHIFTED, one, [3]) for one in (1, True, 1.0, np.uint8(1), np.array([1]))),
        (spaces.MultiDiscrete([2, 3], start=[0, 5]), [1.0, 7.0], [1, 2]),
        (NESTED, {"b": [1], "unlisted": 4, "a": [-2, [7, 8]]}, [0, 7, 8, 1]),
    ],
)
def test_an_observation_becomes_features_that_count_from_zero(space, observation, features):
    assert Layout(space, "auto").split(observation)[1].tolist() == features


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        *((SHIFTED, value, "is outside") for value in (3, -3, 0.5, np.nan)),
        (spaces.MultiDiscrete([2, 3]), [2, 0], "is outside"),
        (NESTED, {"a": (0, [7, 8])}, "not a dict with the keys"),
        (NESTED, {"a": (0,), "b": [1]}, "not a tuple of 2 parts"),
    ],
)
def test_an_observation_outside_its_space_is_refused(space, observation, message):
    with pytest.raises(BrokenContract, match=message):
        Layout(space, "auto").split(observation)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_error_in_a_compiled_environment_fails_its_seed():
    with pytest.raises(SeedFailed, match="not finite"):
        train(f"{wild('Overreaching')} env.max_steps=50 algo=random steps=100")


def test_what_an_environment_does_to_its_process_reaches_nothing_else():
    write("data/scale.txt", "2")
    before = os.getcwd(), dict(os.environ), signal.getsignal(signal.SIGTERM)
    results = sweep(f"{wild('Messy', settings='{prize:7}')} algo=a2c steps=80 seeds=2 out=here")
    assert set(results.episodes["episode_return"]) == {4 * 7 * 2}
    assert results.entries[0].config["env"]["kwargs"] == {"settings": {"prize": 7}}
    assert (os.getcwd(), dict(os.environ), signal.getsignal(signal.SIGTERM)) == before
    assert torch.get_default_dtype() == torch.float32 and os.listdir("data") == ["scale.txt"]


def test_an_environment_is_drawn_and_closed_in_its_own_folder():
    write("data/scale.txt", "2")
    config = config_of(wild("Messy", settings="{}"))
    with isolation.process_kept():
        env, _ = isolation.construct(world.build(config.env, config.algo).make)
        assert env.render().max() == 2
        env.close()


def test_what_a_later_reset_does_to_the_process_is_undone_too():
    handler = signal.getsignal(signal.SIGINT)
    train(f"{wild('LateStarter')} algo=random steps=12")
    assert (signal.getsignal(signal.SIGINT), torch.get_default_dtype()) == (handler, torch.float32)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="It forks.")
def test_an_environments_children_end_when_it_tells_them_to():
    command(f"run {wild('Parent')} algo=random steps=8 eval.every=8 seeds=1")
    assert set(Path("exit_codes").read_text().split()) == {str(-signal.SIGTERM)}


def test_an_error_in_close_loses_nothing():
    results = sweep(f"{wild('Unclosable')} algo=random steps=40 seeds=2")
    assert results.is_complete
    assert "raised ConnectionError: it has gone" in (results.path / "table.md").read_text()


@pytest.mark.parametrize(
    "env",
    [
        *(wild("Global", source=s) for s in ("numpy", "reseeded", "python", "torch", "unseeded")),
        wild("Curriculum"),
        f"{wild('Normalised')} env.info_keys=[episode.r]",
        "env=minatar",
        "env=frozen_lake env.kwargs.map_name=null",
    ],
)
def test_reruns_resumes_and_evaluations_repeat(monkeypatch, env):
    overrides = f"{env} algo=a2c algo.num_envs=2 steps=120 eval.every=60 eval.episodes=2 seeds=1"
    whole = sweep(f"{overrides} out=whole")
    interrupted(monkeypatch, overrides, pauses=[47])
    assert (csv_bytes("broken"), policies("broken")) == (csv_bytes("whole"), policies("whole"))
    columns = ["mean_return", "mean_length", "predicted_value"]
    final = whole.evaluations.query("eval_at == 120")[columns].to_numpy().tolist()
    assert evaluated_again(whole).evaluations[columns].to_numpy().tolist() == final


@pytest.mark.parametrize("source", ["numpy", "python", "torch", "unseeded", "unseeded_python"])
def test_copies_and_seeds_do_not_share_their_luck(source):
    def tosses(seed):
        trainer = trainer_of(f"{wild('Global', source=source)} algo=a2c algo.num_envs=2", seed)
        trainer.loop.reset()
        envs = [copy.env for copy in trainer.loop.python_envs.copies]
        return [tuple(env.step(0)[0][0] for _ in range(40)) for env in envs]

    assert len({*tosses(0), *tosses(1)}) == 4


def test_a_drawn_layout_belongs_to_its_seed():
    def maps(seed):
        trainer = trainer_of("env=frozen_lake env.kwargs.map_name=null", seed)
        copies = [*trainer.loop.python_envs.copies, *trainer.evaluator.loop.python_envs.copies]
        return {copy.env.unwrapped.desc.tobytes() for copy in copies}

    assert len(maps(0)) == 1 and maps(0) == maps(0) != maps(1)


def test_each_evaluation_walks_a_data_set_from_its_start():
    run = train(f"{wild('Cursor')} algo=random steps=8 eval.every=4 eval.episodes=20")
    assert run.episodes("eval")["episode_return"].tolist() == [*range(20)] * 3


def test_an_environment_gets_the_time_limit_that_it_asks_for():
    run = train(f"{wild('SelfTimed', max_episode_steps=20)} algo=random steps=40")
    assert run.final("mean_length") == 20


@pytest.mark.parametrize(
    "env",
    [
        wild("Normalised"),
        f"{wild('Offset')} algo.normalize_observations=true algo.normalise_rewards=true",
    ],
)
def test_normalising_belongs_to_the_agent(env):
    results = sweep(f"{env} {LEARN} seeds=1")
    row = results.evaluations.iloc[-1]
    assert row["mean_return"] == 4000
    assert row["predicted_value"] == pytest.approx(row["discounted_return"], rel=0.25)
    policy = seedsweep.load_policy(results.path)
    assert [policy.act([reading]) for reading in [1000] * 50 + [1010]] == [0] * 50 + [1]


def test_running_statistics_are_those_of_training_alone():
    keys = "algo.normalise_observations=true algo.normalise_rewards=true algo.gamma=0.5"
    agent = train(f"env=cartpole {keys} steps=300").trainer.agent
    rows, returns = agent.buffer.ring.rows[0], [0.0]
    for ended_before in [1, *rows[:-1, -1]]:
        returns.append(1 + 0.5 * returns[-1] * (not ended_before))
    shift, scale = agent.weights()["normaliser"]
    np.testing.assert_allclose(shift[:4], rows[:, :4].mean(0), rtol=1e-3)
    np.testing.assert_allclose(1 / scale, [*rows[:, :4].std(0), np.std(returns[1:])], rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "input_shape", "is_traced"),
    [
        ({"shape": [2, 36, 36, 3]}, (6, 36, 36), False),
        ({"shape": [36, 36, 3], "coin": "camera"}, (3, 36, 36), False),
        ({"shape": [6, 6, 2], "coin": "dial"}, (2, 6, 6), True),
        ({"shape": [7, 7, 3]}, (3, 7, 7), True),
        ({"shape": [10, 10, 4], "dtype": "bool", "white": 1}, (4, 10, 10), True),
    ],
)
def test_pictures_get_a_cnn(options, input_shape, is_traced):
    learn = LEARN.replace("algo.lr=0.01", "algo.lr=2e-3")
    run = train(f"{wild('Screen', **options)} {learn} device=cpu")
    agent = run.trainer.agent
    assert (agent.task.input_shape, agent.setup.why_eager() is None) == (input_shape, is_traced)
    assert run.final("mean_return") == 4


def test_small_grids_are_stored_once_as_bytes():
    agent = train("env=minatar algo.learning_starts=900 steps=1000 eval.episodes=1").trainer.agent
    assert agent.setup.frames.frames.shape[1:] == (400,) and agent.setup.frames._used < 1200
    assert agent.buffer.ring.rows.nbytes == 1000 * 24


def test_each_combination_of_a_multi_discrete_action_is_learned():
    results = sweep(f"{wild('Pair')} {LEARN} seeds=1")
    assert results.summary["mean_return"].item() == 4
    assert seedsweep.load_policy(results.path).act([1, 0]).tolist() == [1, 6]
    only_sixes = f"{wild('Pair', mask=[[1, 1], [0, 1, 0]])} env.legal_actions=true algo=random"
    run = train(f"{only_sixes} steps=4 eval.episodes=200")
    assert run.final("mean_return") == pytest.approx(2, abs=0.2)


def test_info_gives_success_and_columns():
    variants = {"keys": {"env.info_keys": ["more.last", "absent"]}, "plain": {}}
    base = {"env": "gym", "env.id": "wild:Quirky-v0", "env.kwargs.quirk": "flagged", "algo": "a2c"}
    write("both.yaml", json.dumps({"base": base, "variants": variants, "steps": 400, "seeds": 1}))
    sweep("experiment=both.yaml out=both")
    episodes = pd.read_csv("both/episodes.csv")
    keys, plain = (episodes.query(f"variant == '{name}'") for name in variants)
    assert keys["success"].tolist() == keys["more.last"].tolist() == plain["success"].tolist()
    assert set(keys["success"]) == {0, 1}
    assert keys["absent"].isna().all() and plain["more.last"].isna().all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_huge_returns_are_shown_with_exponents():
    results = sweep(f"{wild('Quirky', quirk='huge')} algo=random steps=8 seeds=2")
    assert "4.000e+20" in (results.path / "table.md").read_text()


def test_wrappers_apply_innermost_first_and_outside_the_time_limit():
    wrappers = [
        {"gymnasium.wrappers:MaxAndSkipObservation": {"skip": 4}},
        {"gymnasium.wrappers:ClipReward": {"min_reward": -3}},
    ]
    base = {"env": "mountain_car", "env.wrappers": wrappers, "algo": "random"}
    write("car.yaml", json.dumps({"base": base, "variants": {"skipping": {}}, "steps": 50}))
    run = train("experiment=car.yaml")
    assert (run.final("mean_length"), run.final("mean_return")) == (50, -150)


@pytest.mark.parametrize(
    "env",
    [
        "env=minatar env.game=Space_Invaders",
        pytest.param(
            "env=lunar_lander",
            marks=pytest.mark.skipif(not find_spec("Box2D"), reason="needs `make box2d`"),
        ),
        "env=gym env.id=InvertedPendulum-v5 "
        r"'env.wrappers=[{gymnasium.wrappers\:DiscretizeAction: {bins: 3}}]'",
    ],
)
def test_other_packages_run_with_no_python_from_the_user(env):
    assert train(f"{env} smoke=true").final("updates") > 0


@pytest.mark.parametrize(
    ("name", "port"), [("Acrobot-v1", acrobot), ("MountainCar-v0", mountain_car)]
)
def test_a_compiled_port_matches_gymnasium_step_for_step(name, port):
    loop = trainer_of(f"env=gym env.id={name} algo=random").loop
    theirs, plain = gymnasium.make(name).unwrapped, CompiledEnv(port.DYNAMICS)
    starts = []
    for seed in range(300):
        theirs.reset(seed=seed)
        plain.reset(seed=seed)
        starts.append([theirs.state, plain.state.copy()])
    np.testing.assert_allclose(*np.quantile(starts, [0, 1], axis=0).swapaxes(0, 1), atol=0.01)
    loop.clock["stop"], generator, ends = 10**6, np.random.default_rng(0), 0
    low, high = theirs.observation_space.low, theirs.observation_space.high
    for _ in range(1200):
        loop.reset()
        state = (
            generator.uniform(low, high)
            if port is mountain_car
            else generator.uniform(-1, 1, 4) * [np.pi, np.pi, 12, 28]
        )
        loop.state.states[0] = theirs.state = state
        loop.play(rounds=1)
        observation, reward, terminated, *_ = theirs.step(int(loop.state.controls.item()))
        np.testing.assert_allclose(loop.state.next_observations[0], observation, atol=1e-5)
        assert (loop.envs["reward"][0], loop.envs["terminated"][0]) == (reward, terminated)
        ends += terminated
    assert ends > 20 and not loop.python_envs.copies


def test_another_class_in_the_module_brings_no_rule_of_success():
    assert train(f"{wild('Coin')} algo=random steps=4").successes("eval")[0] is None


def test_a_policy_with_no_statistics_keeps_the_wrapper_that_it_was_trained_behind():
    config = config_of(wild("Normalised"))
    older = config.algo.model_copy(update={"normalise_observations": False})
    readings = [
        world.build(config.env, algo).make().reset(seed=0)[0][0] for algo in (config.algo, older)
    ]
    assert readings[0] >= 1000 > 10 >= abs(readings[1])


@pytest.mark.parametrize("env", ["acrobot", "minatar", "pendulum", "pendulum env.compiled=false"])
def test_an_episode_is_drawn(env):
    results = sweep(f"env={env} algo=random steps=1 seeds=1 eval.episodes=1 eval.max_steps=5")
    [path] = evaluated(results.path, "gif=true")[0].path.glob("*.gif")
    assert Image.open(path).n_frames > 2
