"""A gated recurrent unit (Cho et al. 2014) between a body and a linear head."""

from typing import Any

import torch
from torch import Tensor, nn

from seedsweep.config.algos import PpoConfig
from seedsweep.networks.mlp import Linear, after_hidden


class Recurrent(nn.Module):
    """It starts from `observations.memory`, and its outputs carry the new `memory`."""

    def __init__(self, config: PpoConfig, body: nn.Module, width: int, outputs: int) -> None:
        super().__init__()
        size = config.memory_size
        self.body, self.activation = body, nn.Sequential(*after_hidden(config, width))
        self.from_inputs, self.from_memory = Linear(width, 3 * size), Linear(size, 3 * size)
        self.head = Linear(size, outputs)

    def forward(self, observations: Any, continues: Tensor | None = None, length: int = 1) -> Any:
        """For sequences, the rows are all the first steps, then all the second ones, and so on."""
        steps = self.from_inputs(self.activation(self.body(observations))).chunk(length)
        stored = observations.memory.chunk(length)  # as it was when each step was played
        memories = [self.step(steps[0], stored[0])]
        if continues is not None:
            for time, goes_on in enumerate(continues.chunk(length)[:-1], start=1):
                memory = torch.where(goes_on[:, None], memories[-1], stored[time])
                memories.append(self.step(steps[time], memory))
        outputs = self.head(torch.cat(memories))
        outputs.memory = memories[-1]
        return outputs

    def step(self, inputs: Tensor, memory: Tensor) -> Any:
        """As in torch's GRUCell. The inputs' products are taken for all steps at once."""
        sizes = [2 * memory.shape[1], memory.shape[1]]
        gates, candidate = inputs.split(sizes, 1)
        recalled_gates, recalled = self.from_memory(memory).split(sizes, 1)
        reset, update = (gates + recalled_gates).sigmoid().chunk(2, 1)
        new = (candidate + reset * recalled).tanh()
        return new + update * (memory - new)
