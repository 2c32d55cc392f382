"""Gymnasium's action spaces. The loop holds an action as a row of floats, its `control`."""

import functools
import itertools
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
        action = np.array(values, self._dtype)
        return action if action.shape == self._shape else action.reshape(self._shape)

    def legal(self, mask: Any) -> Array:
        raise BrokenContract("env.legal_actions is for discrete actions, and these are continuous")


class Discrete:
    """The space's actions, numbered from 0."""

    bounds = ()

    def __init__(self, space: spaces.Discrete) -> None:
        self.count, self._start = int(space.n), int(space.start)

    def action(self, control: Sequence[float]) -> Any:
        return int(control[0]) + self._start

    def legal(self, mask: Any) -> Array:
        """A mask has a 0 or 1 per action."""
        return _or_all(_flags(mask, self.count))


class Combinations:
    """An action of several parts. Each combination of their choices is numbered, from 0."""

    bounds = ()

    def __init__(self, space: spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        if isinstance(space, spaces.MultiDiscrete):
            sizes, start = space.nvec.ravel().tolist(), space.start
        else:
            sizes, start = [2] * math.prod(space.shape), np.array(0)
        self.count, self._choices = math.prod(sizes), sum(sizes)
        if self.count > MOST_COMBINATIONS:
            raise UserError(
                f"The action space {space} has {self.count:,} combinations, past "
                f"{MOST_COMBINATIONS:,}. Each is learned as an action of its own."
            )
        combinations = np.reshape(list(np.ndindex(*sizes)), (self.count, *space.shape))
        self._actions = (combinations + start).astype(space.dtype)
        self._parts = list(itertools.pairwise(itertools.accumulate(sizes, initial=0)))

    def action(self, control: Sequence[float]) -> Any:
        return self._actions[int(control[0])].copy()  # the environment may change it

    def legal(self, mask: Any) -> Array:
        """A mask has a 0 or 1 per combination, or per choice of each part."""
        flags = _flags(mask, self.count, self._choices)
        if len(flags) == self._choices:
            parts = [flags[start:end] for start, end in self._parts]
            flags = functools.reduce(np.multiply.outer, parts).ravel()
        return _or_all(flags)


def _flags(mask: Any, count: int, other_length: int | None = None) -> Array:
    is_nested = isinstance(mask, (tuple, list)) and len(mask) and all(map(np.ndim, mask))
    flags = np.concatenate(mask, axis=None) if is_nested else np.asarray(mask).ravel()
    zeros_and_ones = np.count_nonzero(flags == 0) + np.count_nonzero(flags == 1)
    if len(flags) not in (count, other_length) or zeros_and_ones < len(flags):
        raise BrokenContract(
            f"info['action_mask'] has {len(flags)} entries for {count} actions, such as "
            f"{flags[:4].tolist()}. It needs a 0 or 1 for each action, "
            "and not a list of the legal ones"
        )
    return flags


def _or_all(legal: Array) -> Array:
    """Where no action is legal, all are."""
    return legal if np.count_nonzero(legal) else np.ones(len(legal))


Actions = Continuous | Discrete | Combinations


def actions_of(space: spaces.Space[Any]) -> Actions:
    if isinstance(space, spaces.Box) and space.low.size:
        return Continuous(space)
    if isinstance(space, spaces.Discrete):
        return Discrete(space)
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return Combinations(space)
    raise UserError(
        f"The action space is {space}, and seedsweep needs Box, Discrete, MultiDiscrete or "
        "MultiBinary actions. Add a gymnasium.ActionWrapper that gives one to env.wrappers."
    )
