"""TD3 (Fujimoto et al. 2018). With its three switches off, it is DDPG (Lillicrap et al. 2016)."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Normal

from seedsweep import losses, networks
from seedsweep.agents.base import Agent
from seedsweep.config.algos import Td3Config
from seedsweep.core.exploration import Exploration
from seedsweep.learning.buffers import Batch, Replay
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup


class Td3(Agent):
    config: Td3Config
    buffer: Replay

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = self.config
        self.network = networks.build(config, self.task, setup.device)
        self.target = copy.deepcopy(self.network).eval()
        self.critic_optimiser = Optimiser(setup, self.network.critics.parameters())
        self.actor_optimiser = Optimiser(setup, self.network.actor.parameters())
        self.buffer = Replay.configured(setup)
        self.exploration = Exploration(
            sampled=True, random_steps=config.random_steps, correlation=config.noise_correlation
        )
        self.updates = 0
        self._update_actor = setup.trace(self.update_actor)

    def act(self, observations: Tensor) -> Normal:
        actions = self.network.predict(observations).tanh()
        noise = torch.full_like(actions, self.config.exploration_noise)
        return Normal(actions, noise, validate_args=False)

    def learn(self) -> None:
        batch = self.buffer.sample()
        self.critic_optimiser.minimise(self.critic_loss, batch)
        self.updates += 1
        if self.updates % self.config.policy_delay == 0:
            self._update_actor(batch)

    def critic_loss(self, batch: Batch) -> Any:
        """(Q(s, a) - y)², for each critic, on the action that the environment got."""
        actions, targets = batch.actions.clamp(-1, 1), self.targets(batch)
        predictions = (critic(batch.observations, actions) for critic in self.network.critics)
        return sum(losses.squared_error(q, targets) for q in predictions)

    @torch.no_grad()
    def targets(self, batch: Batch) -> Tensor:
        """y = r + γ min Q_target(s', π_target(s') + clipped noise)."""
        actions = self.target.predict(batch.next_observations).tanh()
        if self.config.target_noise:
            noise = self.config.target_noise * torch.randn_like(actions)
            limit = self.config.target_noise_clip
            actions = (actions + noise.clamp(-limit, limit)).clamp(-1, 1)
        next_values = self.target.lowest_q(batch.next_observations, actions)
        return losses.td_target(batch.rewards, batch.discounts, next_values)

    def update_actor(self, batch: Batch) -> None:
        self.actor_optimiser.minimise(self.actor_loss, batch)
        networks.soft_update(self.target, self.network, self.config.target_tau)

    def actor_loss(self, batch: Batch) -> Any:
        """-Q(s, π(s)), by the first critic."""
        return -self.network.critics[0](batch.observations, self.network(batch.observations).tanh())

    def values(self, observations: Tensor) -> Any:
        with networks.predicting(self.network):
            return self.network.lowest_q(observations, self.act(observations).mean)
