"""The steps that the torch back ends share. None reads a value back from the device."""

import numpy as np
import torch
from torch import Tensor

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.kernels import optimiser as rules
from seedsweep.networks.base import Network
from seedsweep.networks.layout import encoding


class Encoder:
    """Stored observations to network inputs, with discrete features one-hot."""

    def __init__(self, config: NeuralConfig, group: Group) -> None:
        features = encoding(config, group.task)
        widths = np.maximum(features["categories"], 1)
        source = np.repeat(np.arange(len(features)), widths)
        self._tensor = group.tensor
        self._source = group.tensor(source)
        self._category = group.tensor(np.concatenate([np.arange(width) for width in widths]))
        self._discrete = group.tensor(features["categories"][source] > 0)
        self._centre = group.tensor(features["centre"][source])
        self._scale = group.tensor(features["scale"][source])

    def __call__(self, observations: Array) -> Tensor:
        spread = self._tensor(observations)[..., self._source]
        scaled = (spread - self._centre) * self._scale
        return torch.where(self._discrete, spread == self._category, scaled)


def mean_losses(network: Network, losses: Tensor, valid: Array) -> Tensor:
    """Each seed's mean over its valid rows, which is also added to the network's record."""
    counts = network.group.tensor(valid.sum(1))
    kept = torch.where(network.group.tensor(valid), losses, 0)
    # A running sum, whose rounding does not depend on how much padding follows.
    network.losses[:, 0] += kept.detach().double().cumsum(1)[:, -1] / counts.clamp(min=1)
    network.losses[:, 1] += counts > 0
    return kept.sum(1) / counts.clamp(min=1)


def descend(network: Network, gradients: Tensor, valid: Array) -> None:
    """Clip the [seeds, parameters] gradients, and step the seeds that have valid rows."""
    optimiser, progress = network.optimiser, network.group.clocks["progress"]
    seeds = np.flatnonzero(valid.any(1))
    if gradients.is_cpu:
        arrays = network.parameters.numpy(), gradients.numpy(), network.moments.numpy()
        for seed in seeds.tolist():
            rules.descend_one(optimiser, seed, progress[seed], *(array[seed] for array in arrays))
    else:
        descend_on_device(network, gradients, seeds)


def descend_on_device(network: Network, gradients: Tensor, seeds: Array) -> None:
    optimiser, group = network.optimiser, network.group
    steps = np.zeros((len(group), len(rules.Step._fields)), np.float32)
    rules.advance_all(optimiser, group.clocks, seeds, steps)
    # Seeds that are not due keep all-zero coefficients, which change nothing.
    step = rules.Step(*group.tensor(steps).T.unsqueeze(-1))
    step = step._replace(epsilon=torch.where(step.epsilon > 0, step.epsilon, 1))
    norms = torch.linalg.vector_norm(gradients, dim=1, keepdim=True)
    gradients = gradients * (optimiser.max_norm / (norms + rules.CLIP_EPSILON)).clamp(max=1)
    mean, square = rules.moments(gradients, network.moments[:, 0], network.moments[:, 1], step)
    network.moments[:, 0], network.moments[:, 1] = mean, square
    if optimiser.kind == rules.ADAM:
        network.parameters -= rules.adam_change(mean, square, step)
    else:
        network.parameters -= rules.rmsprop_change(gradients, mean, square, step)
