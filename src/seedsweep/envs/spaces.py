"""Gymnasium's observation spaces as a picture and a row of features."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from seedsweep.core.records import Array
from seedsweep.core.task import LARGE_PICTURE, Feature, Picture, categorical
from seedsweep.errors import BrokenContract, UserError

MAX_CATEGORIES = 2**24  # float32 holds whole numbers exactly up to here
MAX_FEATURES = 100_000
SMALLEST_GRID = 5
MOST_CHANNELS = 64
UNBOUNDED = 1e30  # environments write float32's largest value to mean infinity
WRAPPERS = {"MissionSpace": "minigrid.wrappers:ImgObsWrapper"}


class Layout:
    """`pictures` is `env.pictures`. Several pictures of one size become the channels of one."""

    def __init__(self, space: spaces.Space[Any], pictures: str) -> None:
        self.space, leaves = space, list(_leaves(space))
        if pictures == "large" and leaves != [space]:
            pictures = "none"
        shapes = [_picture_shape(leaf, pictures) for leaf in leaves]
        self._is_picture = [shape is not None for shape in shapes]
        flat = [leaf for leaf, shape in zip(leaves, shapes, strict=True) if shape is None]
        self.features = tuple(feature for leaf in flat for feature in _features(leaf))
        self.picture: Picture | None = None
        if found := [shape for shape in shapes if shape]:
            if len({shape[:2] for shape in found}) > 1:
                raise UserError(
                    f"The observation has pictures of different sizes, {found}. Keep one size, as "
                    "with gymnasium.wrappers:FilterObservation in env.wrappers."
                )
            boxes = [leaf for leaf, shape in zip(leaves, shapes, strict=True) if shape]
            white = 255 if pictures == "large" else max(1, *(int(box.high.max()) for box in boxes))
            if white == 255 and min(found[0][:2]) < 16:
                white = 10  # grids this small hold codes, such as MiniGrid's 0 to 10, and not light
            self.picture = Picture(1, *found[0][:2], sum(shape[2] for shape in found), white)
        # The two most common spaces get a short way through `split`.
        is_row = isinstance(space, spaces.Box) and len(space.shape) == 1
        self._row_shape = space.shape if is_row else None
        is_count = isinstance(space, spaces.Discrete)
        self._values = range(space.start, space.start + space.n) if is_count else range(0)  # type: ignore[attr-defined]

    def split(self, observation: Any) -> tuple[Array | None, Array]:
        """The picture as [height, width, channels], and the other features."""
        if type(observation) is np.ndarray and observation.shape == self._row_shape:
            return None, observation
        if isinstance(observation, int | np.integer) and int(observation) in self._values:
            return None, np.array([observation - self._values.start])
        parts = list(zip(_parts(self.space, observation), self._is_picture, strict=True))
        rows = [part.ravel() for part, is_picture in parts if not is_picture]
        frames = [channels_last(_as_bytes(part)) for part, is_picture in parts if is_picture]
        frame = np.concatenate(frames, -1) if len(frames) > 1 else frames[0] if frames else None
        return frame, np.concatenate(rows) if rows else np.zeros(0)


def _leaves(space: spaces.Space[Any]) -> Iterator[Any]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from _leaves(part)
    else:
        yield space


def _parts(space: spaces.Space[Any], value: Any) -> Iterator[Array]:
    """The observation's leaves, each checked against its space. Discrete ones count from zero."""
    if isinstance(space, spaces.Dict):
        if not (isinstance(value, Mapping) and value.keys() >= space.spaces.keys()):
            raise BrokenContract(
                f"the observation is not a dict with the keys {list(space.spaces)}"
            )
        for name, part in space.spaces.items():
            yield from _parts(part, value[name])
    elif isinstance(space, spaces.Tuple):
        if not (isinstance(value, tuple | list | np.ndarray) and len(value) == len(space.spaces)):
            raise BrokenContract(f"the observation is not a tuple of {len(space.spaces)} parts")
        for part, item in zip(space.spaces, value, strict=True):
            yield from _parts(part, item)
    else:
        yield _leaf(space, value)


def _leaf(space: Any, value: Any) -> Array:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise BrokenContract(f"the observation {value!r:.60} is not made of numbers")
    if array.shape != space.shape:
        if array.squeeze().shape != tuple(size for size in space.shape if size != 1):
            raise BrokenContract(
                f"the observation has shape {array.shape}, and observation_space says {space.shape}"
            )
        array = array.reshape(space.shape)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        array = array - space.start
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        if not np.all((array >= 0) & (array < counts) & (array % 1 == 0)):
            raise BrokenContract(f"the observation {value} is outside {space}")
    return array


def _as_bytes(picture: Array) -> Array:
    if picture.dtype in (np.uint8, bool):
        return picture.view(np.uint8)
    if not np.array_equal(picture, np.clip(np.round(picture), 0, 255)):
        raise BrokenContract(f"the picture holds {picture.dtype}, and observation_space says bytes")
    return picture.astype(np.uint8)


def _features(space: spaces.Space[Any]) -> list[Feature]:
    match space:
        case spaces.Discrete():
            return [_checked(int(space.n))]
        case spaces.MultiDiscrete():
            return [_checked(int(count)) for count in space.nvec.ravel()]
        case spaces.MultiBinary():
            return [Feature(0, 1, levels=2)] * math.prod(space.shape)
        case spaces.Box() if space.low.size <= MAX_FEATURES:
            return box_features(space)
        case spaces.Box():
            raise UserError(
                f"An observation of shape {space.shape} and {space.dtype} has over "
                f"{MAX_FEATURES:,} numbers. If it is a picture, give it as uint8 from 0 to 255; "
                "gymnasium.wrappers:ResizeObservation in env.wrappers makes one smaller."
            )
    name = type(space).__name__
    raise UserError(
        f"The observation space {name} is not supported. Use Discrete, MultiDiscrete, MultiBinary, "
        "Box, or a Tuple or Dict of them. To leave a part out, add "
        f"{WRAPPERS.get(name, 'gymnasium.wrappers:FilterObservation')} to env.wrappers."
    )


def _checked(count: int) -> Feature:
    if count > MAX_CATEGORIES:
        raise UserError(f"A discrete observation has {count:,} values, past {MAX_CATEGORIES:,}.")
    return categorical(count)


def box_features(space: spaces.Box) -> list[Feature]:
    whole = not np.issubdtype(space.dtype, np.floating)
    result = []
    for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
        low, high = -math.inf if low < -UNBOUNDED else low, math.inf if high > UNBOUNDED else high
        exact = low == high or (whole and high - low < MAX_CATEGORIES)
        result.append(Feature(float(low), float(high), levels=int(high - low) + 1 if exact else 0))
    return result


def _picture_shape(space: spaces.Space[Any], pictures: str) -> tuple[int, int, int] | None:
    """A Box of bytes or booleans is a picture if it is large enough to convolve."""
    if pictures == "none" or not isinstance(space, spaces.Box):
        return None
    dtypes, dimensions = (
        ([np.uint8, bool], (2, 3, 4)) if pictures == "auto" else ([np.uint8], (2, 3))
    )
    if space.dtype not in dtypes or len(space.shape) not in dimensions:
        return None
    height, width, channels = channels_last(space.low).shape
    is_grid = (
        pictures == "auto" and min(height, width) >= SMALLEST_GRID and channels <= MOST_CHANNELS
    )
    return (height, width, channels) if is_grid or min(height, width) >= LARGE_PICTURE else None


def channels_last(image: Array) -> Array:
    if image.ndim == 4:  # a stack of colour frames
        return np.concatenate(list(map(channels_last, image)), -1)
    if image.ndim == 2:
        return image[..., None]
    return np.moveaxis(image, 0, -1) if image.shape[0] < min(image.shape[1:]) else image
