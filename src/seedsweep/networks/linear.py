"""A wide linear layer for small batches, where BLAS spends most of its time repacking weights."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsweep.kernels.dense import ALIGN, add_product


def _product(a: Tensor, b: Tensor, start: Tensor) -> Tensor:
    """start + a @ b, for a row vector `start`. Only `a` may be a transposed view."""
    out = torch.empty((len(a), b.shape[1]))
    flat = a.as_strided((a.numel(),), (1,))
    left, right, first = (tensor.detach().numpy() for tensor in (flat, b.flatten(), start))
    add_product(left, right, first, out.view(-1).numpy(), *a.stride())
    return out


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, delta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, weight = context.saved_tensors
        columns = functional.pad(delta.T, (0, -len(delta) % ALIGN))
        below = _product(weight, columns, torch.zeros(columns.shape[1]))[:, : len(delta)]
        gradient = _product(inputs.T, delta, torch.zeros(delta.shape[1]))
        return below.T.contiguous(), gradient, delta.sum(0)


class Linear(nn.Module):
    """`nn.Linear`, with the weight stored as [inputs, outputs]."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        initial = nn.Linear(inputs, outputs)
        self.weight, self.bias = nn.Parameter(initial.weight.detach().T.contiguous()), initial.bias

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.is_cpu or len(self.bias) % ALIGN:
            return torch.addmm(self.bias, inputs, self.weight)
        return _Affine.apply(inputs.float().contiguous(), self.weight, self.bias)  # type: ignore[no-any-return]
