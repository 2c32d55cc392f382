"""Tiny environments that each isolate one ability."""

import os
import signal
import subprocess
import time
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces


def register(cls):
    gymnasium.register(f"{cls.__name__}-v0", cls)
    return cls


class Probe(gymnasium.Env):
    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        reward, terminated, truncated = self.outcome(action)
        return self.observe(), reward, terminated, truncated, {}

    def observe(self):
        return 0


@register
class Endless(Probe):
    """One state and a reward of 1, cut after 5 steps."""

    action_space = spaces.Discrete(1)

    def __init__(self, both=False, continuous=False):
        self.both = both
        if continuous:
            self.action_space = spaces.Box(-1, 1, (1,))

    def outcome(self, action):
        return 1.0, self.both and self.time == 5, self.time == 5


@register
class Clock(Probe):
    """Three steps, whose number is observed. It logs its calls."""

    observation_space = spaces.Box(0, 3, (1,))
    steps = 0
    seeds: ClassVar[list] = []

    def reset(self, *, seed=None, options=None):
        Clock.seeds.append(seed)
        return super().reset(seed=seed)

    def observe(self):
        return np.float32([self.time])

    def outcome(self, action):
        Clock.steps += 1
        return 10.0**self.time, False, self.time == 3


@register
class Spaceless(gymnasium.Env):
    action_space = spaces.Discrete(2)


@register
class Bandit(Probe):
    def outcome(self, action):
        return float(action), True, False


SPACES = {
    "shifted": (spaces.Discrete(2, start=-7), lambda bit: bit - 7),
    "scalar": (spaces.Box(0, 1, ()), np.float32),
    "matrix": (spaces.Box(0, 1, (2, 2)), lambda bit: np.full((2, 2), bit, np.float32)),
    "binary": (spaces.MultiBinary(2), lambda bit: np.int8([bit, 1])),
    "multi": (spaces.MultiDiscrete([3, 2], start=[1, 5]), lambda bit: np.array([2, 5 + bit])),
    "tuple": (
        spaces.Tuple([spaces.Discrete(2, start=3), spaces.Box(0, 1, (1,))]),
        lambda bit: (3 + bit, np.float32([0.5])),
    ),
    "dict": (
        spaces.Dict(b=spaces.Discrete(2), a=spaces.Discrete(3)),
        lambda bit: {"a": 2, "b": bit},
    ),
    "picture": (
        spaces.Box(0, 255, (36, 36, 1), np.uint8),
        lambda bit: np.uint8(np.indices((36, 36, 1))[bit] < 18) * np.uint8(255),
    ),
    "text": (spaces.Text(3), str),
}


@register
class Match(Probe):
    """Answer a random bit with action 4 or 5."""

    action_space = spaces.Discrete(2, start=4)

    def __init__(self, space="shifted"):
        self.observation_space, self.encode = SPACES[space]

    def observe(self):
        self.bit = int(self.np_random.integers(2))
        return self.encode(self.bit)

    def outcome(self, action):
        return float(action - 4 == self.bit), True, False


@register
class Detour(Probe):
    """Action 0 ends the episode with 0.3. Three of action 1 earn 1, which only the last sees."""

    def __init__(self, pictures=False):
        self.pictures = pictures
        self.observation_space = (
            spaces.Box(0, 255, (36, 36), np.uint8) if pictures else spaces.Discrete(4)
        )

    def observe(self):
        stripe = np.uint8(255) * (np.indices((36, 36))[0] // 9 == self.time)
        return stripe if self.pictures else self.time

    def outcome(self, action):
        return (float(self.time == 3), self.time == 3, False) if action else (0.3, True, False)


@register
class Masked(Probe):
    """Action 1 is never legal."""

    action_space = spaces.Discrete(3)
    info: ClassVar[dict] = {"action_mask": np.int8([1, 0, 1])}

    def reset(self, **options):
        return super().reset(**options)[0], self.info

    def step(self, action):
        assert action != 1
        return *super().step(action)[:4], self.info

    def outcome(self, action):
        return -1.0, self.time == 2, False


@register
class Lives(Probe):
    """Three lives, each worth 7."""

    def step(self, action):
        return *super().step(action)[:4], {"life_lost": True}

    def outcome(self, action):
        return 7.0, self.time == 3, False


@register
class Film(Probe):
    """Pictures that are all different, in episodes of 1 to 6 steps with both endings."""

    observation_space = spaces.Box(0, 255, (36, 36), np.uint8)

    def reset(self, **options):
        observation, info = super().reset(**options)
        self.length, self.terminates = self.np_random.integers([1, 0], [7, 2])
        return observation, info

    def observe(self):
        return self.np_random.integers(0, 256, (36, 36), np.uint8)

    def outcome(self, action):
        over = bool(self.time == self.length)
        return 1.0, over and bool(self.terminates), over and not self.terminates


@register
class Unrepeatable(Probe):
    observation_space = spaces.Box(0, 1, (1,))

    def observe(self):
        return np.random.default_rng().random(1, np.float32)

    def outcome(self, action):
        return 1.0, self.time == 50, False


@register
class Faulty(Bandit):
    """Misbehaves in the episodes that have the given reset seeds."""

    def __init__(self, raises=None, nan=None, dies=None):
        self.faults = raises, nan, dies

    def step(self, action):
        raises, nan, dies = (self.np_random_seed == seed for seed in self.faults)
        if raises:
            raise RuntimeError("the probe broke")
        if dies:
            os.kill(os.getpid(), signal.SIGKILL)
        return (0, np.nan, True, False, {}) if nan else super().step(action)


@register
class Hangs(Bandit):
    """After 300 steps it waits for ever on its simulator, which is a child process."""

    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps > 300:
            simulator = subprocess.Popen(["sleep", "600"])
            Path("hung").touch()
            simulator.wait()
        return super().step(action)


@register
class Dawdles(Bandit):
    """It is slow for as long as a file of that name exists, so a test decides when it ends."""

    def step(self, action):
        if Path("dawdle").exists():
            time.sleep(0.1)
        return super().step(action)


@register
class Outside(Probe):
    """It pays what a variable says, and from its 300th step on what a file says."""

    steps = 0

    def outcome(self, action):
        self.steps += 1
        with open("steps.log", "a") as log:
            log.write("step\n")
        prize = Path("prize.txt").read_text() if self.steps > 300 else os.environ.get("PRIZE", 0)
        return float(prize), True, False


BOXES = {
    "lopsided": spaces.Box(np.float32([2, -3]), np.float32([10, 0.5])),
    "scalar": spaces.Box(0, 1e-3, (), np.float64),
    "matrix": spaces.Box(-100, 100, (2, 2)),
    "whole": spaces.Box(0, 4, (1,), np.int64),
    "pinned": spaces.Box(np.float32([0, 5]), np.float32([1, 5])),
    "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
    "half": spaces.Box(5, np.inf, (1,)),
}


@register
class Aim(Probe):
    """The best action lies a quarter of the way through its range if a bit is 0, else 3/4."""

    def __init__(self, box="lopsided", space="shifted"):
        self.action_space, (self.observation_space, self.encode) = BOXES[box], SPACES[space]
        low, high = self.action_space.low, self.action_space.high
        self.low = np.where(np.isfinite(low), low, -1)
        self.span = np.where(np.isfinite(high), high - self.low, 2)

    def observe(self):
        self.bit = int(self.np_random.integers(2))
        return self.encode(self.bit)

    def outcome(self, action):
        miss = action - self.low - self.span * (0.25 + self.bit / 2)
        return -float(np.abs(miss / np.where(self.span, self.span, 1)).mean()), True, False


@register
class Recall(Probe):
    """A bit is shown once. After some blank steps, the agent is asked for it."""

    observation_space = spaces.Discrete(4)

    def __init__(self, delay=5):
        self.delay = delay

    def observe(self):
        if self.time == 0:
            self.bit = int(self.np_random.integers(2))
            return self.bit
        return 3 if self.time == self.delay else 2

    def outcome(self, action):
        is_asked = self.time == self.delay + 1
        return float(is_asked and action == self.bit), is_asked, False


@register
class Close(Match):
    """The right answer pays 1, and the wrong one 0.9."""

    def outcome(self, action):
        return 0.9 + super().outcome(action)[0] / 10, True, False


class HideVelocities(gymnasium.ObservationWrapper):
    """Of CartPole."""

    def __init__(self, env):
        super().__init__(env)
        whole = env.observation_space
        self.observation_space = spaces.Box(whole.low[::2], whole.high[::2])

    def observation(self, observation):
        return observation[::2]
