"""The MLP in plain torch, on any device: one batched product per layer serves every seed."""

import numpy as np
import torch
from torch import Tensor

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.networks.base import Heads, Network
from seedsweep.networks.layout import Layout, weights_and_bias
from seedsweep.networks.torch_parts import Encoder, descend, mean_losses


class StackedMlp(Network):
    def __init__(self, config: NeuralConfig, group: Group, heads: Heads) -> None:
        layout = Layout(config, group.task, heads)
        super().__init__(config, group, heads, layout.size)
        initial = np.stack([layout.initial_parameters(seed) for seed in group.seeds])
        self.parameters.copy_(torch.from_numpy(initial))
        self._layers, self._encode = layout.layers, Encoder(config, group)
        self._activation = torch.relu if config.activation == "relu" else torch.tanh
        self._gradients = torch.zeros_like(self.parameters)
        self._leaves = [
            [part.detach().requires_grad_() for part in weights_and_bias(self.parameters, layer)]
            for layer in self._layers
        ]

    def __call__(self, observations: Array, valid: Array) -> Tensor:
        hidden = inputs = self._encode(observations)
        towers = []
        for layer, (weights, bias) in zip(self._layers, self._leaves, strict=True):
            hidden = torch.baddbmm(bias, hidden, weights)
            if layer["column"] < 0:
                hidden = self._activation(hidden)
            else:
                towers.append(hidden)
                hidden = inputs
        return torch.cat(towers, -1)

    def predict(self, observations: Array, valid: Array) -> Tensor:
        with torch.no_grad():
            return self(observations, valid)

    def minimise(self, losses: Tensor, valid: Array) -> None:
        leaves = [leaf for layer in self._leaves for leaf in layer]
        gradients = torch.autograd.grad(mean_losses(self, losses, valid).sum(), leaves)
        parts = [
            part for layer in self._layers for part in weights_and_bias(self._gradients, layer)
        ]
        for part, gradient in zip(parts, gradients, strict=True):
            part.copy_(gradient)
        descend(self, self._gradients, valid)
