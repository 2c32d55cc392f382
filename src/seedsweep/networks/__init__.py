"""Plain torch modules. Each outputs a number per action, and then perhaps a state value."""

import contextlib
from collections.abc import Iterator
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from seedsweep.config.algos import DqnConfig, NeuralConfig, PpoConfig, TwinCriticConfig
from seedsweep.core.task import Task
from seedsweep.networks.cnn import Cnn
from seedsweep.networks.critics import ActorAndCritics, Critic
from seedsweep.networks.mlp import ActorCritic, Mlp
from seedsweep.networks.noisy import NoisyLinear, make_noisy
from seedsweep.networks.recurrent import Recurrent
from seedsweep.usercode import import_class


def build(config: NeuralConfig, task: Task, device: str = "cpu") -> Any:
    """The network that the config asks for. Its `predict` is a pass with no gradient or dropout."""
    network: Any
    each, outputs = config.outputs_per_action, output_count(config, task)
    if isinstance(config, PpoConfig) and config.recurrent:
        network = Recurrent(config, *_encoder(config, task), outputs)
    elif config.value_head == "critic" and not (config.network or task.picture):
        network = ActorCritic(config, task.input_shape[0], task.actions)
    else:
        is_dueling = config.value_head == "dueling"
        network = body(config, task, [outputs - each, each] if is_dueling else [outputs])
    if isinstance(config, TwinCriticConfig):
        critics = [_critic(config, task) for _ in range(2 if config.twin_critics else 1)]
        network = ActorAndCritics(network, critics)
    if isinstance(config, DqnConfig) and config.noisy:
        make_noisy(network, config.noise_scale)
    # Our own networks have no dropout to turn off, and eager torch would pay for the switch.
    predict = _predict if config.network else torch.no_grad()(nn.Module.__call__)
    network.predict = MethodType(predict, network)
    return network.to(device)


def output_count(config: NeuralConfig, task: Task) -> int:
    return (task.actions + bool(config.value_head)) * config.outputs_per_action


def body(config: NeuralConfig, task: Task, streams: list[int], more_inputs: int = 0) -> nn.Module:
    """The user's network, a CNN or an MLP. Only a CNN keeps the streams of outputs apart."""
    network: Any
    shape = task.input_shape if task.picture else (task.flat_inputs + more_inputs,)
    if config.network:
        network = import_class(config.network, nn.Module)(shape, sum(streams))
    elif task.picture:
        network = Cnn(config, task, streams)
    else:
        network = Mlp(config, shape[0], sum(streams))
    if config.precision == "bfloat16":
        network.forward = MethodType(_in_bfloat16, network)
    return network  # type: ignore[no-any-return]


def _encoder(config: NeuralConfig, task: Task) -> tuple[nn.Module, int]:
    """A body that ends in its last hidden layer, and the width of that."""
    *hidden, width = config.hidden or [64]
    return body(config.model_copy(update={"hidden": hidden}), task, [width]), width


def _critic(config: NeuralConfig, task: Task) -> Critic:
    if not task.picture:
        return Critic(None, body(config, task, [1], task.actions))
    encoder, width = _encoder(config, task)
    return Critic(encoder, Mlp(config, width + task.actions, 1))


@contextlib.contextmanager
def predicting(network: nn.Module) -> Iterator[None]:
    """With no gradient, and with dropout and the like turned off. Noisy layers keep their noise."""
    training = [module for module in network.modules() if module.training]
    network.eval()
    for module in training:
        module.training = isinstance(module, NoisyLinear)
    try:
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True


def _predict(network: nn.Module, observations: Tensor) -> Any:
    with predicting(network):
        return network(observations)


def _in_bfloat16(network: nn.Module, observations: Tensor) -> Any:
    with torch.autocast(observations.device.type, torch.bfloat16):
        return type(network).forward(network, observations).float()


@torch.no_grad()
def soft_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move the target's weights a share `tau` of the way to the source's."""
    olds, news = ([*network.parameters(), *network.buffers()] for network in (target, source))
    for old, new in zip(olds, news, strict=True):
        old.copy_(old.lerp(new, tau) if tau < 1 and old.is_floating_point() else new)
