"""What a Q-network predicts of the return: its mean, or its distribution.

An estimate is one number for `Scalar`, and a row of them for the others. So a batch of them is
[rows] or [rows, atoms], with a last dimension more if it covers all the actions.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from seedsweep import losses
from seedsweep.config.algos import DqnConfig


class Head:
    def __init__(self, config: DqnConfig) -> None:
        self._config = config

    def estimates(self, outputs: Tensor) -> Tensor:
        """From a network's outputs, one for each action."""
        if self._config.distribution != "none":
            outputs = outputs.unflatten(1, (-1, self._config.outputs_per_action)).transpose(1, 2)
        if not self._config.dueling:
            return outputs
        advantages, values = outputs.split([outputs.shape[-1] - 1, 1], -1)
        return losses.dueling_q(advantages, values)

    def q_values(self, outputs: Tensor) -> Tensor:
        return self.mean(self.estimates(outputs))

    def mean(self, estimates: Tensor) -> Tensor:
        return estimates

    def error(self, loss: Tensor) -> Tensor:
        """What a priority is made from."""
        return loss


class Scalar(Head):
    def target(self, rewards: Tensor, discounts: Tensor, next_q: Tensor) -> Tensor:
        return losses.td_target(rewards, discounts, next_q)

    def loss(self, estimates: Tensor, targets: Tensor) -> Tensor:
        loss = losses.huber if self._config.loss == "huber" else losses.squared_error
        return loss(estimates, targets)

    def error(self, loss: Tensor) -> Tensor:
        """The |δ| that gives this loss. A user's own loss may be negative."""
        loss = loss.abs()
        if self._config.loss == "huber":
            return torch.where(loss < 0.5, (2 * loss).sqrt(), loss + 0.5)
        return loss.sqrt()


class Categorical(Head):
    """Logits over fixed returns, the atoms (Bellemare et al. 2017)."""

    def __init__(self, config: DqnConfig, device: str, log: Callable[[str, Tensor], None]) -> None:
        super().__init__(config)
        assert config.support
        (self._low, self._high), self._log = config.support, log
        self.atoms = torch.tensor(np.linspace(*config.support, config.atoms)).float().to(device)

    def mean(self, estimates: Tensor) -> Tensor:
        return (estimates.softmax(1) * self.atoms[:, None]).sum(1)

    def target(self, rewards: Tensor, discounts: Tensor, next_logits: Tensor) -> Tensor:
        returns, probs = rewards[:, None] + discounts[:, None] * self.atoms, next_logits.softmax(1)
        clipped = returns.clamp(self._low, self._high)
        is_outside = (returns - clipped).abs() > 1e-4 * (self._high - self._low)  # beyond rounding
        self._log("outside_support", (probs * is_outside).sum(1))
        return losses.projected(clipped, probs, self._low, self._high)

    def loss(self, estimates: Tensor, targets: Tensor) -> Tensor:
        return losses.kl_divergence(targets, estimates.log_softmax(1))


class Quantiles(Head):
    """The returns at evenly spaced quantiles (Dabney et al. 2018)."""

    def mean(self, estimates: Tensor) -> Tensor:
        return estimates.mean(1)

    def target(self, rewards: Tensor, discounts: Tensor, next_quantiles: Tensor) -> Tensor:
        return rewards[:, None] + discounts[:, None] * next_quantiles

    def loss(self, estimates: Tensor, targets: Tensor) -> Tensor:
        return losses.quantile_huber(estimates, targets)


def build(
    config: DqnConfig, device: str, log: Callable[[str, Tensor], None]
) -> Scalar | Categorical | Quantiles:
    if config.distribution == "categorical":
        return Categorical(config, device, log)
    return Quantiles(config) if config.distribution == "quantile" else Scalar(config)
