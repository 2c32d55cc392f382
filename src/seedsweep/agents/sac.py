"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018)."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from seedsweep import losses, networks
from seedsweep.agents.base import Agent
from seedsweep.config.algos import SacConfig
from seedsweep.core.exploration import Exploration
from seedsweep.learning.buffers import Batch, Replay
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup

LOG_STD_RANGE = -20, 2


class Sac(Agent):
    config: SacConfig
    buffer: Replay

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = self.config
        self.network = networks.build(config, self.task, setup.device)
        self.target = copy.deepcopy(self.network).eval()  # of which only the critics serve
        start = torch.tensor([math.log(config.temperature)], device=setup.device)
        self.log_temperature = nn.Parameter(start)
        self.critic_optimiser = Optimiser(setup, self.network.critics.parameters())
        # The two losses have no parameter in common, so one optimiser can take their sum.
        learned = [self.log_temperature] if config.learn_temperature else []
        self.actor_optimiser = Optimiser(setup, [*self.network.actor.parameters(), *learned])
        self.buffer = Replay.configured(setup)
        self.exploration = Exploration(
            sampled=True, squashed=True, random_steps=config.random_steps
        )
        self._update = setup.trace(self.update)

    def act(self, observations: Tensor) -> Normal:
        means, log_stds = self.gaussian(self.network.predict(observations))
        return Normal(means, log_stds.exp(), validate_args=False)

    def learn(self) -> None:
        self._update(self.buffer.sample())

    def update(self, batch: Batch) -> None:
        self.critic_optimiser.minimise(self.critic_loss, batch)
        self.actor_optimiser.minimise(self.actor_loss, batch)
        networks.soft_update(self.target.critics, self.network.critics, self.config.target_tau)

    def critic_loss(self, batch: Batch) -> Any:
        """(Q(s, a) - r - γ (min Q_target(s', a') - α log π(a'|s')))², for each critic."""
        with torch.no_grad():
            actions, log_probs = self.sample(batch.next_observations)
            next_q = self.target.lowest_q(batch.next_observations, actions)
            soft_values = next_q - self.log_temperature.exp() * log_probs
            targets = losses.td_target(batch.rewards, batch.discounts, soft_values)
        predictions = (critic(batch.observations, batch.actions) for critic in self.network.critics)
        return sum(losses.squared_error(q, targets) for q in predictions)

    def actor_loss(self, batch: Batch) -> Any:
        """α log π(a|s) - min Q(s, a). And α rises while the entropy is below its target."""
        actions, log_probs = self.sample(batch.observations)
        temperature, entropy = self.log_temperature.detach().exp(), -log_probs.detach()
        self.log("temperature", temperature)
        self.log("entropy", entropy)
        loss = temperature * log_probs - self.network.lowest_q(batch.observations, actions)
        if not self.config.learn_temperature:
            return loss
        wanted = self.config.target_entropy
        excess = entropy - (-self.task.actions if wanted is None else wanted)
        return loss + self.log_temperature * excess

    def gaussian(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The means and log deviations of the action before its tanh."""
        means, log_stds = outputs.chunk(2, 1)
        return means, log_stds.clamp(*LOG_STD_RANGE)

    def sample(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Actions that gradients can flow through, and their log-densities."""
        means, log_stds = self.gaussian(self.network(observations))
        return losses.squashed_gaussian(means, log_stds, torch.randn_like(means))

    def values(self, observations: Tensor) -> Any:
        with networks.predicting(self.network):
            return self.network.lowest_q(observations, self.act(observations).mean.tanh())
