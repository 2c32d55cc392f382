"""How tabular Q cuts observations into cells."""

import math

import numpy as np

from seedsweep.config.algos import TabularConfig
from seedsweep.core.task import Feature, Task
from seedsweep.errors import UserError

AXIS = np.dtype([("low", "f8"), ("bins_per_unit", "f8"), ("bins", "i8")])


class Binning:
    """Discrete features keep their values. Values out of bounds fall in the outer bins."""

    def __init__(self, config: TabularConfig, task: Task) -> None:
        count = sum(not _exact(feature) for feature in task.features)
        bins = config.bins if isinstance(config.bins, list) else [config.bins] * count
        bounds = config.bounds or [None] * count
        for name, given in (("bins", bins), ("bounds", bounds)):
            if len(given) != count:
                raise UserError(
                    f"algo.{name} has {len(given)} entries, but the observation has {count} "
                    "continuous features: give one for each."
                )
        choices = enumerate(zip(bins, bounds, strict=True))
        axes = []
        for feature in task.features:
            if cells := _exact(feature):
                half = (feature.high - feature.low) / max(cells - 1, 1) / 2 or 0.5
                low, high = feature.low - half, feature.high + half
            else:
                number, (cells, bound) = next(choices)
                low, high = _checked(number, *(bound or feature[:2]))
            axes.append((low, cells / (high - low), cells))
        self.axes = np.array(axes, AXIS)
        states = math.prod(cells for _, _, cells in axes)
        self.hashed = states > config.max_states
        # A hash table stays quick while a third of it is empty. One more row is the spare.
        self.rows = (config.max_states * 3 // 2 + 1 if self.hashed else states) + 1


def _exact(feature: Feature) -> int:
    return feature.categories or feature.levels


def _checked(number: int, low: float, high: float) -> tuple[float, float]:
    if not (math.isfinite(high - low) and low < high):
        raise UserError(
            f"tabular_q cannot bin continuous feature {number}, which spans {low} to {high}. "
            "Give algo.bounds a [low, high] pair for each continuous feature (null keeps the "
            "space's own), as in algo.bounds=[null,[-3,3]]."
        )
    return low, high
