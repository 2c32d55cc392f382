"""The MLP on the CPU. Autograd differentiates the loss as far as the outputs; kernels go on."""

import numpy as np
import torch
from torch import Tensor

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.kernels.mlp import BLOCK, Mlp, Tape, backward_and_step, forward
from seedsweep.networks.base import Heads, Network
from seedsweep.networks.layout import Layout, encoding


def _aligned(*shape: int) -> Array:
    """Zeros on a cache-line boundary, which torch's allocator gives and NumPy's does not."""
    return torch.zeros(shape).numpy()


class CompiledMlp(Network):
    def __init__(self, config: NeuralConfig, group: Group, heads: Heads) -> None:
        layout = Layout(config, group.task, heads)
        super().__init__(config, group, heads, layout.size)
        parameters, layers = self.parameters.numpy(), layout.layers
        parameters[:] = [layout.initial_parameters(seed) for seed in group.seeds]
        self._scratch = _aligned(1, layout.block_size)
        self.mlp = Mlp(parameters, layers, encoding(config, group.task), self._scratch[0])
        zeros = _aligned(layers["stride"].max() + 1)
        zeros[-1] = 1
        self._tape = Tape(
            activations=_aligned(len(group), 0),
            moments=self.moments.numpy(),
            losses=self.losses.numpy(),
            gradient=_aligned(layout.size),
            transposed=_aligned((layers["source_pitch"] * layers["stride"]).max()),
            zeros=zeros,
        )
        self._outputs: Tensor | None = None

    def _forward(self, observations: Array, valid: Array, tapes: Array) -> Tensor:
        outputs = np.zeros((*valid.shape, self.heads.outputs), np.float32)
        forward(self.mlp, observations, valid, outputs, tapes)
        return torch.from_numpy(outputs)

    def predict(self, observations: Array, valid: Array) -> Tensor:
        return self._forward(observations, valid, self._scratch)

    def __call__(self, observations: Array, valid: Array) -> Tensor:
        if self._outputs is not None:
            raise RuntimeError("One training pass per update: use network.predict for the others.")
        needed = -(-valid.shape[1] // BLOCK) * self._scratch.size
        if needed > self._tape.activations.shape[1]:
            self._tape = self._tape._replace(activations=_aligned(len(valid), needed))
        self._outputs = self._forward(observations, valid, self._tape.activations)
        return self._outputs.requires_grad_()

    def minimise(self, losses: Tensor, valid: Array) -> None:
        losses.sum().backward()
        assert self._outputs is not None and self._outputs.grad is not None
        gradients, self._outputs = self._outputs.grad.numpy(), None
        state = self.mlp, self._tape, self.optimiser, self.group.clocks
        backward_and_step(*state, valid, losses.detach().numpy(), gradients)
