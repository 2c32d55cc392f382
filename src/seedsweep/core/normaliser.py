"""Running statistics of observations and of discounted returns. Only training moves them."""

import math
from typing import NamedTuple

import numpy as np

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.records import Array
from seedsweep.core.task import Task
from seedsweep.jit import compiled

CLIP = 10.0  # standard deviations
# As in Gymnasium's wrappers: the statistics start as a sliver of a sample of mean 0 and variance 1.
FIRST_COUNT, EPSILON = 1e-4, 1e-8
COUNT, MEAN, VARIANCE, LARGEST = range(4)  # the rows of `moments`
SHIFT, SCALE = range(2)  # the rows of `scaling`: x becomes (x - shift) * scale
REWARDS = -1  # the last column of both


@compiled
class Normaliser(NamedTuple):
    """`moments` and `scaling` have a column per feature, and one for the rewards."""

    moments: Array
    scaling: Array
    features: Array  # those that are normalised
    returns: Array  # for each copy, so far; empty if rewards stay as they are
    gamma: float

    def see_observation(self, observation: Array) -> None:
        for feature in self.features:
            self.include(feature, observation[feature])

    def rescale_observations(self) -> None:
        for feature in self.features:
            self.scaling[SHIFT, feature] = self.moments[MEAN, feature]
            self.scaling[SCALE, feature] = 1 / math.sqrt(self.moments[VARIANCE, feature] + EPSILON)

    def see_reward(self, index: int, reward: float, done: bool) -> None:
        """Rewards are scaled and never shifted, as a shift would change the best policy.

        Clipping could make unlike rewards equal, so the scale keeps the largest return within CLIP.
        """
        if len(self.returns):
            total = self.gamma * self.returns[index] + reward
            self.include(REWARDS, total)
            moments = self.moments[:, REWARDS]
            moments[LARGEST] = max(moments[LARGEST], abs(total))
            scale = 1 / math.sqrt(moments[VARIANCE] + EPSILON)
            self.scaling[SCALE, REWARDS] = min(scale, CLIP / (moments[LARGEST] + EPSILON))
            self.returns[index] = 0.0 if done else total

    def include(self, column: int, value: float) -> None:
        """Welford's update."""
        moments = self.moments[:, column]
        moments[COUNT] += 1
        gap = value - moments[MEAN]
        moments[MEAN] += gap / moments[COUNT]
        moments[VARIANCE] += (gap * (value - moments[MEAN]) - moments[VARIANCE]) / moments[COUNT]


def new_normaliser(config: NeuralConfig | None, task: Task) -> Normaliser:
    """With `scale_inputs`, features with finite bounds start out mapped to [-1, 1]."""
    columns, slots = len(task.features) + 1, task.slots
    continuous = [at for at, f in enumerate(task.features) if at >= slots and not f.categories]
    scaling = np.tile(np.array([[0], [1]], np.float32), columns)
    for at in continuous if config and config.scale_inputs else ():
        low, high, *_ = feature = task.features[at]
        scaling[:, at] = ((low + high) / 2, 2 / (high - low)) if feature.is_bounded else (0, 1)
    return Normaliser(
        moments=np.tile([[FIRST_COUNT], [0.0], [1.0], [0.0]], columns),
        scaling=scaling,
        features=np.array(continuous if config and config.normalise_observations else [], np.int64),
        returns=np.zeros(config.num_envs if config and config.normalise_rewards else 0),
        gamma=config.gamma if config else 1.0,
    )
