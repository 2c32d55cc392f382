"""Reading an observation as one array for each part of its space, and checking it on the way.

This runs on every step, so a space is looked at once, when its reader is made.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from seedsweep.core.records import Array
from seedsweep.errors import BrokenContract

Reader = Callable[[Any], list[Array]]


def reader(space: spaces.Space[Any]) -> Reader:
    """The values of discrete parts count from zero."""
    match space:
        case spaces.Dict():
            return partial(_dict, {name: reader(part) for name, part in space.spaces.items()})
        case spaces.Tuple():
            return partial(_tuple, [reader(part) for part in space.spaces])
        case spaces.Discrete():
            return partial(_discrete, space, int(space.start), int(space.n))
        case spaces.MultiDiscrete():
            return partial(_categories, space, space.nvec)
    return partial(_numbers, space.shape)


def _dict(readers: dict[str, Reader], value: Any) -> list[Array]:
    if not (isinstance(value, Mapping) and value.keys() >= readers.keys()):
        raise BrokenContract(f"the observation is not a dict with the keys {list(readers)}")
    return [part for name, read in readers.items() for part in read(value[name])]


def _tuple(readers: list[Reader], value: Any) -> list[Array]:
    if not (isinstance(value, (tuple, list, np.ndarray)) and len(value) == len(readers)):
        raise BrokenContract(f"the observation is not a tuple of {len(readers)} parts")
    return [part for read, item in zip(readers, value, strict=True) for part in read(item)]


def _discrete(space: Any, start: int, count: int, value: Any) -> list[Array]:
    if isinstance(value, (int, np.integer)) and 0 <= (index := int(value) - start) < count:
        return [np.array(index)]
    return _categories(space, count, value)


def _categories(space: Any, counts: int | Array, value: Any) -> list[Array]:
    [array] = _numbers(space.shape, value)
    indices = array - space.start
    is_valid = (indices >= 0) & (indices < counts)
    if indices.dtype.kind == "f":
        is_valid &= indices % 1 == 0
    if np.count_nonzero(is_valid) < indices.size:
        raise BrokenContract(f"the observation {value} is outside {space}")
    return [indices]


def _numbers(shape: Any, value: Any) -> list[Array]:
    """Axes of length one may be missing or extra."""
    try:
        array = np.asarray(value)
    except ValueError, TypeError, RuntimeError:
        array = None
    if array is None or array.dtype.kind not in "biuf":
        raise BrokenContract(f"the observation {value!r:.60} is not made of numbers")
    if array.shape == shape:
        return [array]
    if array.squeeze().shape != tuple(size for size in shape if size != 1):
        raise BrokenContract(
            f"the observation has shape {array.shape}, and observation_space says {shape}"
        )
    return [array.reshape(shape)]
