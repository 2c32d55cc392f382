"""Layers and losses, with their backward passes."""

import math
from typing import Any

import torch
from torch import Tensor, where

from seedsweep.tracing import operators
from seedsweep.tracing.rules.indexing import flip, pad


def _patches(x: Tensor, kernel: Any, stride: list[int], padding: list[int]) -> Tensor:
    """[channels, kernel height, kernel width, height, width, batch]."""
    x = pad(x, [padding[-1]] * 2 + [padding[0]] * 2)
    windows = x.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[-1])
    return windows.permute(1, 4, 5, 2, 3, 0)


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
    rows, grad_input = gradient.permute(1, 2, 3, 0).reshape(len(weight), -1), None
    if wanted[0]:
        assert set(stride) == {1}
        margins = [weight.shape[2] - 1 - padding[0], weight.shape[3] - 1 - padding[-1]]
        flipped = flip(weight, [2, 3]).transpose(0, 1)
        grad_input = _convolution(gradient, flipped, None, stride, margins, *settings)
    return grad_input, (rows @ columns.T).view(weight.shape), rows.sum(1)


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
    scale = (operators.squared_gap(x, mean).mean(dims, True) + eps).rsqrt()
    y = operators.scaled_gap(x, mean, scale)
    if weight is not None:
        y = y * weight if bias is None else bias.addcmul(y, weight)
    return y, mean, scale


def _layer_norm_backward(
    gradient: Tensor, x: Tensor, shape: list[int], mean: Tensor, scale: Tensor, weight: Any, *_: Any
) -> Any:
    dims, y = list(range(-len(shape), 0)), operators.scaled_gap(x, mean, scale)
    weight = x.new_ones(shape) if weight is None else weight

    def weighted_mean(z: Tensor) -> Tensor:
        if z.ndim == 2 and len(shape) == 1:  # a product spares a pass
            return z.mm(weight[:, None]) / shape[0]
        return (z * weight).mean(dims, True)  # type: ignore[no-any-return]

    means = weighted_mean(gradient), weighted_mean(gradient * y)
    grad_input = operators.norm_backward(gradient, weight, y, *means, scale)
    return grad_input, (gradient * y).sum_to_size(shape), gradient.sum_to_size(shape)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return (torch.clone, torch.mean, torch.sum)[reduction](losses)


def _spread(gradient: Tensor, slope: Tensor, reduction: int) -> Tensor:
    return slope * (gradient / slope.numel() if reduction == 1 else gradient)


def _huber(x: Tensor, y: Tensor, reduction: int = 1, delta: float = 1.0) -> Tensor:
    slope = (x - y).clamp(-delta, delta)
    return _reduced(slope * (x - y - slope * 0.5), reduction)


RULES: dict[str, Any] = {
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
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
    "huber_loss_backward": lambda g, x, y, how, d: _spread(g, (x - y).clamp(-d, d), how),
}
