"""A2C (Mnih et al. 2016), with generalised advantage estimation (Schulman et al. 2016)."""

from torch import Tensor

from seedsweep import losses
from seedsweep.agents.policy_gradient import PolicyGradient
from seedsweep.config.algos import A2cConfig
from seedsweep.learning.buffers import Batch, Rollout
from seedsweep.learning.setup import Setup


class A2c(PolicyGradient):
    config: A2cConfig

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.buffer = Rollout(setup, self.config.rollout_steps)

    def learn(self) -> None:
        self.optimiser.minimise(self.loss, self.buffer.take())

    def loss(self, batch: Batch) -> Tensor:
        """One loss per row."""
        logits, values = self.logits_and_values(batch)
        advantages = self.advantages(batch, values.detach())
        critic = losses.squared_error(values, values.detach() + advantages)
        return self.policy_loss(logits, batch, advantages) + self.config.value_weight * critic
