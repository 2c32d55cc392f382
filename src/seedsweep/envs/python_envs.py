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
    """Stands in for compiled dynamics, and tells the loop to call Python."""

    unused: int = 0  # Numba needs a field

    def is_in_python(self) -> bool:
        return True

    def reset(self, env: Record, state: Array, observation: Array) -> None:
        pass

    def step(self, env: Record, state: Array, control: Array, observation: Array) -> None:
        pass


class PythonEnvs:
    """It reads and writes the arrays of the loop's `state`. A compiled world has no copies."""

    def __init__(
        self,
        world: World,
        state: Any,
        seed: int,
        purpose: Purpose,
        frames: FrameStore | None,
        history: int,
    ) -> None:
        self._purpose, self._info_keys = purpose, world.info_keys
        envs, self._controls = state.envs, state.controls
        self._active, self._needs_reset = envs["active"], envs["needs_reset"]
        self._streams = envs["random"]
        self._outcomes = envs[["reward", "terminated", "truncated", "life_lost"]]
        self.copies: list[Copy] = []
        for index in range(len(envs) if world.make else 0):
            rows = state.observations[index], state.next_observations[index]
            keys = key(seed, Purpose.LAYOUT), key(seed, purpose) + index
            self.copies.append(Copy(world, Observer(world, frames, history), *rows, keys))
        # For each copy, the values of `info_keys` from the episodes that are yet to be collected.
        self._last_infos: list[deque[list[float]]] = [deque() for _ in self.copies]
        self.notes: set[str] = set()

    def reset(self) -> None:
        for index, copy in enumerate(self.copies):
            if self._needs_reset[index] and self._active[index]:
                self._keep_last_info(index)
                try:
                    copy.reset(reset_seed(int(self._streams[index]), self._purpose))
                except Exception as error:
                    raise _failure(error, copy) from error
                self._needs_reset[index] = False

    def step(self) -> None:
        controls = self._controls.tolist()
        for index, copy in enumerate(self.copies):
            if self._active[index]:
                try:
                    self._outcomes[index] = copy.step(controls[index])
                except Exception as error:
                    raise _failure(error, copy) from error

    def _keep_last_info(self, index: int) -> None:
        """If the copy's episode has ended, and only once for that episode."""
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
    if path not in info:
        first, _, rest = path.partition(".")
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
