"""Arithmetic, logic and reductions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, where

from seedsweep.core.elementary import polynomial

_ERF = (0.0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def _mean(x: Tensor, dims: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    total = x.sum(dims, keepdim)
    return total / (x.numel() // total.numel())


def _var(x: Tensor, dims: Any = None, *, correction: Any = None, keepdim: bool = False) -> Tensor:
    total = (x - x.mean(dims, True)).square().sum(dims, keepdim)
    return total / (x.numel() // total.numel() - (1 if correction is None else correction))


def _pow(x: Any, power: Any) -> Any:
    if not isinstance(x, Tensor):
        return (power * math.log(x)).exp()
    if float(power).is_integer():
        whole = functools.reduce(torch.mul, [x] * int(abs(power)) or [torch.ones_like(x)])
        return whole if power >= 0 else 1 / whole
    return x.sqrt() if power == 0.5 else (x.log() * power).exp()


def _tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else torch.scalar_tensor(value)


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    x = x if low is None else x.maximum(_tensor(low))
    return x if high is None else x.minimum(_tensor(high))


def _log1p(x: Tensor) -> Tensor:
    """The second term puts back what rounding 1 + x loses."""
    return (1 + x).log() - where(x.abs() < 0.5, (1 + x - 1 - x) / (1 + x), 0)


def _expm1(x: Tensor) -> Tensor:
    return where(x.abs() < 1, (x / 2).tanh() * (x.exp() + 1), x.exp() - 1)


def _erf(x: Tensor) -> Any:
    """Abramowitz and Stegun, 7.1.26."""
    return x.sign() * (1 - polynomial(_ERF, 1 / (1 + 0.3275911 * x.abs())) * (-x * x).exp())


def _logical(rule: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def checked(*flags: Tensor) -> Tensor:
        assert all(flag.dtype == torch.bool for flag in flags)
        return rule(*flags)

    return checked


RULES: dict[str, Any] = {
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: torch.full_like(a, b, dtype=torch.float32) - a * alpha,
    "addcmul": lambda a, b, c, value: a.addcmul(b, c * value),
    "lerp": lambda a, b, weight: a + weight * (b - a),
    "neg": lambda x: x * -1,
    "reciprocal": lambda x: torch.ones_like(x) / x,
    "rsqrt": lambda x: torch.ones_like(x) / x.sqrt(),
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "sigmoid_backward": lambda gradient, y: gradient * (y - y * y),
    "trunc": lambda x: where(x < 0, -(-x).floor(), x.floor()),
    "ceil": lambda x: -(-x).floor(),
    **dict.fromkeys(["sign", "sgn"], lambda x: (x > 0).float() - (x < 0).float()),
    "gt": lambda a, b: torch.lt(_tensor(b), a),
    "ge": lambda a, b: torch.le(_tensor(b), a),
    "ne": lambda a, b: ~(a == b),
    "isnan": lambda x: x != x,
    "logical_not": lambda x: x == 0,
    "logical_and": lambda a, b: a.bool() * b.bool(),
    "logical_or": lambda a, b: a.bool().maximum(b.bool()),
    "bitwise_not": _logical(torch.logical_not),
    "bitwise_and": _logical(torch.logical_and),
    "bitwise_or": _logical(torch.logical_or),
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    **dict.fromkeys(["clamp", "clamp_min"], _clamp),
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "pow": _pow,
    "log1p": _log1p,
    "expm1": _expm1,
    "erf": _erf,
    "mean": _mean,
    "var": _var,
    "std": lambda *args, **kwargs: _var(*args, **kwargs).sqrt(),
    "sum": lambda x, dims=None, keepdim=False, dtype=None: x.to(dtype).sum(dims, keepdim).to(dtype),
    "amin": lambda x, *args: -(-x).amax(*args),
    "remainder": lambda a, b: a - b * (a / b).floor(),
    "mv": lambda a, b: a.mm(b[:, None]),
    "dot": lambda a, b: (a * b).sum(),
    "copy_": lambda _, source, non_blocking=False: source,
    "fill_": lambda x, value: value if isinstance(value, Tensor) else torch.full_like(x, value),
    "zero_": torch.zeros_like,
}
