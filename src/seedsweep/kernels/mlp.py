"""Forward and backward passes of one MLP per seed, in blocks of rows that fit the cache.

A network is one or more towers on the same input, with their outputs side by side.
"""

from typing import NamedTuple

import numpy as np

from seedsweep.core.experience import copy_row
from seedsweep.core.records import Array, Record
from seedsweep.jit import compiled, inline, kernel, routine
from seedsweep.kernels.dense import activate, activation_gradient, matrix, multiply, transpose
from seedsweep.kernels.optimiser import Optimiser, descend

BLOCK = 64  # rows

LAYER = np.dtype(
    [
        ("inputs", "i8"),
        ("outputs", "i8"),
        ("input_stride", "i8"),  # the two widths, padded
        ("stride", "i8"),
        ("weights", "i8"),  # offsets into a seed's parameters
        ("bias", "i8"),
        ("source", "i8"),  # offsets into a block's activations; the input is at 0
        ("target", "i8"),
        ("source_pitch", "i8"),  # from one row of activations to the next
        ("target_pitch", "i8"),
        ("activation", "i8"),
        ("column", "i8"),  # where a tower's last layer goes in the outputs; -1 for hidden ones
    ]
)
FEATURE = np.dtype([("categories", "i8"), ("centre", "f4"), ("scale", "f4")])


@compiled
class Mlp(NamedTuple):
    parameters: Array  # [seeds, parameters]
    layers: Array
    features: Array
    scratch: Array  # one block's activations

    def score(self, seed: int, lanes: Array, observations: Array, scores: Array) -> None:
        """Act with the first tower."""
        _forward(self, seed, observations, lanes["moving"], scores, self.scratch, True)

    def learn(self, seed: int, clock: Record, lane: Record, step: object) -> None:
        """Networks learn between rounds of play, not within them."""


class Tape(NamedTuple):
    """What a training pass keeps, and the room that its backward pass needs."""

    activations: Array  # [seeds, blocks * block size]
    moments: Array  # [seeds, 2, parameters]
    losses: Array  # [seeds, 2]: the sum of the updates' losses, and their number
    gradient: Array  # [parameters]
    transposed: Array  # the largest layer's weights
    zeros: Array  # as many as the widest layer has units, then a one


@inline
def _encode(features: Array, observation: Array, block: Array, at: int) -> None:
    for index in range(len(features)):
        feature = features[index]
        if feature.categories:
            for category in range(feature.categories):
                block[np.uint64(at + category)] = 0
            block[np.uint64(at + int(observation[index]))] = 1
            at += feature.categories
        else:
            block[np.uint64(at)] = (observation[index] - feature.centre) * feature.scale
            at += 1


@inline
def _next_block(valid: Array, first: int) -> tuple[int, int]:
    """Where the next BLOCK valid rows end, and how many there are."""
    end, rows = first, 0
    while end < len(valid) and rows < BLOCK:
        rows += valid[end]
        end += 1
    return end, rows


@routine()
def _forward(
    mlp: Mlp,
    seed: int,
    observations: Array,
    valid: Array,
    outputs: Array,
    tape: Array,
    acting: bool,
) -> None:
    """Run one seed's valid rows. A tape of one block is reused; a longer one keeps them all."""
    parameters, size, stride = mlp.parameters[seed], len(mlp.scratch), mlp.layers[0].source_pitch
    first, offset = 0, 0
    while first < len(valid):
        end, rows = _next_block(valid, first)
        block, at = tape[offset:], 0
        for row in range(first, end):
            if valid[row]:
                _encode(mlp.features, observations[row], block, at)
                at += stride
        for index in range(len(mlp.layers)):
            layer = mlp.layers[index]
            multiply(
                matrix(block, layer.source, layer.source_pitch, 1),
                matrix(parameters, layer.weights, layer.stride, 1),
                matrix(parameters, layer.bias, 0, 1),
                matrix(block, layer.target, layer.target_pitch, 1),
                (rows, layer.inputs, layer.stride),
            )
            if layer.column < 0:
                activate(
                    block[layer.target : layer.target + rows * layer.target_pitch], layer.activation
                )
                continue
            at = layer.target
            for row in range(first, end):
                if valid[row]:
                    count = min(layer.outputs, outputs.shape[1] - layer.column)
                    copy_row(block, at, outputs[row], layer.column, count)
                    at += layer.target_pitch
            if acting:
                break
        first, offset = end, offset + size if offset + size < len(tape) else 0


@kernel
def forward(mlp: Mlp, observations: Array, valid: Array, outputs: Array, tapes: Array) -> None:
    """With a single tape, every seed uses it as scratch."""
    for seed in range(len(valid)):
        tape = tapes[min(seed, len(tapes) - 1)]
        _forward(mlp, seed, observations[seed], valid[seed], outputs[seed], tape, False)


@routine()
def _backward_layer(
    layer: Record, parameters: Array, block: Array, deltas: Array, tape: Tape, rows: int, add: bool
) -> None:
    """Turn the gradient at a layer's output into those of its parameters and its input."""
    delta, zero = matrix(deltas, layer.target, layer.target_pitch, 1), matrix(tape.zeros, 0, 0, 1)
    weights = matrix(tape.gradient, layer.weights, layer.stride, 1)
    bias = matrix(tape.gradient, layer.bias, 0, 1)
    inputs = matrix(block, layer.source, 1, layer.source_pitch)
    multiply(inputs, delta, weights if add else zero, weights, (layer.inputs, rows, layer.stride))
    ones = matrix(tape.zeros, len(tape.zeros) - 1, 0, 0)
    multiply(ones, delta, bias if add else zero, bias, (1, rows, layer.stride))
    if layer.source == 0:
        return
    width, pitch = layer.input_stride, layer.source_pitch
    flipped = matrix(tape.transposed, 0, pitch, 1)
    transpose(matrix(parameters, layer.weights, layer.stride, 1), flipped, width, layer.stride)
    below = matrix(deltas, layer.source, pitch, 1)
    multiply(delta, flipped, zero, below, (rows, layer.outputs, width))
    span = slice(layer.source, layer.source + rows * pitch)
    activation_gradient(deltas[span], block[span], layer.activation)


@kernel
def backward_and_step(
    mlp: Mlp,
    tape: Tape,
    optimiser: Optimiser,
    clocks: Array,
    valid: Array,
    losses: Array,
    output_gradients: Array,
) -> None:
    """Descend on each seed's mean loss over its valid rows. Seeds with none are left alone."""
    deltas = mlp.scratch
    for seed in range(len(valid)):
        count, total = 0, 0.0
        for row in range(valid.shape[1]):
            if valid[seed, row]:
                count, total = count + 1, total + losses[seed, row]
        if count == 0:
            continue
        tape.losses[seed, 0] += total / count
        tape.losses[seed, 1] += 1
        parameters, share = mlp.parameters[seed], np.float32(1 / count)
        first, offset = 0, 0
        while count > 0:
            end, rows = _next_block(valid[seed], first)
            block = tape.activations[seed, offset:]
            for index in range(len(mlp.layers) - 1, -1, -1):
                layer = mlp.layers[index]
                if layer.column >= 0:
                    wanted = valid[seed, first:end]
                    _place(layer, output_gradients[seed, first:end], wanted, share, deltas)
                _backward_layer(layer, parameters, block, deltas, tape, rows, first > 0)
            first, offset, count = end, offset + len(deltas), count - rows
        progress = clocks[seed].progress
        descend(optimiser, seed, progress, parameters, tape.gradient, tape.moments[seed])


@inline
def _place(layer: Record, gradients: Array, valid: Array, share: np.float32, deltas: Array) -> None:
    """Lay a tower's output gradients out as its last layer's padded rows."""
    padded = deltas[layer.target : layer.target + BLOCK * layer.target_pitch]
    for index in range(len(padded)):
        padded[index] = 0
    at = 0
    for row in range(len(valid)):
        if valid[row]:
            for output in range(layer.outputs):
                padded[np.uint64(at + output)] = gradients[row, layer.column + output] * share
            at += layer.target_pitch
