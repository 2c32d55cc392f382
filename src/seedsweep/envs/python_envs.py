"""The copies of a Gymnasium environment that one loop plays, and what goes wrong with them."""

import math
import traceback
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from seedsweep.core.frames import FrameStore
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import Purpose, key
from seedsweep.envs.copies import Copy
from seedsweep.envs.observers import Observer
from seedsweep.envs.world import World
from seedsweep.errors import BrokenContract, SeedFailed
from seedsweep.jit import compiled


def reset_seed(stream: int, purpose: Purpose) -> int:
    """32 bits, which any generator accepts: even for training and odd for evaluation."""
    return (stream >> 33) << 1 | purpose


@compiled
class SteppedInPython(NamedTuple):
    """Stands in for compiled dynamics."""

    unused: int = 0

    def is_in_python(self) -> bool:
        return True

    def reset(self, env: Record, state: Array, observation: Array) -> None:
        pass

    def step(self, env: Record, state: Array, control: Array, observation: Array) -> None:
        pass


class PythonEnvs:
    """There are no copies where the environment is compiled."""

    def __init__(
        self,
        world: World,
        state: Any,
        seed: int,
        purpose: Purpose,
        frames: FrameStore | None,
        history: int,
    ) -> None:
        self._purpose, self._info_keys, envs = purpose, world.info_keys, state.envs
        self._active, self._needs_reset = envs["active"], envs["needs_reset"]
        self._streams, self._controls = envs["random"], list(state.controls)
        self._results = envs[["reward", "terminated", "truncated", "life_lost"]]
        self.copies: list[Copy] = []
        for index in range(len(envs) if world.make else 0):
            rows = state.observations[index], state.next_observations[index]
            keys = key(seed, Purpose.LAYOUT), key(seed, purpose) + index
            self.copies.append(Copy(world, Observer(world, frames, history), *rows, keys))
        self._last_infos: list[deque[list[float]]] = [deque() for _ in self.copies]
        self.notes: set[str] = set()

    def reset(self) -> None:
        for index in (self._needs_reset & self._active).nonzero()[0].tolist():
            self._keep_last_info(index)
            try:
                self.copies[index].reset(reset_seed(int(self._streams[index]), self._purpose))
            except Exception as error:
                raise _failure(error, self.copies[index]) from error
            self._needs_reset[index] = False

    def step(self) -> None:
        for index, copy in enumerate(self.copies):
            if self._active.item(index):
                try:
                    self._results[index] = copy.step(self._controls[index].tolist())
                except Exception as error:
                    raise _failure(error, copy) from error

    def _keep_last_info(self, index: int) -> None:
        """Once for each episode that has ended."""
        copy = self.copies[index]
        if self._info_keys and self._needs_reset[index] and copy.has_unread_info:
            self._last_infos[index].append([_number(copy.info, name) for name in self._info_keys])
            copy.has_unread_info = False

    def take_infos(self, episodes: Array) -> Array:
        """For the episodes that have just been logged, a column for each of the world's keys."""
        if not self._info_keys:
            return np.zeros((len(episodes), 0))
        for index in range(len(self.copies)):
            self._keep_last_info(index)
        return np.array([self._last_infos[index].popleft() for index in episodes["env_index"]])

    def close(self) -> None:
        for copy in self.copies:
            try:
                copy.close()
            except Exception as error:
                self.notes.add(f"the environment's close() raised {type(error).__name__}: {error}")


def _number(info: Mapping[str, Any], path: str) -> float:
    """NaN if it is missing. A dot reaches into a nested dict."""
    first, _, rest = path.partition(".")
    if path not in info:
        return _number(info[first], rest) if isinstance(info.get(first), Mapping) else math.nan
    value = np.asarray(math.nan if info[path] is None else info[path])
    if value.size != 1 or value.dtype.kind not in "biuf":
        raise SeedFailed(f"info['{path}'] is {info[path]!r:.60}, and env.info_keys takes numbers")
    return float(value.item())


def _failure(error: Exception, copy: Copy) -> SeedFailed:
    if isinstance(error, BrokenContract):
        return SeedFailed(f"at step {copy.steps} of an episode, {error}")
    where = traceback.extract_tb(error.__traceback__)[-1]
    cause = f"{type(error).__name__}: {error} ({where.filename}:{where.lineno})"
    return SeedFailed(f"the environment raised {cause}")
