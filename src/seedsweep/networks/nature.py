"""The convolutional network of Mnih et al. 2015, with the dueling streams of Wang et al. 2016."""

import math

import torch
from torch import Tensor, nn

from seedsweep.config.algos import NeuralConfig
from seedsweep.networks.linear import WideLinear
from seedsweep.networks.mlp import Mlp


class NatureCnn(nn.Module):
    """Takes [rows, channels, height, width] in [0, 1]."""

    def __init__(self, config: NeuralConfig, shape: tuple[int, ...], actions: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            *(nn.Conv2d(shape[0], 32, kernel_size=8, stride=4), nn.ReLU(inplace=True)),
            *(nn.Conv2d(32, 64, kernel_size=4, stride=2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(64, 64, kernel_size=3, stride=1), nn.ReLU(inplace=True)),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        features = self.trunk(torch.zeros(1, *shape)).numel()
        streams = {"dueling": [actions, 1], "critic": [actions + 1], None: [actions]}[
            config.value_head
        ]
        self.streams = nn.ModuleList(
            Mlp(config, features, outputs, WideLinear) for outputs in streams
        )

    def forward(self, pictures: Tensor) -> Tensor:
        # Flatten in memory order, which is channels last, to save a copy.
        features = self.trunk(pictures).permute(0, 2, 3, 1).flatten(1)
        if len(self.streams) > 1 and features.requires_grad:
            features.register_hook(lambda gradient: gradient / math.sqrt(2))
        return torch.cat([stream(features) for stream in self.streams], -1)
