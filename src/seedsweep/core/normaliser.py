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


@compiled
class Normaliser(NamedTuple):
    """Each array has a column per feature, and a last one for rewards."""

    moments: Array  # the count, the mean, the variance and the largest size
    scaling: Array  # what to subtract, and what to multiply by then
    moving: Array  # the features whose statistics are kept
    returns: Array  # for each copy, so far; empty if rewards stay as they are
    gamma: float

    def see_observation(self, observation: Array) -> None:
        for feature in self.moving:
            self.include(feature, observation[feature])

    def rescale_observations(self) -> None:
        for feature in self.moving:
            self.scaling[0, feature] = self.moments[1, feature]
            self.rescale(feature)

    def see_reward(self, index: int, reward: float, done: bool) -> None:
        """Rewards are scaled and never shifted, as a shift would change the best policy.

        Clipping could make unlike rewards equal, so the scale keeps the largest return within CLIP.
        """
        if len(self.returns):
            total = self.gamma * self.returns[index] + reward
            self.include(-1, total)
            self.rescale(-1)
            self.moments[3, -1] = largest = max(self.moments[3, -1], abs(total))
            self.scaling[1, -1] = min(self.scaling[1, -1], CLIP / (largest + EPSILON))
            self.returns[index] = 0.0 if done else total

    def include(self, column: int, value: float) -> None:
        """Welford's update."""
        count, mean, variance = (
            self.moments[0, column] + 1,
            self.moments[1, column],
            self.moments[2, column],
        )
        new_mean = mean + (value - mean) / count
        variance += ((value - mean) * (value - new_mean) - variance) / count
        self.moments[0, column], self.moments[1, column], self.moments[2, column] = (
            count,
            new_mean,
            variance,
        )

    def rescale(self, column: int) -> None:
        self.scaling[1, column] = 1 / math.sqrt(self.moments[2, column] + EPSILON)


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
        moving=np.array(continuous if config and config.normalise_observations else [], np.int64),
        returns=np.zeros(config.num_envs if config and config.normalise_rewards else 0),
        gamma=config.gamma if config else 1.0,
    )
