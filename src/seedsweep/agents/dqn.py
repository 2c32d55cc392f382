"""DQN (Mnih et al. 2015). Double targets and the dueling head are independent switches."""

import copy
from typing import Any

from torch import Tensor

from seedsweep import losses, networks
from seedsweep.agents.base import Agent
from seedsweep.config.algos import DqnConfig
from seedsweep.core.exploration import epsilon_greedy
from seedsweep.learning.buffers import Batch, Replay
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup


class Dqn(Agent):
    config: DqnConfig
    buffer: Replay

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = self.config
        self.network = networks.build(config, self.task, setup.device)
        self.target = copy.deepcopy(self.network) if config.target_network else self.network
        self.optimiser = Optimiser(setup, self.network.parameters())
        self.buffer = Replay(
            setup, *config.buffer_and_batch, config.first_update, config.train_every, config.n_step
        )
        self.exploration = epsilon_greedy(config, config.epsilon_delay(setup.config.steps))
        self.next_target_update = config.target_every
        self._update_target = setup.trace(self.update_target)

    def act(self, observations: Tensor) -> Tensor:
        return self.q_values(self.network.predict(observations))

    def learn(self) -> None:
        while self.config.target_network and self.next_target_update < self.steps:
            self._update_target()
            self.next_target_update += self.config.target_every
        batch = self.buffer.sample() if self.config.replay else self.buffer.latest()
        self.optimiser.minimise(self.loss, batch)

    def update_target(self) -> None:
        networks.soft_update(self.target, self.network, self.config.target_tau)

    def loss(self, batch: Batch) -> Tensor:
        """One loss per row."""
        q = self.q_values(self.network(batch.observations))
        error = losses.huber if self.config.loss == "huber" else losses.squared_error
        return error(losses.chosen(q, batch.actions), self.targets(batch))

    def targets(self, batch: Batch) -> Tensor:
        ahead = batch.next_observations
        target_q = self.legal_q(self.target, ahead)
        if self.config.double:
            next_values = losses.double_bootstrap(self.legal_q(self.network, ahead), target_q)
        else:
            next_values = losses.max_bootstrap(target_q)
        return losses.td_target(batch.rewards, batch.discounts, next_values)

    def q_values(self, outputs: Tensor) -> Tensor:
        if not self.config.dueling:
            return outputs
        advantages, values = outputs.split([self.task.actions, 1], -1)
        return losses.dueling_q(advantages, values)

    def legal_q(self, network: Any, observations: Tensor, valid: Tensor | None = None) -> Tensor:
        """Q with no gradient, and no illegal actions. No row is padding, so `valid` is unused."""
        return losses.only_legal(
            self.q_values(network.predict(observations)), self.legal(observations)
        )

    def values(self, observations: Tensor) -> Tensor:
        return losses.max_bootstrap(self.legal_q(self.network, observations))
