"""Gradient clipping, Adam and RMSProp, on one flat vector per seed.

The update rules take scalars here and whole tensors in the torch back end.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from seedsweep.core.exploration import scheduled_lr
from seedsweep.core.records import Array
from seedsweep.jit import compiled, inline, kernel, routine
from seedsweep.kernels.simd import sqrt

ADAM, RMSPROP, CENTRED_RMSPROP = range(3)
KINDS = {"adam": ADAM, "rmsprop": RMSPROP, "centred_rmsprop": CENTRED_RMSPROP}
BETA_1, BETA_2 = 0.9, 0.999
CLIP_EPSILON = 1e-6  # as in torch's clip_grad_norm_


class Step(NamedTuple):
    """The float32 coefficients of one step."""

    size: Any
    mean_rate: Any
    square_rate: Any
    epsilon: Any
    centring: Any


@inline
def moments(gradient: Any, mean: Any, square: Any, step: Step) -> tuple[Any, Any]:
    mean = mean + step.mean_rate * (gradient - mean)
    return mean, square + step.square_rate * (gradient * gradient - square)


@inline
def adam_change(mean: Any, square: Any, step: Step) -> Any:
    return step.size * mean / (sqrt(square) + step.epsilon)


@inline
def rmsprop_change(gradient: Any, mean: Any, square: Any, step: Step) -> Any:
    """Epsilon is inside the root, as in the DQN and A3C papers. Torch puts it outside."""
    return step.size * gradient / sqrt(abs(square - step.centring * mean * mean) + step.epsilon)


@compiled
class Optimiser(NamedTuple):
    kind: int
    lr: float
    final_lr_scale: float
    epsilon: float
    decay: float
    max_norm: float
    counts: Array  # [seeds]: steps taken. Seeds update at different moments.

    def advance(self, seed: int, progress: float) -> Step:
        self.counts[seed] += 1
        size = scheduled_lr(self.lr, self.final_lr_scale, progress)
        mean_rate, square_rate, epsilon = 1 - self.decay, 1 - self.decay, self.epsilon
        if self.kind == ADAM:
            mean_rate, square_rate = 1 - BETA_1, 1 - BETA_2
            correction = math.sqrt(1 - BETA_2 ** float(self.counts[seed]))
            size *= correction / (1 - BETA_1 ** float(self.counts[seed]))
            epsilon *= correction
        single = np.float32
        centring = single(1.0 if self.kind == CENTRED_RMSPROP else 0.0)
        return Step(single(size), single(mean_rate), single(square_rate), single(epsilon), centring)


@routine("reassoc", "contract")
def _norm(values: Array) -> float:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index] * values[index]
    return math.sqrt(total)


@routine("contract")
def descend(
    optimiser: Optimiser, seed: int, progress: float, weights: Array, gradient: Array, state: Array
) -> None:
    """Clip one seed's gradient and take its step. `state` is its [mean, square] moments."""
    step, scale = optimiser.advance(seed, progress), np.float32(1)
    if optimiser.max_norm < math.inf:
        scale = np.float32(min(1.0, optimiser.max_norm / (_norm(gradient) + CLIP_EPSILON)))
    means, squares = state[0], state[1]
    if optimiser.kind == ADAM:
        for at in range(len(weights)):
            mean, square = moments(gradient[at] * scale, means[at], squares[at], step)
            means[at], squares[at] = mean, square
            weights[at] -= adam_change(mean, square, step)
    else:
        for at in range(len(weights)):
            clipped = gradient[at] * scale
            mean, square = moments(clipped, means[at], squares[at], step)
            means[at], squares[at] = mean, square
            weights[at] -= rmsprop_change(clipped, mean, square, step)


@kernel
def descend_one(
    optimiser: Optimiser, seed: int, progress: float, weights: Array, gradient: Array, state: Array
) -> None:
    descend(optimiser, seed, progress, weights, gradient, state)


@kernel
def advance_all(optimiser: Optimiser, clocks: Array, seeds: Array, steps: Array) -> None:
    """Write the given seeds' coefficients, for a step that torch takes on another device."""
    for seed in seeds:
        for index, value in enumerate(optimiser.advance(seed, clocks[seed].progress)):
            steps[seed, index] = value
