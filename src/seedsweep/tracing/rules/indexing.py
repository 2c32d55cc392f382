"""Picking, placing and rearranging elements, mostly by comparing positions with an index."""

import functools
from typing import Any

import torch
from torch import Tensor, where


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
    """For x[rows, columns], a mask of [pairs, elements of x]."""
    assert x.ndim == len(indices) == 2
    assert all(i.ndim == 1 and i.dtype == torch.int64 for i in indices)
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
        transposed = _index_put(x.transpose(0, 1), indices[1:], values.transpose(0, 1), True)
        return transposed.transpose(0, 1)
    if len(indices) == 1:
        rows = where(indices[0] < 0, indices[0] + len(x), indices[0]).flatten()
        one_hot = (torch.arange(len(x))[:, None] == rows).float()
        return x + (one_hot @ values.reshape(len(rows), -1)).view(x.shape)
    return x + where(_picked(x, indices), values[:, None], 0).sum(0).view(x.shape)


def _slice_backward(
    gradient: Tensor, shape: list[int], dim: int, start: int, end: int, step: int
) -> Tensor:
    assert step == 1
    start, end, _ = slice(start, end).indices(shape[dim])
    before, _, after = gradient.new_zeros(shape).split([start, end - start, shape[dim] - end], dim)
    return torch.cat([before, gradient, after], dim)


def pad(x: Tensor, widths: list[int], value: float = 0) -> Tensor:
    for back, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        dim = x.ndim - 1 - back
        if min(before, after) < 0:  # as in its own backward pass
            x = x.narrow(dim, max(-before, 0), x.shape[dim] + min(before, 0) + min(after, 0))
            before, after = max(before, 0), max(after, 0)
        if before or after:
            zeros = x.new_full([*x.shape[:dim], before + after, *x.shape[dim + 1 :]], value)
            x = torch.cat([zeros.narrow(dim, 0, before), x, zeros.narrow(dim, before, after)], dim)
    return x


def flip(x: Tensor, dims: list[int]) -> Tensor:
    return functools.reduce(lambda x, dim: torch.cat(x.split(1, dim)[::-1], dim), dims, x)


RULES: dict[str, Any] = {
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
    "constant_pad_nd": pad,
    "flip": flip,
    "slice_backward": _slice_backward,
    "select_backward": lambda g, shape, dim, at: where(
        _positions(g.new_empty(shape), dim) == at % shape[dim], g.unsqueeze(dim), 0
    ),
    "stack": lambda parts, dim=0: torch.cat([part.unsqueeze(dim) for part in parts], dim),
}
