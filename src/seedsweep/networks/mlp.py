"""Fully connected networks."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from seedsweep.config.algos import NeuralConfig


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """Torch's default, uniform within 1/√inputs, in steps that round alike everywhere."""
        bound = 1 / math.sqrt(self.in_features)
        for parameter in (self.weight, self.bias):
            parameter.data = (2 * torch.rand(parameter.shape) - 1) * bound


def after_hidden(config: NeuralConfig, width: int) -> list[nn.Module]:
    activation = nn.ReLU() if config.activation == "relu" else nn.Tanh()
    return [nn.LayerNorm(width), activation] if config.layer_norm else [activation]


class Mlp(nn.Sequential):
    def __init__(
        self, config: NeuralConfig, inputs: int, outputs: int, hidden_layer: type[Linear] = Linear
    ) -> None:
        widths, layers = [inputs, *config.hidden], list[nn.Module]()
        for before, after in pairwise(widths):
            layers += hidden_layer(before, after), *after_hidden(config, after)
        super().__init__(*layers, Linear(widths[-1], outputs))


class ActorCritic(nn.Module):
    """The two share nothing, so that the critic's large errors cannot swamp the policy."""

    def __init__(self, config: NeuralConfig, inputs: int, actions: int) -> None:
        super().__init__()
        self.actor, self.critic = Mlp(config, inputs, actions), Mlp(config, inputs, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return torch.cat([self.actor(observations), self.critic(observations)], -1)
