"""The interface that every back end serves."""

import math
from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.kernels import optimiser as rules


class Heads(NamedTuple):
    """The outputs: a score per action, then perhaps a state value."""

    actions: int
    value: Literal["dueling", "critic"] | None = None

    @property
    def outputs(self) -> int:
        return self.actions + (self.value is not None)


class Network(ABC):
    """Observations are [seeds, rows, width]; `valid` [seeds, rows] says which rows count."""

    def __init__(self, config: NeuralConfig, group: Group, heads: Heads, size: int) -> None:
        self.group, self.heads = group, heads
        self.parameters = torch.zeros((len(group), size), device=group.device)
        self.moments = torch.zeros((len(group), 2, size), device=group.device)
        self.losses = torch.zeros((len(group), 2), dtype=torch.float64, device=group.device)
        self.optimiser = rules.Optimiser(
            rules.KINDS[config.optimiser],
            config.lr,
            config.final_lr_scale,
            config.optimiser_epsilon,
            config.rmsprop_decay,
            config.max_grad_norm or math.inf,
            np.zeros(len(group), np.int64),
        )

    @abstractmethod
    def predict(self, observations: Array, valid: Array) -> Tensor:
        """Outputs [seeds, rows, outputs], with no gradient."""

    @abstractmethod
    def __call__(self, observations: Array, valid: Array) -> Tensor:
        """Outputs to build a loss from. Call it once before each `minimise`."""

    @abstractmethod
    def minimise(self, losses: Tensor, valid: Array) -> None:
        """Take one step for each seed that has valid rows, on their mean loss."""

    def weights(self) -> dict[str, Tensor]:
        """What a saved policy needs."""
        return {"parameters": self.parameters}

    def state(self) -> dict[str, Tensor | Array]:
        training = {"moments": self.moments, "losses": self.losses}
        return {**self.weights(), **training, "counts": self.optimiser.counts}

    def follow(self, leader: "Network", shares: Array) -> None:
        """Move each seed's weights its share of the way to the leader's. 0 and 1 are exact."""
        for own, theirs in zip(self.weights().values(), leader.weights().values(), strict=True):
            share = self.group.tensor(shares.astype(np.float32)).view(-1, *[1] * (own.ndim - 1))
            if (shares == 1).all():
                own.copy_(theirs)
            elif own.is_floating_point():
                own.mul_(1 - share).add_(theirs * share)
            else:
                own.copy_(torch.where(share > 0, theirs, own))

    def take_mean_losses(self) -> Array:
        """Each seed's mean loss since the last call."""
        means = (self.losses[:, 0] / self.losses[:, 1]).cpu().numpy()
        self.losses.zero_()
        return means
