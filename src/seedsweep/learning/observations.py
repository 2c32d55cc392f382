"""From stored rows to what a network sees. Acting, learning and `load_policy` all come here."""

import itertools
from typing import Any

import torch
from torch import Tensor

from seedsweep.core.frames import FrameStore
from seedsweep.core.task import Task


class Encoder:
    """Discrete features become one-hot, and slots become pictures.

    The result carries two more tensors: `legal`, which is None where every action always is, and
    `memory`, which is what the agent noted earlier in the episode.
    """

    def __init__(self, task: Task, scale_inputs: bool, frames: FrameStore | None, device: str):
        self._task, self._frames, self._device = task, frames, device
        runs = itertools.groupby(feature.categories for feature in task.features)
        self._runs = [(categories, len(list(run))) for categories, run in runs]
        ranges = [
            ((f.low + f.high) / 2, 2 / (f.high - f.low))
            if f.is_bounded and not f.categories
            else (0, 1)
            for f in task.features
        ]
        self._scaling = torch.tensor(ranges, device=device).T.float() if scale_inputs else None

    def __call__(self, rows: Tensor) -> Tensor:
        task, count = self._task, len(self._task.features)
        on_device = rows.to(self._device, non_blocking=True)
        inputs: Any = self._frames.stacks(rows.numpy()) if self._frames else self._flat(on_device)
        inputs.legal = on_device[:, -task.actions :] > 0 if task.masked else None
        inputs.memory = on_device[:, count : count + task.memory] if task.memory else None
        return inputs  # type: ignore[no-any-return]

    def _flat(self, rows: Tensor) -> Tensor:
        features = rows[:, : len(self._task.features)]
        if self._scaling is not None:
            features = (features - self._scaling[0]) * self._scaling[1]
        parts = list(features.split([length for _, length in self._runs], 1))
        for at, (categories, _) in enumerate(self._runs):
            if categories:
                one_hot = parts[at].unsqueeze(2) == torch.arange(categories, device=self._device)
                parts[at] = one_hot.float().flatten(1)
        return (
            torch.cat(parts, 1)
            if len(parts) > 1
            else parts[0].clone(memory_format=torch.contiguous_format)
        )
