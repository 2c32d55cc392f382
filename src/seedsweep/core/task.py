"""What an agent may know about its environment.

An observation is stored as a float32 row: its features, then a 0 or 1 per action if only some
are legal. A discrete feature is stored as its index, and a picture as slots in a `FrameStore`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from seedsweep.config.algos import A2cConfig, DqnConfig, NeuralConfig, ReinforceConfig
from seedsweep.config.run import Config

UNLIMITED = 2**62
EPISODE_CAP = 10_000  # cuts episodes that must end, where the environment has no time limit


class Feature(NamedTuple):
    low: float
    high: float
    categories: int = 0  # 0 for a continuous feature
    levels: int = 0  # how many values a continuous feature takes, if that is known

    @property
    def is_bounded(self) -> bool:
        return 0 < self.high - self.low < math.inf


def categorical(count: int) -> Feature:
    return Feature(0, count - 1, count)


class Picture(NamedTuple):
    stack: int
    height: int
    width: int
    channels: int

    @property
    def frame_bytes(self) -> int:
        return self.height * self.width * self.channels

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return self.stack * self.channels, self.height, self.width


@dataclass(frozen=True)
class Task:
    actions: int
    features: tuple[Feature, ...]
    masked: bool = False
    picture: Picture | None = None
    time_limit: int | None = None
    finite_horizon: bool = False  # the last feature is the share of the time that remains

    @property
    def width(self) -> int:
        """The length of a stored observation."""
        return len(self.features) + self.masked * self.actions

    @property
    def inputs(self) -> int:
        """The length of a network's input, with discrete features one-hot."""
        return sum(feature.categories or 1 for feature in self.features)


def copies(config: Config) -> int:
    return config.algo.num_envs if isinstance(config.algo, NeuralConfig) else 1


def history(config: Config, task: Task) -> int:
    """How many of its latest transitions each copy of the environment keeps."""
    match algo := config.algo:
        case DqnConfig(replay=True):
            return -(-min(algo.buffer_size, config.steps or UNLIMITED) // algo.num_envs)
        case DqnConfig():
            return algo.train_every // algo.num_envs + algo.n_step + 2
        case A2cConfig():
            return algo.rollout_steps
        case ReinforceConfig():
            return min(algo.max_rollout, task.time_limit or UNLIMITED)
    return 0


def frame_slots(config: Config, task: Task) -> int:
    """Frames per seed: one per transition, and 1% more for the first frames of episodes."""
    return int(copies(config) * history(config, task) * 1.01) + (copies(config) + 16) * (
        len(task.features) + 2
    )


def evaluation_cut(config: Config, task: Task) -> int:
    """The length at which evaluation cuts an episode, so that it always ends."""
    limit = task.time_limit or config.eval.max_steps or EPISODE_CAP
    return min(limit, config.eval.max_steps or limit)
