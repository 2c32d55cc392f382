"""Gymnasium's spaces as flat features, or as pictures."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from seedsweep.core.records import Array
from seedsweep.core.task import Feature, Picture, categorical
from seedsweep.errors import UserError

MAX_CATEGORIES = 2**24  # float32 holds whole numbers exactly up to here
MAX_FEATURES = 100_000
SMALLEST_PICTURE = 36  # what the Nature network's convolutions need
UNBOUNDED = 1e30  # environments write float32's largest value to mean infinity


def features(space: spaces.Space[Any]) -> list[Feature]:
    match space:
        case spaces.Discrete():
            return [_checked(int(space.n))]
        case spaces.MultiDiscrete():
            return [_checked(int(count)) for count in space.nvec.ravel()]
        case spaces.MultiBinary():
            return [Feature(0, 1, levels=2)] * math.prod(space.shape)
        case spaces.Box() if space.low.size <= MAX_FEATURES:
            return _box_features(space)
        case spaces.Tuple():
            return [feature for part in space.spaces for feature in features(part)]
        case spaces.Dict():
            return [feature for part in space.spaces.values() for feature in features(part)]
    raise UserError(
        f"The observation space {type(space).__name__} is not supported. Use Discrete, "
        f"MultiDiscrete, MultiBinary, a Box (a picture, or up to {MAX_FEATURES:,} numbers), "
        "or a Tuple or Dict of them."
    )


def _checked(count: int) -> Feature:
    if count > MAX_CATEGORIES:
        raise UserError(f"A discrete observation has {count:,} values, past {MAX_CATEGORIES:,}.")
    return categorical(count)


def _box_features(space: spaces.Box) -> list[Feature]:
    whole = not np.issubdtype(space.dtype, np.floating)
    result = []
    for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
        low, high = -math.inf if low < -UNBOUNDED else low, math.inf if high > UNBOUNDED else high
        exact = low == high or (whole and high - low < MAX_CATEGORIES)
        result.append(Feature(float(low), float(high), levels=int(high - low) + 1 if exact else 0))
    return result


def flatten(space: spaces.Space[Any], observation: Any) -> Array:
    """One number per feature. Discrete ones count from zero and are checked."""
    match space:
        case spaces.Tuple():
            return np.concatenate(list(map(flatten, space.spaces, observation)))
        case spaces.Dict():
            parts = space.spaces.items()
            return np.concatenate([flatten(part, observation[name]) for name, part in parts])
        case spaces.Discrete():
            if not 0 <= observation - space.start < space.n:
                raise ValueError(f"The observation {observation} is outside {space}.")
            return np.array([observation - space.start], float).ravel()
        case spaces.MultiDiscrete():
            indices = np.ravel(np.asarray(observation) - space.start)
            if (indices < 0).any() or (indices >= space.nvec.ravel()).any():
                raise ValueError(f"The observation {observation} is outside {space}.")
            return indices
    return np.ravel(observation)


def picture(space: spaces.Space[Any]) -> Picture | None:
    """A Box of bytes is a picture if it is large enough to convolve."""
    if not (
        isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) in (2, 3)
    ):
        return None
    height, width, channels = channels_last(space.low).shape
    return Picture(1, height, width, channels) if min(height, width) >= SMALLEST_PICTURE else None


def channels_last(image: Array) -> Array:
    if image.ndim == 2:
        return image[..., None]
    return np.moveaxis(image, 0, -1) if image.shape[0] < min(image.shape[1:]) else image
