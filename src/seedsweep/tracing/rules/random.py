"""Random functions, from uniform draws on the seed's stream."""

import math
from typing import Any

from torch import Tensor

from seedsweep.tracing.operators import draw


def _uniform(shape: Any) -> Any:
    return draw(list(shape) or [1]).view(shape)


def _normal(shape: Any) -> Any:
    """Box and Muller's transform."""
    return ((1 - _uniform(shape)).log() * -2).sqrt() * (_uniform(shape) * (2 * math.pi)).cos()


def _gaussian(mean: Any, std: Any = 1.0, size: Any = None, **_: Any) -> Any:
    return _normal((mean + std).shape if size is None else size) * std + mean


def _whole(*arguments: Any, **_: Any) -> Any:
    low, high, shape = (0, *arguments)[-3:]
    return (_uniform(shape) * (high - low)).long() + low


def _multinomial(weights: Tensor, count: int, replacement: bool = False) -> Any:
    """The largest of weight / E, where each E is exponential: the Gumbel-max trick."""
    assert count == 1
    return (weights / (1e-30 - (1 - _uniform(weights.shape)).log())).argmax(-1, keepdim=True)


RULES: dict[str, Any] = {
    "rand": lambda shape, **_: _uniform(shape),
    "randn": lambda shape, **_: _normal(shape),
    "randint": _whole,
    "rand_like": lambda x, **_: _uniform(x.shape),
    "randn_like": lambda x, **_: _normal(x.shape),
    "uniform_": lambda x, low=0.0, high=1.0: _uniform(x.shape) * (high - low) + low,
    "normal_": lambda x, mean=0.0, std=1.0: _gaussian(mean, std, x.shape),
    "bernoulli": lambda x, p=None: (_uniform(x.shape) < (x if p is None else p)).to(x.dtype),
    "bernoulli_": lambda x, p=0.5: _uniform(x.shape) < p,
    "normal": _gaussian,
    "multinomial": _multinomial,
}
