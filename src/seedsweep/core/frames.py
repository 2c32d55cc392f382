"""Pictures, each kept once as bytes on the training device. Observations hold their slots."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from seedsweep.core.records import Array
from seedsweep.core.task import Picture
from seedsweep.jit import kernel

SAVED_TOGETHER = 4096  # frames, so that resuming never doubles the replay's memory


class FrameStore:
    def __init__(self, picture: Picture, device: str) -> None:
        self.picture = picture
        self.frames = torch.empty((0, picture.frame_bytes), dtype=torch.uint8, device=device)
        self._used = 0  # slots from here on have never been written
        self._free: list[int] = []

    def reserve(self, copies: int, transitions: int) -> None:
        """Before any frame is added. Memory that is never written costs nothing."""
        slots = self.picture.slots(copies, transitions)
        self.frames = self.frames.new_empty(slots, self.picture.frame_bytes)

    def add(self, frame: Array) -> int:
        if not self._free:
            if self._used == len(self.frames):  # only when episodes average under 100 steps
                self._grow_to(self._used + self._used // 8 + 1)
            self._free.append(self._used)
            self._used += 1
        slot = self._free.pop()
        if self.frames.is_cpu:
            self.frames.numpy()[slot] = frame.ravel()
        else:
            self.frames[slot].copy_(torch.from_numpy(frame.flatten()), non_blocking=True)
        return slot

    def release(self, slot: int) -> None:
        self._free.append(slot)

    def _grow_to(self, slots: int) -> None:
        if slots > len(self.frames):
            extra = self.frames.new_empty((slots - len(self.frames), self.frames.shape[1]))
            self.frames = torch.cat([self.frames, extra])

    def save(self) -> dict[str, Tensor]:
        blocks = self.frames[: self._used].split(SAVED_TOGETHER)
        return {f"frames.{number}": block for number, block in enumerate(blocks)}

    def restore(self, saved: Mapping[str, Array], held: list[int]) -> None:
        """Load the frames, and free every slot but the held ones."""
        self._used = max(held, default=-1) + 1
        self._grow_to(self._used)
        for name, block in self.save().items():
            block.copy_(torch.from_numpy(saved[name][: len(block)]))
        self._free = np.setdiff1d(np.arange(self._used), held).tolist()

    def stacks(self, observations: Tensor) -> Tensor:
        """Network inputs, shaped [rows, channels, height, width]."""
        stack, height, width, channels, white = self.picture
        slots = observations[:, :stack].long().contiguous()
        if self.frames.is_cpu and (stack, channels) == (4, 1):
            pixels = torch.empty((len(slots), height * width * 4), dtype=torch.uint8)
            _interleave(self.frames.numpy(), slots.numpy(), pixels.numpy().view(np.uint32))
        else:
            pixels = self.frames[slots.to(self.frames.device, non_blocking=True).flatten()]
            pixels = pixels.view(-1, stack, height * width, channels).transpose(1, 2)
        pictures = pixels.reshape(-1, height, width, stack * channels).permute(0, 3, 1, 2).float()
        if self.picture.is_large:  # channels last in memory, where torch convolves quickest
            return pictures.div_(white)
        return (pictures * (1 / white)).contiguous()


@kernel
def _interleave(frames: Array, slots: Array, pixels: Array) -> None:
    """Pack four frames into one word per pixel: torch transposes bytes one at a time."""
    for row in range(len(slots)):
        a, b = frames[slots[row, 0]], frames[slots[row, 1]]
        c, d = frames[slots[row, 2]], frames[slots[row, 3]]
        words = pixels[row]
        for pixel in range(len(words)):
            words[pixel] = a[pixel] | b[pixel] << 8 | c[pixel] << 16 | d[pixel] << 24
