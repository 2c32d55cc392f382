"""PQN (Gallici et al. 2024): Q(λ) on fresh rollouts, with no replay and no target network.

LayerNorm, which its preset turns on, is what keeps it stable.
"""

from typing import Any

import torch
from torch import Tensor

from seedsweep import losses, networks
from seedsweep.agents.base import Agent
from seedsweep.config.algos import PqnConfig
from seedsweep.core.exploration import epsilon_greedy
from seedsweep.learning.buffers import Batch
from seedsweep.learning.minibatches import ShuffledRollout
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup


class Pqn(Agent):
    config: PqnConfig
    buffer: ShuffledRollout

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = self.config
        self.network = networks.build(config, self.task, setup.device)
        self.optimiser = Optimiser(setup, self.network.parameters())
        self.buffer = ShuffledRollout(
            setup, config.rollout_steps, config.epochs, config.batch_size, extras=["targets"]
        )
        self.exploration = epsilon_greedy(config)
        self._store_targets = setup.trace(self.store_targets)

    def act(self, observations: Tensor) -> Any:
        return self.network.predict(observations)

    def learn(self) -> None:
        self._store_targets(self.buffer.take())
        for batch in self.buffer.minibatches():
            self.optimiser.minimise(self.loss, batch)

    @torch.no_grad()
    def store_targets(self, rollout: Batch) -> None:
        next_values = self.values(rollout.next_observations)
        targets = losses.lambda_returns(
            rollout.rewards, rollout.discounts, next_values, rollout.continues, self.config.q_lambda
        )
        rollout.store(targets=targets)

    def loss(self, batch: Batch) -> Tensor:
        """One loss per row."""
        q = losses.chosen(self.network(batch.observations), batch.actions)
        return losses.squared_error(q, batch.targets)

    def values(self, observations: Tensor) -> Tensor:
        q = self.network.predict(observations)
        return losses.max_bootstrap(losses.only_legal(q, self.legal(observations)))
