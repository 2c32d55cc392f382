"""What REINFORCE and A2C share: a softmax policy, trained once on each batch of rollouts."""

import numpy as np
from torch import Tensor

from seedsweep import losses
from seedsweep.agents.neural import Batch, NeuralAgent
from seedsweep.config.algos import PolicyGradientConfig
from seedsweep.core import experience
from seedsweep.core.exploration import Exploration
from seedsweep.core.group import Group
from seedsweep.core.records import Array


class OnPolicyAgent(NeuralAgent):
    exploration = Exploration(sampled=True)

    def __init__(self, group: Group, config: PolicyGradientConfig) -> None:
        super().__init__(group, config)
        self.gamma, self.entropy_weight = config.gamma, config.entropy_weight

    def policy_loss(self, logits: Tensor, batch: Batch, advantages: Tensor) -> Tensor:
        log_policy = losses.log_softmax(losses.only_legal(logits, self.legal(batch.observations)))
        loss = losses.policy_gradient(log_policy, batch.actions, advantages)
        if self.entropy_weight:
            loss = loss - self.entropy_weight * losses.entropy(log_policy)
        return loss

    def logits_and_values(self, batch: Batch) -> tuple[Tensor, Tensor]:
        outputs = self.network(batch.observations, batch.valid)
        logits, values = outputs.split_with_sizes([self.group.task.actions, 1], -1)
        return logits, values.squeeze(-1)

    def discounted_sums(self, terms: Tensor, batch: Batch, factor: float) -> Tensor:
        """Σ_k factor^k terms[t + k] to the end of each rollout, with no gradient."""
        if terms.is_cpu:
            sums = np.empty(terms.shape, np.float32)
            experience.discounted_sums(terms.detach().numpy(), batch.continues, factor, sums)
            return self.group.tensor(sums)
        return losses.discounted_sums(terms.detach(), self.group.tensor(batch.continues) * factor)

    def update(self, due: Array) -> None:
        count = int(self.memory.stored[due].sum(1).max())
        rows = experience.new_rows(len(due), count, self.group.task.width)
        experience.drain(self.memory, due, self.gamma, rows)
        self.learn_from(self.batch(rows))

    def values(self, observations: Array, valid: Array) -> Array:
        if self.network.heads.value is None:
            return super().values(observations, valid)
        return np.asarray(self.network.predict(observations, valid)[..., -1].cpu())
