"""The seeds that train together, and what their agent and environments share."""

import numpy as np
import torch

from seedsweep.config.run import Config
from seedsweep.core.frames import FrameStore
from seedsweep.core.records import CLOCK, Array
from seedsweep.core.streams import Purpose, key
from seedsweep.core.task import Task, frame_slots


class Group:
    def __init__(self, config: Config, task: Task, seeds: list[int]) -> None:
        self.config, self.task, self.seeds = config, task, seeds
        self.device = torch.device(config.device)
        self.clocks = new_clocks(seeds, Purpose.TRAIN)
        self.frames: list[FrameStore] = []
        if task.picture:
            slots = frame_slots(config, task)
            self.frames = [FrameStore(task.picture, slots, self.device) for _ in seeds]

    def __len__(self) -> int:
        return len(self.seeds)

    def tensor(self, array: Array) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self.config.device == "cpu" else tensor.to(self.device, non_blocking=True)


def new_clocks(seeds: list[int], purpose: Purpose) -> Array:
    clocks = np.zeros(len(seeds), CLOCK)
    clocks["key"] = np.array([key(seed, purpose) for seed in seeds], np.uint64)
    clocks["random"] = np.array([key(seed, Purpose.REPLAY) for seed in seeds], np.uint64)
    clocks["live"] = True
    return clocks
