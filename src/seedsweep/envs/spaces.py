"""Gymnasium's observation spaces as a picture and a row of features."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from seedsweep.core.records import Array
from seedsweep.core.task import LARGE_PICTURE, Feature, Picture, categorical
from seedsweep.envs.readers import reader
from seedsweep.errors import BrokenContract, UserError

MAX_CATEGORIES = 2**24  # float32 holds whole numbers exactly up to here
MAX_FEATURES = 100_000
SMALLEST_GRID = 5
MOST_CHANNELS = 64
# A grid with a shorter side than this holds object ids, such as MiniGrid's 0 to 10, and not light.
SMALLEST_IMAGE, LARGEST_ID = 16, 10
UNBOUNDED = 1e30  # environments write float32's largest value to mean infinity
REMEDIES = {"MissionSpace": "minigrid.wrappers:ImgObsWrapper"}  # for spaces that we cannot read
NO_FEATURES = np.zeros(0)


class Layout:
    """Which parts of a space are pictures, and which are features.

    `pictures` is `env.pictures`. Several pictures of one size become the channels of one.
    """

    def __init__(self, space: spaces.Space[Any], pictures: str) -> None:
        leaves = list(_leaves(space))
        if pictures == "large" and leaves != [space]:
            pictures = "none"
        self._picture_at = [at for at, leaf in enumerate(leaves) if _is_picture(leaf, pictures)]
        self._features_at = [at for at in range(len(leaves)) if at not in self._picture_at]
        self.features = tuple(each for at in self._features_at for each in _features(leaves[at]))
        boxes = [leaves[at] for at in self._picture_at]
        self.picture = _picture(boxes, pictures) if boxes else None
        self._read = reader(space)
        self._row_shape = space.shape if is_row(space) else None

    def split(self, observation: Any) -> tuple[Array | None, Array]:
        """The picture as [height, width, channels], and the other features."""
        if type(observation) is np.ndarray and observation.shape == self._row_shape:
            return None, observation  # the usual case
        parts = self._read(observation)
        if self.picture is None:
            return None, _flattened(parts)
        frames = [_channels_last(_as_bytes(parts[at])) for at in self._picture_at]
        frame = frames[0] if len(frames) == 1 else np.concatenate(frames, axis=-1)
        return frame, _flattened([parts[at] for at in self._features_at])


def is_row(space: Any) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) == 1


def _flattened(parts: list[Array]) -> Array:
    if len(parts) == 1:
        return parts[0].ravel()
    return np.concatenate(parts, axis=None) if parts else NO_FEATURES


def _leaves(space: spaces.Space[Any]) -> Iterator[Any]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from _leaves(part)
    else:
        yield space


def _as_bytes(picture: Array) -> Array:
    if picture.dtype in (np.uint8, bool):
        return picture.view(np.uint8)
    if not np.array_equal(picture, np.clip(np.round(picture), 0, 255)):
        raise BrokenContract(f"the picture holds {picture.dtype}, and observation_space says bytes")
    return picture.astype(np.uint8)


def _features(space: spaces.Space[Any]) -> list[Feature]:
    match space:
        case spaces.Discrete():
            return [_categorical(int(space.n))]
        case spaces.MultiDiscrete():
            return [_categorical(int(count)) for count in space.nvec.ravel()]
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
        f"{REMEDIES.get(name, 'gymnasium.wrappers:FilterObservation')} to env.wrappers."
    )


def _categorical(count: int) -> Feature:
    if count > MAX_CATEGORIES:
        raise UserError(f"A discrete observation has {count:,} values, past {MAX_CATEGORIES:,}.")
    return categorical(count)


def box_features(space: spaces.Box) -> list[Feature]:
    is_whole = not np.issubdtype(space.dtype, np.floating)
    features = []
    for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
        low = -math.inf if low < -UNBOUNDED else low
        high = math.inf if high > UNBOUNDED else high
        is_countable = low == high or (is_whole and high - low < MAX_CATEGORIES)
        levels = int(high - low) + 1 if is_countable else 0
        features.append(Feature(float(low), float(high), levels=levels))
    return features


def _is_picture(space: spaces.Space[Any], pictures: str) -> bool:
    """A Box of bytes or booleans is a picture if it is large enough to convolve."""
    if pictures == "none" or not isinstance(space, spaces.Box):
        return False
    if space.dtype not in (np.uint8, bool) or len(space.shape) not in (2, 3, 4):
        return False
    height, width, channels = _channels_last(space.low).shape
    is_large = min(height, width) >= LARGE_PICTURE
    if pictures == "large":
        return bool(is_large and space.dtype == np.uint8 and len(space.shape) < 4)
    is_grid = min(height, width) >= SMALLEST_GRID and channels <= MOST_CHANNELS
    return bool(is_large or is_grid)


def _picture(boxes: list[spaces.Box], pictures: str) -> Picture:
    shapes = [_channels_last(box.low).shape for box in boxes]
    if len({shape[:2] for shape in shapes}) > 1:
        raise UserError(
            f"The observation has pictures of different sizes, {shapes}. Keep one size, as "
            "with gymnasium.wrappers:FilterObservation in env.wrappers."
        )
    height, width, _ = shapes[0]
    white = 255 if pictures == "large" else max(1, *(int(box.high.max()) for box in boxes))
    if white == 255 and min(height, width) < SMALLEST_IMAGE:
        white = LARGEST_ID
    return Picture(1, height, width, sum(shape[2] for shape in shapes), white)


def _channels_last(image: Array) -> Array:
    if image.ndim == 4:  # a stack of colour frames
        return np.concatenate([_channels_last(frame) for frame in image], axis=-1)
    if image.ndim == 2:
        return image[..., None]
    channels_are_first = image.shape[0] < min(image.shape[1:])
    return image.transpose(1, 2, 0) if channels_are_first else image
