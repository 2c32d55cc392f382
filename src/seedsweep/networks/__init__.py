"""Plain torch modules. Each outputs a number per action, and then perhaps a state value."""

from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.task import Task
from seedsweep.networks.cnn import Cnn
from seedsweep.networks.mlp import ActorCritic, Mlp
from seedsweep.usercode import import_class


def build(config: NeuralConfig, task: Task, device: str = "cpu") -> Any:
    """The network that the config asks for, with a `predict` method."""
    network: Any
    outputs = task.actions + bool(config.value_head)
    if config.network:
        network = import_class(config.network, nn.Module)(task.input_shape, outputs)
    elif task.picture:
        network = Cnn(config, task)
    elif config.value_head == "critic":
        network = ActorCritic(config, task.input_shape[0], task.actions)
    else:
        network = Mlp(config, task.input_shape[0], outputs)
    network.predict = MethodType(
        _predict if config.network else torch.no_grad()(nn.Module.__call__), network
    )
    if config.precision == "bfloat16":
        network.forward = MethodType(_in_bfloat16, network)
    return network.to(device)


@torch.no_grad()
def _predict(network: nn.Module, observations: Tensor) -> Any:
    """Outputs with no gradient, and with dropout and the like turned off."""
    training = [module for module in network.modules() if module.training]
    network.eval()
    outputs = network(observations)
    for module in training:
        module.training = True
    return outputs


def _in_bfloat16(network: nn.Module, observations: Tensor) -> Any:
    with torch.autocast(observations.device.type, torch.bfloat16):
        return type(network).forward(network, observations).float()


@torch.no_grad()
def soft_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move the target's weights a share `tau` of the way to the source's."""
    pairs = zip(
        [*target.parameters(), *target.buffers()],
        [*source.parameters(), *source.buffers()],
        strict=True,
    )
    for old, new in pairs:
        old.copy_(old.lerp(new, tau) if tau < 1 and old.is_floating_point() else new)
