"""The convolutional networks of Mnih et al. 2015 and, for small grids, Young and Tian 2019.

Dueling streams are as in Wang et al. 2016.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.task import Task
from seedsweep.networks.linear import WideLinear
from seedsweep.networks.mlp import Linear, Mlp


class ChannelNorm(nn.LayerNorm):
    """Over the channels at each place, as in Gallici et al. 2024."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.movedim(1, -1)).movedim(-1, 1)


class Cnn(nn.Module):
    """Takes [rows, channels, height, width]. Any other features join after the convolutions."""

    def __init__(self, config: NeuralConfig, task: Task, streams: list[int]) -> None:
        super().__init__()
        assert task.picture
        channels, self._is_large = task.input_shape[0], task.picture.is_large
        self.trunk = nn.Sequential()
        for filters, size, stride in task.picture.convolutions(config):
            self.trunk.append(nn.Conv2d(channels, filters, size, stride))
            if config.layer_norm:
                self.trunk.append(ChannelNorm(filters))
            self.trunk.append(nn.ReLU(inplace=self._is_large))
            channels = filters
        if self._is_large:
            self.trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        inputs = self.trunk(torch.zeros(1, *task.input_shape)).numel() + task.flat_inputs
        layer = WideLinear if self._is_large else Linear
        self.streams = nn.ModuleList(Mlp(config, inputs, count, layer) for count in streams)

    def forward(self, pictures: Any) -> Tensor:
        maps = self.trunk(pictures)
        # Flatten in memory order, to save a copy.
        features = (maps.permute(0, 2, 3, 1) if self._is_large else maps).flatten(1)
        if len(self.streams) > 1 and features.requires_grad:
            features.register_hook(lambda gradient: gradient / math.sqrt(2))
        if getattr(pictures, "features", None) is not None:
            features = torch.cat([features, pictures.features], 1)
        return torch.cat([stream(features) for stream in self.streams], -1)
