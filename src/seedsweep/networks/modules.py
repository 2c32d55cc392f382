"""Ordinary single-seed torch modules, one per seed: the Nature CNN and users' own networks."""

import numpy as np
import torch
from torch import Tensor, nn

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.core.streams import Purpose, key
from seedsweep.core.task import Task
from seedsweep.networks.base import Heads, Network
from seedsweep.networks.layout import padded
from seedsweep.networks.nature import NatureCnn
from seedsweep.networks.torch_parts import Encoder, descend, mean_losses
from seedsweep.usercode import import_class


def new_module(config: NeuralConfig, task: Task, heads: Heads, seed: int) -> nn.Module:
    shape = task.picture.input_shape if task.picture else (task.inputs,)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(key(seed, Purpose.WEIGHTS))
        if config.network:
            return import_class(config.network, nn.Module)(shape, heads.outputs)
        module = NatureCnn(shape, heads, config.hidden, config.activation)
        return module.to(memory_format=torch.channels_last)  # type: ignore[no-any-return,call-overload]


def _views(flat: Tensor, parameters: list[nn.Parameter]) -> list[Tensor]:
    """Slices of a flat vector, each with the shape and memory order of one parameter."""
    views, start = [], 0
    for parameter in parameters:
        views.append(flat[start:].as_strided(parameter.shape, parameter.stride()))
        start += padded(parameter.numel())
    return views


class ModuleNetwork(Network):
    def __init__(self, config: NeuralConfig, group: Group, heads: Heads) -> None:
        self.modules = [new_module(config, group.task, heads, seed) for seed in group.seeds]
        size = sum(padded(parameter.numel()) for parameter in self.modules[0].parameters())
        super().__init__(config, group, heads, size)
        self._keys = [key(seed, Purpose.WEIGHTS) for seed in group.seeds]
        self._encode = Encoder(config, group)
        self._bfloat16 = config.precision == "bfloat16"
        self._gradients = torch.zeros_like(self.parameters)
        self._buffers = {
            name: torch.stack([module.get_buffer(name) for module in self.modules]).to(group.device)
            for name, _ in self.modules[0].named_buffers()
        }
        for seed, module in enumerate(self.modules):
            self._adopt(seed, module)

    def _adopt(self, seed: int, module: nn.Module) -> None:
        """Make the module's tensors views of this network's, so saving and stepping are flat."""
        parameters = list(module.to(self.group.device).eval().parameters())
        views = _views(self.parameters[seed], parameters)
        for parameter, view in zip(parameters, views, strict=True):
            parameter.data = view.copy_(parameter.detach())
        for name, buffers in self._buffers.items():
            module.get_buffer(name).data = buffers[seed]

    def weights(self) -> dict[str, Tensor]:
        return super().weights() | self._buffers

    def _run(self, seed: int, observations: Array, training: bool) -> Tensor:
        group, module = self.group, self.modules[seed]
        stacks = group.frames[seed].stacks if group.frames else self._encode
        if module.training != training:
            module.train(training)
        if not isinstance(module, NatureCnn):  # dropout and noise must not couple the seeds
            on_gpu = group.device.type == "cuda"
            reseed = torch.cuda.manual_seed if on_gpu else torch.default_generator.manual_seed
            reseed(self._keys[seed] ^ int(group.clocks["steps"][seed] << 24) ^ self._count(seed))
        if not self._bfloat16:
            return module(stacks(observations))  # type: ignore[no-any-return]
        with torch.autocast(group.device.type, torch.bfloat16):
            return module(stacks(observations)).float()  # type: ignore[no-any-return]

    def _count(self, seed: int) -> int:
        return int(self.optimiser.counts[seed])

    def _outputs(self, observations: Array, valid: Array, training: bool) -> Tensor:
        outputs = torch.zeros((*valid.shape, self.heads.outputs), device=self.group.device)
        for seed in np.flatnonzero(valid.any(1)).tolist():
            rows = np.flatnonzero(valid[seed])
            index = slice(None) if len(rows) == valid.shape[1] else self.group.tensor(rows)
            outputs[seed, index] = self._run(seed, observations[seed, rows], training)
        return outputs

    def __call__(self, observations: Array, valid: Array) -> Tensor:
        return self._outputs(observations, valid, training=True)

    def predict(self, observations: Array, valid: Array) -> Tensor:
        with torch.no_grad():
            return self._outputs(observations, valid, training=False)

    def minimise(self, losses: Tensor, valid: Array) -> None:
        mean_losses(self, losses, valid).sum().backward()
        for seed, module in enumerate(self.modules):
            parameters = list(module.parameters())
            views = _views(self._gradients[seed], parameters)
            for parameter, view in zip(parameters, views, strict=True):
                if parameter.grad is None:
                    view.zero_()
                else:
                    view.copy_(parameter.grad)
                    parameter.grad = None
        descend(self, self._gradients, valid)
