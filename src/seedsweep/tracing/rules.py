"""Torch's operations in terms of the few that the machine has.

Where there is no rule here, torch's own decomposition serves. Those take a second to import, so
everything that the built-in agents use has a rule.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, where

from seedsweep.core.elementary import polynomial
from seedsweep.tracing.formulas import STEPS

aten, ours = torch.ops.aten, torch.ops.seedsweep
_LIBRARY = torch.library.Library("seedsweep", "DEF")
_ERF = (0.0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def _define(schema: str, eager: Callable[..., Any]) -> None:
    _LIBRARY.impl(_LIBRARY.define(schema), eager, "CompositeExplicitAutograd")


def _step(formula: Callable[..., Any], *arguments: Tensor) -> None:
    for state, new in zip(arguments, formula(*arguments), strict=False):
        state.copy_(new)


_define("draw(int[] shape) -> Tensor", torch.rand)
_define("squares(Tensor x) -> Tensor", lambda x: torch.linalg.vector_norm(x) ** 2)
for _name, _formula in STEPS.items():
    _inputs = ", ".join(f"Tensor x{at}" for at in range(3, _formula.__code__.co_argcount))
    _schema = f"{_name}(Tensor(a!) weight, Tensor(b!) mean, Tensor(c!) square, {_inputs}) -> ()"
    _define(_schema, functools.partial(_step, _formula))
adam_step, rmsprop_step, sum_of_squares = ours.adam, ours.rmsprop, ours.squares


def find(op: Any) -> Any:
    rule = RULES.get(op.overloadpacket.__name__) or getattr(op, "impl_aten", None)
    if not (rule := rule or torch._decomp.decomposition_table.get(op)):
        raise NotImplementedError(f"it uses {op}, which has no rule")
    return rule


def out_of_place(name: str) -> Any:
    if name not in RULES and not name.endswith("_"):
        raise NotImplementedError(f"it uses {name}, which writes to its arguments")
    return RULES.get(name) or getattr(aten, name[:-1])


def _uniform(shape: Any) -> Any:
    return ours.draw(list(shape) or [1]).view(shape)


def _normal(shape: Any) -> Any:
    """Box and Muller's transform."""
    return ((1 - _uniform(shape)).log() * -2).sqrt() * (_uniform(shape) * (2 * math.pi)).cos()


def _gaussian(mean: Any, std: Any = 1.0, size: Any = None, **_: Any) -> Any:
    return _normal((mean + std).shape if size is None else size) * std + mean


def _whole(*arguments: Any, **_: Any) -> Any:
    low, high, shape = (0, *arguments)[-3:]
    return (_uniform(shape) * (high - low)).long() + low


def _multinomial(weights: Tensor, count: int, replacement: bool = False) -> Any:
    """The first of several exponential clocks to ring."""
    assert count == 1
    return (weights / (1e-30 - (1 - _uniform(weights.shape)).log())).argmax(-1, keepdim=True)


def _positions(x: Tensor, dim: int) -> Tensor:
    return torch.arange(x.shape[dim]).view(-1, *[1] * (x.ndim - 1 - dim % x.ndim))


def _argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The first of the largest, where NaN counts as largest."""
    x, dim = (x.flatten(), 0) if dim is None else (x, dim)
    is_best = where(x == x, x == x.amax(dim, True), True)
    return -where(is_best, -_positions(x, dim), -x.shape[dim]).amax(dim, keepdim)


def _max(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    return x.amax() if dim is None else (x.amax(dim, keepdim), x.argmax(dim, keepdim))


def _min(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    return x.amin() if dim is None else (x.amin(dim, keepdim), x.argmin(dim, keepdim))


def _gather(x: Tensor, dim: int, index: Tensor, **_: Any) -> Tensor:
    columns = [where(at == _positions(x, dim), x, 0).sum(dim, True) for at in index.split(1, dim)]
    return torch.cat(columns, dim) if columns[1:] else columns[0]


def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, add: bool = False) -> Tensor:
    for number, at in enumerate(index.split(1, dim)):
        value = source.narrow(dim, number, 1) if isinstance(source, Tensor) else source
        assert at.numel() * x.shape[dim] == x.numel()
        x = where(at == _positions(x, dim), x + value if add else value, x)
    return x


def _picked(x: Tensor, indices: list[Tensor]) -> Tensor:
    """For x[rows, columns], a mask of [pairs, rows of x] and one of [pairs, columns of x]."""
    assert x.ndim == len(indices) == 2 and all(
        i.ndim == 1 and i.dtype == torch.int64 for i in indices
    )
    rows, columns = (where(i < 0, i + size, i) for i, size in zip(indices, x.shape, strict=True))
    return (rows * x.shape[1] + columns)[:, None] == torch.arange(x.numel())


def _index(x: Tensor, indices: list[Tensor]) -> Tensor:
    """x[:, columns] or x[rows, columns]. The machine itself has x[rows]."""
    if len(indices) == 2 and indices[0] is None and indices[1].ndim == 1:
        return x.transpose(0, 1)[indices[1]].transpose(0, 1)
    return where(_picked(x, indices), x.flatten(), 0).sum(1)


def _index_put(
    x: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool = False, *_: Any
) -> Tensor:
    if len(indices) == 1 and indices[0].dtype == torch.bool and not accumulate:  # x[mask] = value
        assert values.numel() == 1 and indices[0].shape == x.shape
        return where(indices[0], values, x)
    assert accumulate  # as in the backward pass of x[rows] or x[rows, columns]
    if len(indices) == 2 and indices[0] is None:
        return _index_put(x.transpose(0, 1), indices[1:], values.transpose(0, 1), True).transpose(
            0, 1
        )
    if len(indices) == 1:
        rows = where(indices[0] < 0, indices[0] + len(x), indices[0]).flatten()
        return x + (
            (torch.arange(len(x))[:, None] == rows).float() @ values.reshape(len(rows), -1)
        ).view(x.shape)
    return x + where(_picked(x, indices), values[:, None], 0).sum(0).view(x.shape)


def _slice_backward(
    gradient: Tensor, shape: list[int], dim: int, start: int, end: int, step: int
) -> Tensor:
    assert step == 1
    start, end, _ = slice(start, end).indices(shape[dim])
    before, _, after = gradient.new_zeros(shape).split([start, end - start, shape[dim] - end], dim)
    return torch.cat([before, gradient, after], dim)


def _pad(x: Tensor, widths: list[int], value: float = 0) -> Tensor:
    for back, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        dim = x.ndim - 1 - back
        if min(before, after) < 0:  # as in its own backward pass
            x = x.narrow(dim, max(-before, 0), x.shape[dim] + min(before, 0) + min(after, 0))
            before, after = max(before, 0), max(after, 0)
        if before or after:
            zeros = x.new_full([*x.shape[:dim], before + after, *x.shape[dim + 1 :]], value)
            x = torch.cat([zeros.narrow(dim, 0, before), x, zeros.narrow(dim, before, after)], dim)
    return x


def _flip(x: Tensor, dims: list[int]) -> Tensor:
    return functools.reduce(lambda x, dim: torch.cat(x.split(1, dim)[::-1], dim), dims, x)


def _patches(x: Tensor, kernel: Any, stride: list[int], padding: list[int]) -> Tensor:
    """[channels, kernel height, kernel width, height, width, batch]."""
    x = _pad(x, [padding[-1]] * 2 + [padding[0]] * 2)
    return (
        x.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[-1]).permute(1, 4, 5, 2, 3, 0)
    )


def _convolution(
    x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, *rest: Any
) -> Tensor:
    """As one product of the filters with all the patches."""
    dilation, transposed, _, groups = rest
    assert x.ndim == 4 and set(dilation) == {1} and not transposed and groups == 1
    patches, filters = _patches(x, weight.shape[2:], stride, padding), weight.flatten(1)
    columns = patches.reshape(filters.shape[1], -1)
    out = filters @ columns if bias is None else torch.addmm(bias[:, None], filters, columns)
    return out.view(len(weight), *patches.shape[3:]).permute(3, 0, 1, 2)


def _convolution_backward(
    gradient: Tensor, x: Tensor, weight: Tensor, _: Any, stride: Any, padding: Any, *rest: Any
) -> Any:
    *settings, wanted = rest
    columns = _patches(x, weight.shape[2:], stride, padding).reshape(weight[0].numel(), -1)
    rows, below = gradient.permute(1, 2, 3, 0).reshape(len(weight), -1), None
    if wanted[0]:
        assert set(stride) == {1}
        margins = [
            size - 1 - pad
            for size, pad in zip(weight.shape[2:], [*padding, *padding], strict=False)
        ]
        below = _convolution(
            gradient, _flip(weight, [2, 3]).transpose(0, 1), None, stride, margins, *settings
        )
    return below, (rows @ columns.T).view(weight.shape), rows.sum(1)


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


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    x = (
        x
        if low is None
        else x.maximum(low if isinstance(low, Tensor) else torch.scalar_tensor(low))
    )
    return (
        x
        if high is None
        else x.minimum(high if isinstance(high, Tensor) else torch.scalar_tensor(high))
    )


def _log1p(x: Tensor) -> Tensor:
    """The second term puts back what rounding 1 + x loses."""
    return (1 + x).log() - where(x.abs() < 0.5, (1 + x - 1 - x) / (1 + x), 0)


def _expm1(x: Tensor) -> Tensor:
    return where(x.abs() < 1, (x / 2).tanh() * (x.exp() + 1), x.exp() - 1)


def _erf(x: Tensor) -> Any:
    """Abramowitz and Stegun, 7.1.26."""
    return x.sign() * (1 - polynomial(_ERF, 1 / (1 + 0.3275911 * x.abs())) * (-x * x).exp())


def _softmax(x: Tensor, dim: int, _: bool) -> Tensor:
    weights = (x - x.amax(dim, True)).exp()
    return weights / weights.sum(dim, True)


def _log_softmax(x: Tensor, dim: int, _: bool) -> Tensor:
    shifted = x - x.amax(dim, True)
    return shifted - shifted.exp().sum(dim, True).log()


def _logsumexp(x: Tensor, dims: list[int], keepdim: bool = False) -> Tensor:
    shift = where((largest := x.amax(dims, True)).abs() == math.inf, 0, largest)
    return (x - shift).exp().sum(dims, True).log() + shift


def _layer_norm(x: Tensor, shape: list[int], weight: Any, bias: Any, eps: float) -> Any:
    dims = list(range(-len(shape), 0))
    mean = x.mean(dims, True)
    scale = ((x - mean).square().mean(dims, True) + eps).rsqrt()
    y = (x - mean) * scale
    if weight is not None:
        y = y * weight if bias is None else bias.addcmul(y, weight)
    return y, mean, scale


def _layer_norm_backward(
    gradient: Tensor, x: Tensor, shape: list[int], mean: Tensor, scale: Tensor, weight: Any, *_: Any
) -> Any:
    dims, y = list(range(-len(shape), 0)), (x - mean) * scale
    inner = gradient if weight is None else gradient * weight
    below = (inner - inner.mean(dims, True)).addcmul(y, -(inner * y).mean(dims, True)) * scale
    return below, (gradient * y).sum_to_size(shape), gradient.sum_to_size(shape)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return (torch.clone, torch.mean, torch.sum)[reduction](losses)


def _spread(gradient: Tensor, slope: Tensor, reduction: int) -> Tensor:
    return slope * (gradient / slope.numel() if reduction == 1 else gradient)


def _huber(x: Tensor, y: Tensor, reduction: int = 1, delta: float = 1.0) -> Tensor:
    slope = (x - y).clamp(-delta, delta)
    return _reduced(slope * (x - y - slope * 0.5), reduction)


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
    "trunc": lambda x: where(x < 0, -(-x).floor(), x.floor()),
    "ceil": lambda x: -(-x).floor(),
    **dict.fromkeys(["sign", "sgn"], lambda x: (x > 0).float() - (x < 0).float()),
    "gt": lambda a, b: torch.lt(b if isinstance(b, Tensor) else torch.scalar_tensor(b), a),
    "ge": lambda a, b: torch.le(b if isinstance(b, Tensor) else torch.scalar_tensor(b), a),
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
    "sum": lambda x, dims=None, keepdim=False, dtype=None: x.to(dtype).sum(dims, keepdim),
    "amin": lambda x, *args: -(-x).amax(*args),
    "argmin": lambda x, *args: (-x).argmax(*args),
    "argmax": _argmax,
    "max": _max,
    "min": _min,
    "gather": _gather,
    "scatter": _scatter,
    "scatter_add": functools.partial(_scatter, add=True),
    "index": _index,
    **dict.fromkeys(["index_put", "_unsafe_index_put", "_index_put_impl_"], _index_put),
    "index_select": lambda x, dim, index: x.movedim(dim, 0)[index].movedim(0, dim),
    "embedding": lambda weight, index, *_: weight[index],
    "remainder": lambda a, b: a - b * (a / b).floor(),
    "constant_pad_nd": _pad,
    "flip": _flip,
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "slice_backward": _slice_backward,
    "select_backward": lambda g, shape, dim, at: where(
        _positions(g.new_empty(shape), dim) == at % shape[dim], g.unsqueeze(dim), 0
    ),
    "stack": lambda parts, dim=0: torch.cat([part.unsqueeze(dim) for part in parts], dim),
    "mv": lambda a, b: a.mm(b[:, None]),
    "dot": lambda a, b: (a * b).sum(),
    "_softmax": _softmax,
    "_log_softmax": _log_softmax,
    "logsumexp": _logsumexp,
    "_softmax_backward_data": lambda g, y, dim, _: y * (g - (g * y).sum(dim, True)),
    "_log_softmax_backward_data": lambda g, y, dim, _: g - y.exp() * g.sum(dim, True),
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "mse_loss": lambda x, y, reduction=1: _reduced((x - y) * (x - y), reduction),
    "mse_loss_backward": lambda g, x, y, reduction: _spread(g, (x - y) * 2, reduction),
    "huber_loss": _huber,
    "huber_loss_backward": lambda g, x, y, how, delta: _spread(
        g, (x - y).clamp(-delta, delta), how
    ),
    "copy_": lambda _, source, non_blocking=False: source,
    "fill_": lambda x, value: value if isinstance(value, Tensor) else torch.full_like(x, value),
    "zero_": torch.zeros_like,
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
