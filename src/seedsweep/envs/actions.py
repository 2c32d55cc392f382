"""Gymnasium's action spaces. The loop holds an action as a row of floats, its `control`."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from seedsweep.core.records import Array
from seedsweep.envs.spaces import box_features
from seedsweep.errors import BrokenContract, UserError

MOST_COMBINATIONS = 4096


class Continuous:
    """A `Box` of any shape, flattened."""

    def __init__(self, space: spaces.Box) -> None:
        self._shape, self._dtype, self.count = space.shape, space.dtype, space.low.size
        self._is_whole = not np.issubdtype(space.dtype, np.floating)
        self.bounds = tuple((feature.low, feature.high) for feature in box_features(space))

    def action(self, control: Sequence[float]) -> Any:
        values = np.rint(control) if self._is_whole else control
        return np.array(values, self._dtype).reshape(self._shape)

    def legal(self, mask: Any) -> Array:
        raise BrokenContract("env.legal_actions is for discrete actions, and these are continuous")


class Discrete:
    """The numbers from 0, one for each combination of choices."""

    bounds = ()

    def __init__(self, space: spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        self._space: Any = space
        match space:
            case spaces.Discrete():
                self._sizes, self._start = [int(space.n)], int(space.start)
            case spaces.MultiDiscrete():
                self._sizes, self._start = space.nvec.ravel().tolist(), space.start  # type: ignore[assignment]
            case spaces.MultiBinary():
                self._sizes, self._start = [2] * math.prod(space.shape), 0
        self.count, self._is_single = math.prod(self._sizes), isinstance(space, spaces.Discrete)
        if self.count > MOST_COMBINATIONS and not self._is_single:
            raise UserError(
                f"The action space {space} has {self.count:,} combinations, past "
                f"{MOST_COMBINATIONS:,}. Each is learned as an action of its own."
            )

    def action(self, control: Sequence[float]) -> Any:
        number = int(control[0])
        if self._is_single:
            return number + self._start
        choices = np.reshape(np.unravel_index(number, self._sizes), self._space.shape)
        return (choices + self._start).astype(self._space.dtype)

    def legal(self, mask: Any) -> Array:
        """A mask has a 0 or 1 per action, or per choice of each part. With no 1, all are legal."""
        is_nested = isinstance(mask, tuple | list) and all(np.ndim(part) for part in mask)
        flags = np.concatenate(mask, None) if is_nested and len(mask) else np.ravel(mask)
        if (
            len(flags) not in (self.count, sum(self._sizes))
            or not ((flags == 0) | (flags == 1)).all()
        ):
            raise BrokenContract(
                f"info['action_mask'] has {len(flags)} entries for {self.count} actions, such as "
                f"{flags[:4].tolist()}. It needs a 0 or 1 for each action, "
                "and not a list of the legal ones"
            )
        if not self._is_single and len(flags) == sum(self._sizes):
            parts = np.split(flags, np.cumsum(self._sizes)[:-1])
            flags = functools.reduce(np.multiply.outer, parts).ravel()
        return flags if flags.any() else np.ones(self.count)


Actions = Continuous | Discrete


def actions_of(space: spaces.Space[Any]) -> Actions:
    if isinstance(space, spaces.Box) and space.low.size:
        return Continuous(space)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return Discrete(space)
    raise UserError(
        f"The action space is {space}, and seedsweep needs Box, Discrete, MultiDiscrete or "
        "MultiBinary actions. Add a gymnasium.ActionWrapper that gives one to env.wrappers."
    )
