"""What REINFORCE and A2C share: a softmax policy, and perhaps a state value beside it."""

from torch import Tensor

from seedsweep import losses, networks
from seedsweep.agents.base import Agent
from seedsweep.core.exploration import Exploration
from seedsweep.learning.buffers import Batch, Rollout
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup


class PolicyGradient(Agent):
    exploration = Exploration(sampled=True)
    buffer: Rollout

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.network = networks.build(self.config, self.task, setup.device)
        self.optimiser = Optimiser(setup, self.network.parameters())

    def act(self, observations: Tensor) -> Tensor:
        return self.network.predict(observations)[:, : self.task.actions]  # type: ignore[no-any-return]

    def values(self, observations: Tensor) -> Tensor:
        if not self.config.value_head:
            return super().values(observations)
        return self.network.predict(observations)[:, self.task.actions]  # type: ignore[no-any-return]

    def logits_and_values(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits, values = self.network(batch.observations).split([self.task.actions, 1], -1)
        return logits, values.squeeze(-1)

    def policy_loss(self, logits: Tensor, batch: Batch, advantages: Tensor) -> Tensor:
        legal = self.legal(batch.observations) if self.task.masked else None
        log_policy = losses.log_softmax(losses.only_legal(logits, legal))
        loss = losses.policy_gradient(log_policy, batch.actions, advantages)
        if self.config.entropy_weight:
            loss = loss - self.config.entropy_weight * losses.entropy(log_policy)
        return loss
