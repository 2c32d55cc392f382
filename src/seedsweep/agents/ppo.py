"""PPO with the clipped objective (Schulman et al. 2017). Each of its details is a key."""

from typing import Any

import torch
from torch import Tensor

from seedsweep import losses
from seedsweep.agents.policy_gradient import PolicyGradient
from seedsweep.config.algos import PpoConfig
from seedsweep.learning.buffers import Batch
from seedsweep.learning.minibatches import ShuffledRollout
from seedsweep.learning.setup import Setup
from seedsweep.networks.orthogonal import orthogonalise


class Ppo(PolicyGradient):
    config: PpoConfig
    buffer: ShuffledRollout

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = self.config
        if config.orthogonal and not config.network:
            orthogonalise(self.network)
        self.buffer = ShuffledRollout(
            setup,
            config.rollout_steps,
            config.epochs,
            config.batch_size,
            extras=("old_log_probs", "old_values", "advantages"),
            length=config.sequence_length if config.recurrent else 1,
        )
        self._store_advantages = setup.trace(self.store_advantages)

    @classmethod
    def memory_size(cls, config: Any) -> Any:
        return config.memory

    def learn(self) -> None:
        self._store_advantages(self.buffer.take())
        for batch in self.buffer.minibatches():
            self.optimiser.minimise(self.loss, batch)

    @torch.no_grad()
    def store_advantages(self, rollout: Batch) -> None:
        """Note what the network made of the rollout, while it is still the one that played it."""
        logits, values = self.split(self.network.predict(rollout.observations))
        log_probs, _ = self.log_probs_and_entropy(logits, rollout)
        advantages = self.advantages(rollout, values)
        rollout.store(old_log_probs=log_probs, old_values=values, advantages=advantages)

    def loss(self, batch: Batch) -> Tensor:
        """One loss per row."""
        config, advantages = self.config, batch.advantages
        logits, values = self.logits_and_values(batch)
        log_probs, entropy = self.log_probs_and_entropy(logits, batch)
        log_ratios, returns = log_probs - batch.old_log_probs, batch.old_values + advantages
        if config.standardise_advantages:
            advantages = losses.standardised(advantages)
        actor = losses.clipped_surrogate(log_ratios.exp(), advantages, config.clip_range)
        critic = losses.clipped_squared_error(
            values, batch.old_values, returns, config.value_clip_range
        )
        self.log_entropy(entropy, batch)
        self.log_change(log_ratios)
        return actor + config.value_weight * critic - config.entropy_weight * entropy

    def logits_and_values(self, batch: Batch) -> tuple[Tensor, Tensor]:
        sequences = (batch.continues, self.config.sequence_length) if self.config.recurrent else ()
        return self.split(self.network(batch.observations, *sequences))

    def log_change(self, log_ratios: Tensor) -> None:
        change = log_ratios.exp() - 1
        self.log("kl", change - log_ratios)  # Schulman's estimate, which is never negative
        if self.config.clip_range:
            self.log("clipped_share", change.abs() > self.config.clip_range)
