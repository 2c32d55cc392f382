"""From stored rows to what a network sees. Acting, learning and `load_policy` all come here."""

import itertools
from typing import Any

import torch
from torch import Tensor

from seedsweep.core.frames import FrameStore
from seedsweep.core.normaliser import CLIP
from seedsweep.core.task import Task


class Encoder:
    """Discrete features become one-hot, and slots become pictures.

    The result carries three more tensors, or None for each that the task lacks: `legal` actions,
    the agent's `memory`, and the `features` that come with a picture.
    """

    def __init__(
        self,
        task: Task,
        scaling: Tensor | None,
        clips: bool,
        frames: FrameStore | None,
        device: str,
    ) -> None:
        self._task, self._clips, self._frames, self._device = task, clips, frames, device
        self._columns = slice(task.slots, len(task.features))
        # Neighbouring features of one kind are encoded together.
        runs = itertools.groupby(feature.categories for feature in task.features[self._columns])
        self._runs = [(categories, len(list(run))) for categories, run in runs]
        self._scaling = None if scaling is None else scaling[:, self._columns]

    def __call__(self, rows: Tensor) -> Tensor:
        task, on_device = self._task, rows.to(self._device, non_blocking=True)
        features = self._flat(on_device[:, self._columns]) if self._runs else None
        inputs: Any = self._frames.stacks(rows) if self._frames else features
        inputs.features = features if self._frames else None
        inputs.legal = on_device[:, task.legal_columns] > 0 if task.masked else None
        inputs.memory = on_device[:, task.memory_columns] if task.memory else None
        return inputs  # type: ignore[no-any-return]

    def _flat(self, features: Tensor) -> Tensor:
        if self._scaling is not None:
            shift, scale = self._scaling.to(self._device, non_blocking=True)
            features = (features - shift) * scale
        parts: list[Tensor] = list(features.split([length for _, length in self._runs], 1))
        for at, (categories, _) in enumerate(self._runs):
            if categories:
                one_hot = parts[at].unsqueeze(2) == torch.arange(categories, device=self._device)
                parts[at] = one_hot.float().flatten(1)
            elif self._clips:
                parts[at] = parts[at].clamp(-CLIP, CLIP)
        if len(parts) == 1:
            return parts[0].clone(memory_format=torch.contiguous_format)
        return torch.cat(parts, 1)
