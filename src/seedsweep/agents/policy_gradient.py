"""What REINFORCE, A2C and PPO share: a softmax or Gaussian policy, and perhaps a state value."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from seedsweep import losses, networks
from seedsweep.agents.base import Agent
from seedsweep.core.exploration import Exploration
from seedsweep.learning.buffers import Batch, Rollout
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup


class PolicyGradient(Agent):
    """With continuous actions, the network's `logits` are the Gaussian's means."""

    exploration = Exploration(sampled=True)
    buffer: Rollout

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.network = networks.build(self.config, self.task, setup.device)
        if self.task.is_continuous:  # the deviation is learned, and the same in every state
            start = torch.full([self.task.actions], math.log(self.config.initial_std))
            self.network.log_std = nn.Parameter(start.to(setup.device))
        self.optimiser = Optimiser(setup, self.network.parameters())

    def act(self, observations: Tensor) -> Any:
        outputs = self.network.predict(observations)
        logits = outputs[:, : self.task.actions]
        policy = self.gaussian(logits) if self.task.is_continuous else logits
        return (policy, outputs.memory) if hasattr(outputs, "memory") else policy

    def gaussian(self, means: Tensor) -> Normal:
        return Normal(means, self.network.log_std.exp(), validate_args=False)

    def values(self, observations: Tensor) -> Tensor:
        if not self.config.value_head:
            return super().values(observations)
        return self.split(self.network.predict(observations))[1]

    def split(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """A network gives the logits, and then the state value."""
        logits, values = outputs.split([self.task.actions, 1], -1)
        return logits, values.squeeze(-1)

    def logits_and_values(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.split(self.network(batch.observations))

    def log_probs_and_entropy(self, logits: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """log π(a|s) of the actions that were taken, and the entropy of π(·|s)."""
        if self.task.is_continuous:
            policy = self.gaussian(logits)
            return policy.log_prob(batch.actions).sum(-1), policy.entropy().sum(-1)
        log_policy = losses.log_softmax(losses.only_legal(logits, self.legal(batch.observations)))
        return losses.chosen(log_policy, batch.actions), losses.entropy(log_policy)

    def policy_loss(self, logits: Tensor, batch: Batch, advantages: Tensor) -> Tensor:
        """-A log π(a|s), with the advantage held constant, less the entropy bonus."""
        log_probs, entropy = self.log_probs_and_entropy(logits, batch)
        self.log_entropy(entropy, batch)
        loss = log_probs * -advantages.detach()
        return loss - self.config.entropy_weight * entropy if self.config.entropy_weight else loss

    def log_entropy(self, entropy: Tensor, batch: Batch) -> None:
        self.log("entropy", entropy)

    def advantages(self, batch: Batch, values: Tensor) -> Tensor:
        """Generalised advantage estimates. With λ = 1, the n-step return minus the value."""
        errors = self.td_errors(batch, values)
        return losses.gae(errors, batch.continues, self.config.gamma, self.config.gae_lambda)

    def td_errors(self, batch: Batch, values: Tensor) -> Tensor:
        """δ = r + γ V(s') - V(s), given V(s)."""
        if self.task.picture and self.setup.eager_reason and values.is_cpu:
            # V(s') is the next row's V(s), so the CNN needs to run only where episodes end.
            next_values, ends = values.roll(-1), ~batch.continues
            next_values[ends] = self.values(batch.some_next_observations(ends))
        else:
            next_values = self.values(batch.next_observations)
        return losses.td_target(batch.rewards, batch.discounts, next_values) - values
