"""Linear layers with learned, factorised Gaussian noise (Fortunato et al. 2018)."""

import contextlib
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsweep.errors import UserError


class NoisyLinear(nn.Module):
    """Each pass in training mode draws new noise, which all of its rows share."""

    is_quiet = False  # for all of them

    def __init__(self, plain: nn.Linear, scale: float) -> None:
        super().__init__()
        self.weight, self.bias, std = plain.weight, plain.bias, scale / math.sqrt(plain.in_features)
        self.weight_std = nn.Parameter(torch.full_like(plain.weight, std))
        has_bias = plain.bias is not None
        self.bias_std = nn.Parameter(torch.full_like(plain.bias, std)) if has_bias else None

    def forward(self, inputs: Tensor) -> Tensor:
        if NoisyLinear.is_quiet or not self.training:
            return functional.linear(inputs, self.weight, self.bias)
        noise = torch.randn(sum(self.weight.shape), device=inputs.device)
        after, before = (noise.sign() * noise.abs().sqrt()).split(list(self.weight.shape))
        weight = self.weight.addcmul(self.weight_std, after[:, None] * before)
        bias = None if self.bias_std is None else self.bias.addcmul(self.bias_std, after)
        return functional.linear(inputs, weight, bias)


@contextlib.contextmanager
def quiet(is_quiet: bool = True) -> Iterator[None]:
    """For an evaluation, in which noisy layers use their mean weights."""
    before, NoisyLinear.is_quiet = NoisyLinear.is_quiet, is_quiet
    try:
        yield
    finally:
        NoisyLinear.is_quiet = before


def make_noisy(network: nn.Module, scale: float) -> None:
    """Put a noisy layer in the place of each linear one."""
    names = [name for name, part in network.named_modules() if name and isinstance(part, nn.Linear)]
    if not names:
        raise UserError("algo.noisy needs a network that holds nn.Linear layers.")
    for name in names:
        network.set_submodule(name, NoisyLinear(network.get_submodule(name), scale))  # type: ignore[arg-type]
