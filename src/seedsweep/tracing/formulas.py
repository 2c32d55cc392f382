"""The operations that work element by element, under torch's names. True is 1, and false is 0."""

import math
from collections.abc import Callable
from typing import Any

from seedsweep.core import elementary
from seedsweep.tracing.vectors import Vector

BETA_1, BETA_2 = 0.9, 0.999
# tanh(x) = x P(x²) / Q(x²) on |x| <= 8.5: a minimax fit, exact to float32 rounding.
_P = (1.0, 0.134158587, 0.0035370777, 2.12993702e-05, 1.43330044e-08)
_Q = (1.0, 0.46749185, 0.0260344878, 0.000335377098, 8.17188015e-07)


def _clamp(x: Vector, low: float, high: float) -> Vector:
    """NaN passes through, as it does in torch."""
    return (x < low).choose(low, (x > high).choose(high, x))


def _tanh(x: Vector) -> Vector:
    x = _clamp(x, -8.5, 8.5)
    return _clamp(x * elementary.polynomial(_P, x * x) / elementary.polynomial(_Q, x * x), -1, 1)


def _exp(x: Vector) -> Vector:
    """The ends of the range give 0 and infinity."""
    return x.equals(x).choose(elementary.exp(_clamp(x, -88, 89), elementary.EXP_SERIES[:8]), x)


def _log(x: Vector) -> Vector:
    exponent = _clamp((x * math.sqrt(2)).exponent(), -126, 126)
    finite = elementary.log(x * 2.0 ** (0 - exponent), exponent)
    return (x > 0).choose((x < math.inf).choose(finite, x), x.equals(0).choose(-math.inf, math.nan))


# The optimisers' steps take tensors too. Each returns new values for its first three arguments.
def adam(weight: Any, mean: Any, square: Any, gradient: Any, scale: Any, lr: Any, eps: Any) -> Any:
    gradient = gradient * scale
    mean = mean + (1 - BETA_1) * (gradient - mean)
    square = square + (1 - BETA_2) * (gradient * gradient - square)
    return weight - lr * mean / (square.sqrt() + eps), mean, square


def rmsprop(
    weight: Any, mean: Any, square: Any, gradient: Any, scale: Any, lr: Any, eps: Any,
    mean_rate: Any, square_rate: Any,
) -> Any:  # fmt: skip
    """Centred, unless `mean_rate` is 0. Epsilon is inside the root, as in the DQN paper."""
    gradient = gradient * scale
    mean = mean + mean_rate * (gradient - mean)
    square = square + square_rate * (gradient * gradient - square)
    return weight - lr * gradient / (abs(square - mean * mean) + eps).sqrt(), mean, square


STEPS: dict[str, Callable[..., Any]] = {"adam": adam, "rmsprop": rmsprop}
FORMULAS: dict[str, Callable[..., Any]] = {
    "copy": lambda x: x,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "addcmul": lambda a, b, c: a + b * c,
    "lt": lambda a, b: (a < b).choose(1, 0),
    "le": lambda a, b: (a <= b).choose(1, 0),
    "eq": lambda a, b: a.equals(b).choose(1, 0),
    "maximum": lambda a, b: a.equals(a).choose((a > b).choose(a, b), a),
    "minimum": lambda a, b: a.equals(a).choose((a < b).choose(a, b), a),
    "where": lambda condition, a, b: condition.equals(0).choose(b, a),
    "abs": lambda x: abs(x),
    "floor": lambda x: math.floor(x),
    "sqrt": lambda x: x.sqrt(),
    "exp": _exp,
    "log": _log,
    "sin": lambda x: elementary.sin(x),
    "cos": elementary.cos,
    "relu": lambda x: (x < 0).choose(0, x),
    "threshold_backward": lambda gradient, x, limit: (x <= limit).choose(0, gradient),
    "tanh": _tanh,
    "tanh_backward": lambda gradient, y: gradient * (1 - y * y),
    # Parts of LayerNorm, each in one pass over memory.
    "squared_gap": lambda x, mean: (x - mean) * (x - mean),
    "scaled_gap": lambda x, mean, scale: (x - mean) * scale,
    "norm_backward": lambda g, w, y, mean, slope, scale: (g * w - mean - y * slope) * scale,
}
