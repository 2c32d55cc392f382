"""A2C (Mnih et al. 2016), with generalised advantage estimation (Schulman et al. 2016)."""

import torch
from torch import Tensor

from seedsweep import losses
from seedsweep.agents.base import Cadence
from seedsweep.agents.neural import Batch
from seedsweep.agents.on_policy import OnPolicyAgent
from seedsweep.config.algos import A2cConfig
from seedsweep.core.group import Group


class A2c(OnPolicyAgent):
    cadence = Cadence(on_policy=True)

    def __init__(self, group: Group) -> None:
        config = group.config.algo
        assert isinstance(config, A2cConfig)
        super().__init__(group, config)
        self.config = config

    def loss(self, batch: Batch) -> Tensor:
        logits, values = self.logits_and_values(batch)
        advantages = self.advantages(batch, values.detach())
        critic = losses.squared_error(values, values.detach() + advantages)
        return self.policy_loss(logits, batch, advantages) + self.config.value_weight * critic

    def advantages(self, batch: Batch, values: Tensor) -> Tensor:
        """Σ (γλ)^k δ[t + k]. With λ = 1 this is the n-step return minus the value."""
        # Within a rollout the next state's value is the next row's. Only the ends need a pass.
        ends = self.network.predict(batch.next_observations, batch.valid & ~batch.continues)
        continues = self.group.tensor(batch.continues)
        next_values = torch.where(continues, values.roll(-1, 1), ends[..., -1])
        errors = losses.td_target(batch.rewards, batch.discounts, next_values) - values
        return self.discounted_sums(errors, batch, self.gamma * self.config.gae_lambda)
