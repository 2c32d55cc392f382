"""Orthogonal first weights (Saxe et al. 2014). LAPACK's would differ between processors."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seedsweep.core.records import Array
from seedsweep.core.streams import new_stream, normal
from seedsweep.jit import kernel
from seedsweep.networks.recurrent import Recurrent

HIDDEN_GAIN, POLICY_GAIN, VALUE_GAIN = math.sqrt(2), 0.01, 1.0


@torch.no_grad()
def orthogonalise(network: Any) -> None:
    """For an actor and its critic. The small last layer makes the first policy nearly uniform."""
    layers: list[Any] = [m for m in network.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
    gru = [network.from_inputs, network.from_memory] if isinstance(network, Recurrent) else []
    for layer in layers:
        _fill(layer.weight, 1.0 if layer in gru else HIDDEN_GAIN)
        layer.bias.zero_()
    last = layers[-1].weight  # whose last row gives the value
    _fill(network.actor[-1].weight if hasattr(network, "actor") else last[:-1], POLICY_GAIN)
    _fill(last[-1:], VALUE_GAIN)


def _fill(weight: Tensor, gain: float) -> None:
    shape = len(weight), weight[0].numel()
    stream = new_stream(int(torch.randint(2**62, ())))
    columns = np.zeros((max(shape), min(shape)))
    _gram_schmidt(columns, np.zeros(min(shape)), stream)
    matrix = columns if columns.shape == shape else columns.T
    weight.copy_(torch.from_numpy(gain * matrix).reshape(weight.shape))


@kernel
def _gram_schmidt(columns: Array, overlaps: Array, stream: Array) -> None:
    """Draw the columns, and take out of each its part along those before it."""
    height, width = columns.shape
    for row in range(height):
        for column in range(width):
            columns[row, column] = normal(stream[0])
    for first in range(width):
        dots = overlaps[first:]  # of the first column with itself, and with each later one
        dots[:] = 0
        for row in range(height):
            values, lead = columns[row, first:], columns[row, first]
            for at in range(len(dots)):
                dots[at] += lead * values[at]
        for row in range(height):
            values, share = columns[row, first:], columns[row, first] / dots[0]
            for at in range(len(dots)):
                values[at] -= share * dots[at]
            values[0] = share * math.sqrt(dots[0])
