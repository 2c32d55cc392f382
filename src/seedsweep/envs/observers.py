"""Writing a Python environment's observations as stored rows. One observer serves one copy."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from seedsweep.core.frames import FrameStore
from seedsweep.core.records import Array
from seedsweep.envs.world import World


class Observer:
    """`history` is how many of its transitions the agent's buffer keeps."""

    def __init__(self, world: World, frames: FrameStore | None, history: int) -> None:
        self._layout, self._coarse_size = world.layout, world.coarse_size
        self._frames = FrameStack(frames, history) if frames else None

    def features(self, observation: Any, first: bool) -> Any:
        """A picture comes first: as its slots in the store or, for a table, as a few grey cells."""
        frame, features = self._layout.split(observation)
        if frame is None:
            return features
        if self._frames:
            return self._frames.add(frame, first) + features.tolist()
        grey = torch.from_numpy(frame.mean(-1, np.float32))
        cells = functional.adaptive_avg_pool2d(grey[None], self._coarse_size)
        return np.concatenate([cells.numpy(), features], axis=None)

    def release(self) -> None:
        """Free its frames, once it is no longer needed."""
        if self._frames:
            self._frames.release_all()

    def save(self) -> dict[str, Array]:
        return self._frames.save() if self._frames else {}

    def restore(self, saved: Mapping[str, Array]) -> None:
        if self._frames:
            self._frames.restore(saved)


class FrameStack:
    """Adds each frame to the store once, and frees it when no kept transition can show it."""

    def __init__(self, store: FrameStore, history: int) -> None:
        self._store = store
        self._lifetime = history + store.picture.stack
        self._steps = 0
        self._held: deque[int] = deque()  # slots, oldest first
        self._firsts: deque[int] = deque()  # the step count at each held first frame
        self._oldest = 0  # the step count of the last frame released
        self._stack: list[int] = []

    def add(self, frame: Array, first: bool) -> list[int]:
        """Return the slots of the stack that it completes."""
        if first:
            self._firsts.append(self._steps)
        else:
            self._steps += 1
        self._release_before(self._steps - self._lifetime)
        slot = self._store.add(frame)
        self._held.append(slot)
        self._stack = [slot] * self._store.picture.stack if first else [*self._stack[1:], slot]
        return self._stack

    def _release_before(self, step: int) -> None:
        while self._oldest < step:
            # An episode's first frame has the same step count as the frame before it.
            if self._firsts and self._firsts[0] == self._oldest:
                self._firsts.popleft()
            else:
                self._oldest += 1
            self._store.release(self._held.popleft())

    def release_all(self) -> None:
        while self._held:
            self._store.release(self._held.popleft())

    def save(self) -> dict[str, Array]:
        parts = {"held": self._held, "firsts": self._firsts, "stack": self._stack}
        saved = {name: np.array(part, np.int64) for name, part in parts.items()}
        return saved | {"counts": np.array([self._steps, self._oldest])}

    def restore(self, saved: Mapping[str, Array]) -> None:
        self._held, self._firsts = deque(saved["held"].tolist()), deque(saved["firsts"].tolist())
        self._stack = saved["stack"].tolist()
        self._steps, self._oldest = saved["counts"].tolist()
