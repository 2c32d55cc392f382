"""Where an MLP's layers lie in a seed's flat parameters, and how they start."""

import math
from itertools import pairwise

import numpy as np

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import Purpose, key
from seedsweep.core.task import Task
from seedsweep.kernels.dense import ALIGN, RELU, TANH
from seedsweep.kernels.mlp import BLOCK, FEATURE, LAYER
from seedsweep.networks.base import Heads


def padded(count: int, multiple: int = ALIGN) -> int:
    return -(-count // multiple) * multiple


def _pitch(width: int) -> int:
    """Rows that lie a large power of two apart would all fall in the same few cache sets."""
    return padded(width) + ALIGN * (padded(width) % 128 == 0)


class Layout:
    """A critic has a tower of its own. A dueling value shares the hidden layers."""

    def __init__(self, config: NeuralConfig, task: Task, heads: Heads) -> None:
        towers = [heads.actions, 1] if heads.value == "critic" else [heads.outputs]
        activation = RELU if config.activation == "relu" else TANH
        self.size, self.block_size = 0, BLOCK * _pitch(task.inputs)
        layers = []
        for tower, outputs in enumerate(towers):
            source = 0
            for depth, shape in enumerate(pairwise([task.inputs, *config.hidden, outputs])):
                input_stride, stride = map(padded, shape)
                # Layers that pass a gradient down are transposed in whole blocks.
                bias = self.size + (input_stride if depth else shape[0]) * stride
                column = sum(towers[:tower]) if depth == len(config.hidden) else -1
                offsets = (self.size, bias, source, self.block_size, *map(_pitch, shape))
                layers.append((*shape, input_stride, stride, *offsets, activation, column))
                self.size, source = bias + stride, self.block_size
                self.block_size += BLOCK * _pitch(shape[1])
        self.layers = np.array(layers, LAYER)
        self.size = padded(self.size, 64)

    def initial_parameters(self, seed: int) -> Array:
        """Torch's default for a linear layer: uniform within 1/√inputs."""
        generator = np.random.default_rng(key(seed, Purpose.WEIGHTS))
        parameters = np.zeros(self.size, np.float32)
        for layer in self.layers:
            bound = 1 / math.sqrt(layer["inputs"])
            for part in weights_and_bias(parameters, layer):
                part[...] = generator.uniform(-bound, bound, part.shape)
        return parameters


def weights_and_bias(parameters: Record, layer: Record) -> tuple[Record, Record]:
    """Views [..., inputs, outputs] and [..., 1, outputs] of an array or a tensor."""
    names = ("inputs", "outputs", "stride", "weights", "bias")
    inputs, outputs, stride, start, bias = (int(layer[name]) for name in names)
    flat = parameters[..., start : start + inputs * stride]
    weights = flat.reshape(*parameters.shape[:-1], inputs, stride)[..., :outputs]
    return weights, parameters[..., None, bias : bias + outputs]


def encoding(config: NeuralConfig, task: Task) -> Array:
    """How each stored feature becomes inputs: one-hot, or shifted and scaled."""
    rows = []
    for low, high, categories, _ in task.features:
        scaled = config.scale_inputs and math.isfinite(high - low) and high > low
        centre, scale = ((low + high) / 2, 2 / (high - low)) if scaled else (0, 1)
        rows.append((categories, centre, scale))
    return np.array(rows, FEATURE)
