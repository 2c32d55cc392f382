from dataclasses import replace

import ale_py
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import AtariPreprocessing
from helpers import LEARNERS, brisk, config_of, finish, planned, probe, sweep, train, trainer_of

import seedsweep
from seedsweep.core.task import Feature, Picture
from seedsweep.envs import atari, world
from seedsweep.envs.atari import AtariEnv
from seedsweep.envs.copies import Copy
from seedsweep.learning import buffers
from seedsweep.store import snapshots

gymnasium.register_envs(ale_py)
BRIEF = "eval.every=1000 eval.episodes=1 eval.max_steps=5 device=cpu"
CONSOLE_STATES = atari.CONSOLE_STATES


@pytest.fixture(autouse=True)
def few_console_states(monkeypatch):
    """Working all of them out takes a second for each game."""
    monkeypatch.setattr(atari, "CONSOLE_STATES", 8)


def game(overrides):
    return AtariEnv(config_of(f"env=atari {overrides}").env)


@pytest.mark.parametrize("name", ["Pong", "Breakout", "SpaceInvaders"])
def test_frames_match_gymnasiums(name):
    ours = game(f"env.game={name} env.sticky_probability=0")
    raw = gymnasium.make(f"ALE/{name}-v5", frameskip=1, repeat_action_probability=0)
    theirs = AtariPreprocessing(raw, noop_max=0)
    np.testing.assert_array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    for action in np.random.default_rng(0).integers(ours.action_space.n, size=300):
        frame, *outcome, _ = ours.step(action)
        expected, *expected_outcome, _ = theirs.step(action)
        np.testing.assert_array_equal(frame, expected)
        assert outcome == expected_outcome
        if outcome[1]:
            break


def test_ten_steps_are_forty_frames():
    env = game("")
    env.reset(seed=0)
    for _ in range(10):
        env.step(0)
    assert env.ale.getEpisodeFrameNumber() == 40


def test_a_lost_life_does_not_restart_the_game():
    env, lives = game("env.game=breakout env.protocol=nature"), []
    env.reset(seed=0)
    terminated = False
    while not terminated:
        _, _, terminated, _, info = env.step(1)
        lives += [env.ale.lives()] * info["life_lost"]
    assert lives == [4, 3, 2, 1, 0]


def test_a_game_that_waits_for_fire_is_cut():
    env = game("env.game=breakout env.max_frames=400")
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(100)] == [False] * 99 + [True]


def test_sticky_actions_repeat_a_quarter_of_frames():
    env, held = game("env.frame_skip=1"), []
    env.reset(seed=0)
    for _ in range(2000):
        wanted = 2 if env._held != env.actions[2] else 3
        env.step(wanted)
        held.append(env._held != env.actions[wanted])
    assert np.mean(held) == pytest.approx(0.25, abs=0.03)


def test_the_score_is_raw_and_for_the_whole_game():
    run = train(f"{probe('Lives')} algo.clip_rewards=true steps=3 eval.every=3 eval.episodes=1")
    rows = run.trainer.agent.buffer.ring.rows[0]
    assert run.episodes("train")["episode_return"].tolist() == [21]
    assert run.episodes("eval")["episode_return"].tolist() == [21, 21]
    assert rows[:, buffers.REWARD].tolist() == rows[:, buffers.TERMINAL].tolist() == [1] * 3


def test_white_reaches_the_first_layer_as_one():
    trainer = trainer_of(f"{probe('Match', space='picture')} {brisk('dqn')} steps=24 {BRIEF}")
    seen = set()
    for network in (trainer.agent.network, trainer.agent.target):
        network.trunk[0].register_forward_pre_hook(
            lambda _, inputs: seen.add((len(inputs[0]), *inputs[0].unique().tolist()))
        )
    finish([trainer])
    assert seen == {(1, 0, 1), (16, 0, 1)}  # acting and evaluating; learning


@pytest.mark.parametrize(("n_step", "stack"), [(3, 4), (1, 3)])
def test_compact_replay_equals_a_naive_buffer(monkeypatch, n_step, stack):
    build, reset, step = world.build, Copy.reset, Copy.step
    stacked = {"picture": Picture(stack, 36, 36, 1), "features": (Feature(0, 0),) * stack}

    def with_stacks(*configs):
        return replace(built := build(*configs), task=replace(built.task, **stacked))

    monkeypatch.setattr(world, "build", with_stacks)
    trainer = trainer_of(
        f"{probe('Film')} algo.buffer_size=17 algo.batch_size=8 "
        f"algo.learning_starts=99 algo.n_step={n_step} algo.gamma=1 device=cpu"
    )
    naive, frames = [], []
    copy = trainer.loop.python_envs.copies[0]
    observe = copy.env.unwrapped.observe
    copy.env.unwrapped.observe = lambda: frames.append(observe()) or frames[-1]

    def logged_reset(self, seed):
        reset(self, seed)
        frames.extend([frames[-1]] * (stack - 1))

    def logged_step(self, action):
        before, result = np.array(frames[-stack:]), step(self, action)
        naive.append((before, np.array(frames[-stack:]), result[1], result[1] or result[2]))
        return result

    monkeypatch.setattr(Copy, "reset", logged_reset)
    monkeypatch.setattr(Copy, "step", logged_step)
    trainer.loop.clock["stop"] = 1000
    for _ in range(17 * 4):
        trainer.loop.play(rounds=1)
        kept, expected = naive[-17:], set()
        for first in range(len(kept)):
            window = kept[first : first + n_step]
            count = next((at + 1 for at, row in enumerate(window) if row[3]), len(window))
            _, after, terminal, _ = window[count - 1]
            expected.add((window[0][0].tobytes(), after.tobytes(), count, not terminal))
        found = set()
        for _ in range(30):
            rows = trainer.agent.buffer.sample()
            parts = rows.observations, rows.next_observations
            pictures = [
                [p.tobytes() for p in (part * 255).round().byte().numpy()] for part in parts
            ]
            found.update(
                zip(*pictures, rows.rewards.tolist(), rows.discounts.tolist(), strict=True)
            )
        assert found == expected


def test_replay_takes_at_most_7200_bytes_per_transition():
    trainer = trainer_of("env=atari algo.buffer_size=1e5 device=cpu")
    held = trainer.agent.setup.frames.frames.numel() + trainer.agent.buffer.ring.rows.nbytes
    assert held / 1e5 <= 7200


def test_the_frame_store_does_not_outgrow_its_plan():
    replay = "algo.buffer_size=100 algo.learning_starts=1e6"
    run = train(f"env=atari env.max_frames=600 {replay} steps=280 {BRIEF}")
    assert len(run.episodes("train")) == 1
    agent = run.trainer.agent
    assert len(agent.setup.frames.frames) == agent.task.picture.slots(1, 100)


def test_the_network_has_the_nature_shapes():
    module = trainer_of("env=atari algo=dueling_dqn steps=100 device=cpu").agent.network
    values, shapes = torch.zeros(1, 4, 84, 84), []
    for layer in module.trunk:
        values = layer(values)
        shapes.append(tuple(values.shape[1:]))
    assert shapes[::2] == [(32, 20, 20), (64, 9, 9), (64, 7, 7)]
    assert [tuple(stream[0].weight.shape) for stream in module.streams] == [(512, 3136)] * 2
    assert [stream[-1].out_features for stream in module.streams] == [6, 1]


@pytest.mark.parametrize("algo", [*LEARNERS, "dqn algo.precision=bfloat16"])
def test_every_algorithm_updates_on_the_emulator(algo):
    short = "algo.max_rollout=10" if algo == "reinforce" else ""
    trainer = trainer_of(
        f"env=atari env.game=space_invaders {brisk(algo)} {short} steps=30 {BRIEF}"
    )
    before = [array.tobytes() for array in snapshots.policy(trainer.agent).values()]
    run = finish([trainer])
    assert run.final("updates") >= 3 and run.weights() != before
    assert algo != "tabular_q" or 1 <= run.final("states_met") <= 30


@pytest.mark.parametrize("algo", ["dqn", "a2c"])
def test_the_cnn_learns_a_pixel_task(algo):
    settings = f"{brisk(algo)} algo.lr=1e-3 steps=500 eval.every=500 device=cpu"
    assert train(f"{probe('Match', space='picture')} {settings}").final("mean_return") == 1


def test_protocols_fill_their_keys_and_yield_to_the_user():
    def settings(overrides):
        config = config_of(f"env=atari {overrides}")
        env = config.env
        return env.sticky_probability, env.noop_max, env.life_loss_terminal, config.steps

    assert settings("") == (0.25, 0, False, 10_000_000)
    assert settings("env.protocol=Nature env.noop_max=5") == (0, 5, True, 10_000_000)
    assert settings("env.protocol=100k") == (0, 30, True, 100_000)
    assert config_of("env=atari env.protocol=nature").eval.epsilon == 0.05
    assert config_of("env=atari eval=greedy").eval.epsilon is None
    assert game("env.full_action_space=true").action_space.n == 18


def test_the_default_dqn_is_dopamines():
    config = config_of("env=atari")
    assert (config.algo.loss, config.algo.epsilon_waits) == ("mse", True)
    assert config.eval.epsilon == 0.001


@pytest.mark.parametrize("algo", ["dqn_paper", "double_dqn_paper", "dueling_dqn_paper"])
def test_the_papers_rmsprop_epsilon_suits_a_mean_loss(algo):
    config = config_of(f"env=atari algo={algo} algo.buffer_size=1e3").algo
    assert config.optimiser_epsilon * config.batch_size**2 == 0.01


def test_starts_vary_with_the_reset_seed_and_with_nothing_else(monkeypatch):
    monkeypatch.setattr(atari, "CONSOLE_STATES", CONSOLE_STATES)
    env = game("env.game=assault env.sticky_probability=0")

    def opening(seed):
        env.reset(seed=seed)
        return b"".join(env.step(0)[0].tobytes() for _ in range(60))

    openings = [opening(seed) for seed in range(8)]
    assert len(set(openings)) >= 6 and opening(0) == openings[0]


def test_fire_reset_serves_and_then_takes_the_agents_action():
    def frames(action):
        env = game("env.game=breakout env.fire_reset=true env.sticky_probability=0")
        env.reset(seed=0)
        first = env.step(action)[0]
        assert any(env.step(0)[2] for _ in range(400))  # five balls are served and lost
        return first

    assert (frames(2) != frames(3)).any()


def test_games_have_one_name():
    names = ("ms_pacman", "MsPacman", "ALE/MsPacman-v5")
    variants = [planned(f"env=atari env.game={name}").experiment.variants[0] for name in names]
    assert {(variant.env, variant.key) for variant in variants} == {("ms_pacman", variants[0].key)}


def test_outputs_give_frames_and_human_normalised_scores():
    results = sweep(f"env=atari {brisk('dqn')} steps=20 seeds=1 {BRIEF}")
    row = results.summary.iloc[0]
    assert (row["frames"], row["mean_return"]) == (80, 0)
    assert row["human_normalised"] == pytest.approx(20.7 / 35.3)
    assert results.entries[0].threshold == pytest.approx(-20.7 + 0.75 * 35.3)
    policy, frame = seedsweep.load_policy(results.path), game("").reset(seed=0)[0]
    assert policy.act(frame) == policy.act(np.stack([frame] * 4))
