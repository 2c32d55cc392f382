"""The convolutional network of Mnih et al. 2015, with the dueling streams of Wang et al. 2016."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from seedsweep.networks.base import Heads
from seedsweep.networks.linear import Linear


class NatureCnn(nn.Module):
    """Takes [rows, channels, height, width] in [0, 1]."""

    def __init__(
        self, shape: tuple[int, ...], heads: Heads, hidden: list[int], activation: str
    ) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            *(nn.Conv2d(shape[0], 32, kernel_size=8, stride=4), nn.ReLU(inplace=True)),
            *(nn.Conv2d(32, 64, kernel_size=4, stride=2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(64, 64, kernel_size=3, stride=1), nn.ReLU(inplace=True)),
        )
        features = self.trunk(torch.zeros(1, *shape)).numel()
        streams = [heads.actions, 1] if heads.value == "dueling" else [heads.outputs]
        self.streams = nn.ModuleList(
            _stream([features, *hidden], outputs, activation) for outputs in streams
        )

    def forward(self, pictures: Tensor) -> Tensor:
        # Flatten in memory order, which is channels last, to save a copy.
        features = self.trunk(pictures).permute(0, 2, 3, 1).flatten(1)
        if len(self.streams) > 1 and features.requires_grad:
            features.register_hook(lambda gradient: gradient / math.sqrt(2))
        return torch.cat([stream(features) for stream in self.streams], -1)


def _stream(widths: list[int], outputs: int, activation: str) -> nn.Sequential:
    layers: list[nn.Module] = []
    for shape in pairwise(widths):
        layers += [Linear(*shape), nn.ReLU() if activation == "relu" else nn.Tanh()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], outputs))
