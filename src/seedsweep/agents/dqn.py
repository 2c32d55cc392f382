"""DQN (Mnih et al. 2015). Double targets and the dueling head are independent switches."""

import numpy as np
from torch import Tensor

from seedsweep import losses, networks
from seedsweep.agents.base import Cadence
from seedsweep.agents.neural import Batch, NeuralAgent
from seedsweep.config.algos import DqnConfig
from seedsweep.core import experience
from seedsweep.core.exploration import epsilon_greedy
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.networks import Network


class Dqn(NeuralAgent):
    def __init__(self, group: Group) -> None:
        config = group.config.algo
        assert isinstance(config, DqnConfig)
        super().__init__(group, config)
        self.config = config
        self.exploration = epsilon_greedy(config)
        if config.epsilon_waits and (unit := 1 if config.epsilon_steps else group.config.steps):
            self.exploration = self.exploration._replace(delay=config.learning_starts / unit)
        self.cadence = Cadence(config.train_every, config.first_update)
        # Equal seeds give equal initial weights.
        self.target = networks.build(config, group) if config.target_network else None
        self.target_updates = np.zeros(len(group), np.int64)
        self._step_offset = config.first_update - config.train_every - 1
        size = config.batch_size if config.replay else config.train_every
        self._rows = experience.new_rows(len(group), size, group.task.width)

    def loss(self, batch: Batch) -> Tensor:
        q = self.q_values(self.network(batch.observations, batch.valid))
        error = losses.huber if self.config.loss == "huber" else losses.squared_error
        return error(losses.chosen(q, batch.actions), self.targets(batch))

    def targets(self, batch: Batch) -> Tensor:
        ahead = batch.next_observations, batch.valid
        target_q = self.legal_q(self.target or self.network, *ahead)
        if self.config.double:
            next_values = losses.double_bootstrap(self.legal_q(self.network, *ahead), target_q)
        else:
            next_values = losses.max_bootstrap(target_q)
        return losses.td_target(batch.rewards, batch.discounts, next_values)

    def q_values(self, outputs: Tensor) -> Tensor:
        """Acting skips this: the best advantage is also the best Q."""
        if not self.config.dueling:
            return outputs
        return losses.dueling_q(*outputs.split_with_sizes([self.group.task.actions, 1], -1))

    def legal_q(self, network: Network, observations: Array, valid: Array) -> Tensor:
        """Q with no gradient, and illegal actions ruled out."""
        q = self.q_values(network.predict(observations, valid))
        return losses.only_legal(q, self.legal(observations))

    def update(self, due: Array) -> None:
        config = self.config
        if self.target:
            self._catch_up(self.target, due)
        gather = experience.sample if config.replay else experience.latest
        gather(self.memory, self.group.clocks, due, config.n_step, config.gamma, self._rows)
        self.learn_from(self.batch(self._rows))

    def _catch_up(self, target: Network, due: Array) -> None:
        """Apply the target updates that fell due on earlier steps. Weights have not moved since."""
        # Several copies step at once, so go by the step on which this update fell due.
        last_step = self.group.clocks["updates"] * self.cadence.every + self._step_offset
        missed = (last_step // self.config.target_every - self.target_updates) * due
        if np.count_nonzero(missed):
            target.follow(self.network, 1 - (1 - self.config.target_tau) ** missed)
            self.target_updates += missed

    def values(self, observations: Array, valid: Array) -> Array:
        return losses.max_bootstrap(self.legal_q(self.network, observations, valid)).cpu().numpy()
