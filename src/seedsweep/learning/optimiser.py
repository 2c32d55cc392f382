"""Gradient descent on a loss: the backward pass, clipping, and Adam or RMSProp."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from seedsweep.config.algos import NeuralConfig
from seedsweep.learning.log import Mean
from seedsweep.learning.setup import Setup
from seedsweep.tracing.formulas import BETA_1, BETA_2
from seedsweep.tracing.operators import adam_step, rmsprop_step, sum_of_squares
from seedsweep.tracing.tracer import Tracer

CLIP_EPSILON = 1e-6  # as in torch's clip_grad_norm_


class Optimiser:
    """`minimise(loss, batch)` takes one step on the mean of `loss(batch)`, as one trace."""

    def __init__(self, setup: Setup, parameters: Iterable[Tensor], lr: float | None = None) -> None:
        config = setup.config.algo
        assert isinstance(config, NeuralConfig)
        # Taken at the rollout's start, or else the last update would often have a rate of 0.
        self.config, self._progress = config, setup.progress_before_rollout
        self._lr = torch.tensor(float(config.lr if lr is None else lr))
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.first_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.second_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.bias_corrections = torch.zeros(2, device=setup.device)  # Adam's 1 - β^t
        self.mean_loss = Mean(torch.zeros(2, 2, device=setup.device))
        betas = (BETA_1, BETA_2) if config.optimiser == "adam" else (config.rmsprop_decay,) * 2
        self._rates = torch.tensor([1 - beta for beta in betas], device=setup.device)
        self.minimise = setup.trace(self._minimise, "the loss")
        # Our own step needs no watching, and can be traced even where the loss cannot.
        is_ours = type(self).step is Optimiser.step
        can_trace = is_ours and config.backend == "auto" and setup.device == "cpu"
        self._step = Tracer(watched=False)(self.step, "step") if can_trace else self.step

    @property
    def lr(self) -> float:
        """Before its schedule. It is kept in a tensor, so that a trace follows changes to it."""
        return self._lr.item()

    @lr.setter
    def lr(self, value: float) -> None:
        self._lr.fill_(value)

    def _minimise(self, loss: Callable[..., Tensor], *arguments: Any, **named: Any) -> None:
        if not callable(loss):
            raise TypeError("minimise takes the function, not its result: minimise(loss, batch)")
        losses = loss(*arguments, **named)
        if sum(size > 1 for size in losses.shape) > 1:
            raise ValueError(f"A loss is one number per row, not {list(losses.shape)}.")
        mean = losses.mean()
        gradients = torch.autograd.grad(mean, self.parameters, materialize_grads=True)
        self._step(mean.detach(), *gradients)

    @torch.no_grad()
    def step(self, loss: Tensor, *gradients: Tensor) -> None:
        """Move the weights in place. m and v are running means of g and g², once g is clipped.

        Adam:     weight -= lr * m / (√v + ε), with m and v corrected for their start at zero.
        RMSProp:  weight -= lr * g / √(v + ε), with v - m² in place of v if it is centred.
        """
        config, one = self.config, torch.ones_like(loss)
        self.mean_loss.add(loss)
        scale, lr = one, self._lr * (1 + (config.final_lr_scale - 1) * self._progress)
        if config.max_grad_norm:
            norm = torch.stack([sum_of_squares(gradient) for gradient in gradients]).sum().sqrt()
            scale = (config.max_grad_norm / (norm + CLIP_EPSILON)).clamp(max=1)
        if config.optimiser == "adam":
            self.bias_corrections.lerp_(one, self._rates)
            root = self.bias_corrections[1].sqrt()
            step = adam_step
            settings = [lr * root / self.bias_corrections[0], config.optimiser_epsilon * root]
        else:
            mean_rate = self._rates[0] if config.optimiser == "centred_rmsprop" else 0 * one
            step = rmsprop_step
            settings = [lr * one, config.optimiser_epsilon * one, mean_rate, self._rates[1]]
        moments = self.first_moments, self.second_moments
        for state in zip(self.parameters, *moments, gradients, strict=True):
            step(*state, scale, *settings)
