"""A wide linear layer for small batches, where BLAS spends most of its time repacking weights."""

from typing import Any

import torch
from torch import Tensor

from seedsweep.networks.mlp import Linear
from seedsweep.tracing.linker import matmul

BATCHES = range(8, 129)  # the sizes at which the traces' product is the quicker


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return matmul(inputs, weight.T, bias).contiguous()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, weight = context.saved_tensors
        return matmul(gradient, weight).contiguous(), matmul(gradient.T, inputs), gradient.sum(0)


class WideLinear(Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_cpu and inputs.dtype == torch.float32 and len(inputs) in BATCHES:
            return _Affine.apply(inputs, self.weight, self.bias)  # type: ignore[no-any-return]
        return super().forward(inputs)
