"""Writing a Python environment's observations as stored rows. One observer serves one copy."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch.nn import functional

from seedsweep.core.frames import FrameStore
from seedsweep.core.records import Array
from seedsweep.envs.spaces import channels_last, flatten


class Observer:
    def __init__(self, space: Space[Any], coarse_size: int | None) -> None:
        self._space, self._coarse_size = space, coarse_size
        self._is_flat = isinstance(space, Box) and len(space.shape) == 1

    def features(self, observation: Any, first: bool) -> Any:
        if self._coarse_size:
            grey = torch.from_numpy(channels_last(observation).mean(-1, np.float32))
            return functional.adaptive_avg_pool2d(grey[None], self._coarse_size).numpy().ravel()
        return observation if self._is_flat else flatten(self._space, observation)

    def shows(self, observation: Any, stored: Array) -> bool:
        """Whether `stored` is what this observation would be written as."""
        return np.array_equal(np.asarray(self.features(observation, False), np.float32), stored)

    def save(self) -> dict[str, Array]:
        return {}

    def restore(self, saved: Mapping[str, Array]) -> None:
        pass


class FrameObserver:
    """Adds each frame to the store once, and frees it when no kept transition can show it."""

    def __init__(self, store: FrameStore, history: int) -> None:
        self.store = store
        self._lifetime = history + store.picture.stack
        self._steps = 0
        self._held: deque[int] = deque()  # slots, oldest first
        self._firsts: deque[int] = deque()  # the step count at each held first frame
        self._oldest = 0  # the step count of the last frame released
        self._stack: list[int] = []

    def features(self, observation: Any, first: bool) -> Any:
        if first:
            self._firsts.append(self._steps)
        else:
            self._steps += 1
        self._release_before(self._steps - self._lifetime)
        slot = self.store.add(channels_last(observation))
        self._held.append(slot)
        self._stack = [slot] * self.store.picture.stack if first else [*self._stack[1:], slot]
        return self._stack

    def _release_before(self, step: int) -> None:
        while self._oldest < step:
            if self._firsts and self._firsts[0] == self._oldest:
                self._firsts.popleft()
            else:
                self._oldest += 1
            self.store.release(self._held.popleft())

    def shows(self, observation: Any, stored: Array) -> bool:
        latest = self.store.frames[int(stored[-1])].cpu().numpy()
        return np.array_equal(channels_last(observation).ravel(), latest)

    def save(self) -> dict[str, Array]:
        parts = {"held": self._held, "firsts": self._firsts, "stack": self._stack}
        saved = {name: np.array(part, np.int64) for name, part in parts.items()}
        return saved | {"counts": np.array([self._steps, self._oldest])}

    def restore(self, saved: Mapping[str, Array]) -> None:
        self._held, self._firsts = deque(saved["held"].tolist()), deque(saved["firsts"].tolist())
        self._stack = saved["stack"].tolist()
        self._steps, self._oldest = saved["counts"].tolist()
