"""DQN (Mnih et al. 2015). Each part of Rainbow (Hessel et al. 2018) is an independent switch."""

import copy
from typing import Any

from torch import Tensor

from seedsweep import losses, networks
from seedsweep.agents.base import Agent
from seedsweep.config.algos import DqnConfig
from seedsweep.core.exploration import Exploration, epsilon_greedy
from seedsweep.learning import heads
from seedsweep.learning.buffers import Batch, Replay
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.priorities import PrioritisedReplay
from seedsweep.learning.setup import Setup


class Dqn(Agent):
    config: DqnConfig
    buffer: Any

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = self.config
        self.network = networks.build(config, self.task, setup.device)
        self.target = copy.deepcopy(self.network) if config.target_network else self.network
        self.head = heads.build(config, setup.device, self._log.add)
        self.optimiser = Optimiser(setup, self.network.parameters())
        self.buffer = (PrioritisedReplay if config.prioritised else Replay).configured(setup)
        # A noisy network explores by itself.
        delay = config.epsilon_delay(setup.config.steps)
        exploration = Exploration() if config.noisy else epsilon_greedy(config, delay)
        self.exploration = exploration._replace(random_steps=config.random_steps)
        self.next_target_update = config.target_every
        self._update_target = setup.trace(self.update_target)

    def act(self, observations: Tensor) -> Tensor:
        return self.q_values(self.network.predict(observations))

    def learn(self) -> None:
        config = self.config
        while config.target_network and self.next_target_update < self.steps:
            self._update_target()
            self.next_target_update += config.target_every
        batch = self.buffer.sample() if config.replay else self.buffer.latest()
        self.optimiser.minimise(self.weighted_loss if config.prioritised else self.loss, batch)

    def update_target(self) -> None:
        networks.soft_update(self.target, self.network, self.config.target_tau)

    def loss(self, batch: Batch) -> Tensor:
        """For each row, how far Q(s, a) is from its target. The head gives the measure."""
        estimates = self.estimates(self.network(batch.observations))
        return self.head.loss(losses.chosen(estimates, batch.actions), self.targets(batch))

    def weighted_loss(self, batch: Batch) -> Any:
        loss = self.loss(batch)
        return self.buffer.weighted(loss, self.head.error(loss.detach()))

    def targets(self, batch: Batch) -> Tensor:
        """r + γ Q_target(s', a'), where a' is the best by Q_target or, in Double DQN, by Q."""
        next_observations = batch.next_observations
        outputs = self.target.predict(next_observations)
        if self.config.double:
            q = self.legal_q(self.network, next_observations)
        else:
            q = losses.only_legal(self.q_values(outputs), self.legal(next_observations))
        best = losses.chosen(self.estimates(outputs), q.argmax(-1))
        return self.head.target(batch.rewards, batch.discounts, best)

    def estimates(self, outputs: Tensor) -> Tensor:
        """Each action's Q or, with `algo.distribution`, the distribution of its return."""
        is_scalar = self.config.distribution == "none"
        return self.q_values(outputs) if is_scalar else self.head.estimates(outputs)

    def q_values(self, outputs: Tensor) -> Tensor:
        return self.head.q_values(outputs)

    def legal_q(self, network: Any, observations: Tensor, valid: Tensor | None = None) -> Tensor:
        """Q with no gradient, and no illegal actions. No row is padding, so `valid` is unused."""
        q = self.q_values(network.predict(observations))
        return losses.only_legal(q, self.legal(observations))

    def values(self, observations: Tensor) -> Tensor:
        return losses.max_bootstrap(self.legal_q(self.network, observations))
