"""What an agent may know about its environment.

An observation is stored as a float32 row: its features, the agent's memory if it has one, and a 0
or 1 per action if only some are legal. A discrete feature is stored as its index, and a picture as
slots in a `FrameStore`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from seedsweep.config.algos import NeuralConfig
from seedsweep.config.run import Config

LARGE_PICTURE = 36  # pixels a side, which the Nature network needs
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
    white: int = 255  # the value that reaches a network as 1

    @property
    def is_large(self) -> bool:
        return min(self.height, self.width) >= LARGE_PICTURE

    @property
    def frame_bytes(self) -> int:
        return self.height * self.width * self.channels

    def convolutions(self, config: NeuralConfig) -> list[tuple[int, int, int]]:
        """The filters, size and stride of each: Mnih et al. 2015's, or Young and Tian 2019's."""
        usual = [(32, 8, 4), (64, 4, 2), (64, 3, 1)] if self.is_large else [(16, 3, 1)]
        return config.convolutions or usual

    def slots(self, copies: int, transitions: int) -> int:
        """A frame per transition kept, 1% more for episodes' first frames, and some to act on."""
        # A trace holds the address of small ones, so they get all the room that they could need.
        stored = int(copies * transitions * (1.01 if self.is_large else 2))
        return stored + (copies + 16) * (self.stack + 2)


@dataclass(frozen=True)
class Task:
    actions: int  # how many there are to choose from or, if they are continuous, their dimensions
    features: tuple[Feature, ...]
    masked: bool = False
    picture: Picture | None = None
    time_limit: int | None = None
    finite_horizon: bool = False  # the last feature is the share of the time that remains
    memory: int = 0  # numbers that the agent carries through an episode
    bounds: tuple[tuple[float, float], ...] = ()  # of each dimension of a continuous action

    @property
    def is_continuous(self) -> bool:
        return bool(self.bounds)

    @property
    def action_size(self) -> int:
        """The length of a stored action."""
        return len(self.bounds) or 1

    @property
    def width(self) -> int:
        """The length of a stored observation."""
        return len(self.features) + self.memory + (self.actions if self.masked else 0)

    @property
    def memory_columns(self) -> slice:
        return slice(len(self.features), len(self.features) + self.memory)

    @property
    def legal_columns(self) -> slice:
        return slice(len(self.features) + self.memory, self.width)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one observation as a network sees it, with discrete features one-hot."""
        if picture := self.picture:
            return picture.stack * picture.channels, picture.height, picture.width
        return (self.flat_inputs,)

    @property
    def flat_inputs(self) -> int:
        """How many numbers there are besides any picture."""
        return sum(feature.categories or 1 for feature in self.features[self.slots :])

    @property
    def slots(self) -> int:
        """How many of the first features stand for a picture."""
        return self.picture.stack if self.picture else 0

    @property
    def row_size(self) -> int:
        """The length of a stored transition: two observations, an action and three numbers."""
        return 2 * self.width + self.action_size + 3


def num_envs(config: Config) -> int:
    return config.algo.num_envs if isinstance(config.algo, NeuralConfig) else 1


def evaluation_cut(config: Config, task: Task) -> int:
    """The length at which evaluation cuts an episode, so that it always ends."""
    limit = task.time_limit or config.eval.max_steps or EPISODE_CAP
    return min(limit, config.eval.max_steps or limit)
