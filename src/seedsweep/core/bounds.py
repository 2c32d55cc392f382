"""From an agent's continuous action, in which -1 and 1 are the bounds, to the environment's."""

import math

import numpy as np

from seedsweep.core.records import Array
from seedsweep.jit import inline

AXIS = np.dtype([(name, "f8") for name in ("low", "high", "centre", "radius")])


def axes(bounds: tuple[tuple[float, float], ...]) -> Array:
    """A dimension with an infinite bound keeps its scale, and lies as near to zero as it can."""
    rows = []
    for low, high in bounds:
        if math.isfinite(high - low):
            rows.append((low, high, (low + high) / 2, (high - low) / 2))
        else:
            rows.append((low, high, min(max(0.0, low + 1), high - 1), 1.0))
    return np.array(rows, AXIS)


@inline
def rescale(axes: Array, action: Array, control: Array) -> None:
    for at in range(len(axes)):
        axis = axes[at]
        control[at] = min(max(axis.centre + axis.radius * action[at], axis.low), axis.high)
