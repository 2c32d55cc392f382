"""REINFORCE (Williams 1992): one update from one whole episode per copy.

Returns are the rewards that were seen. A cut episode is not bootstrapped.
"""

from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from seedsweep import losses
from seedsweep.agents.policy_gradient import PolicyGradient
from seedsweep.config.algos import ReinforceConfig
from seedsweep.learning.buffers import Batch, Rollout
from seedsweep.learning.setup import Setup


def _mean_of_valid(values: Tensor, batch: Batch) -> Tensor:
    return values.where(batch.valid, 0).sum() / batch.valid.sum()


class Reinforce(PolicyGradient):
    config: ReinforceConfig

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        longest = min(self.config.max_rollout, self.task.time_limit or self.config.max_rollout)
        self.buffer = Rollout(setup, longest, whole_episodes=True)
        # A trace needs padding, which would enter any statistic of the batch, as in x / x.std().
        has_statistics = any(isinstance(m, _BatchNorm) for m in self.network.modules())
        self._padded = not (setup.eager_reason or self.config.agent or has_statistics)
        if not self._padded:
            self.optimiser.minimise.give_up("its batches vary in length")

    def learn(self) -> None:
        self.optimiser.minimise(self._mean_loss, self.buffer.take(self._padded))

    def _mean_loss(self, batch: Batch) -> Tensor:
        return _mean_of_valid(self.loss(batch), batch)

    def log_entropy(self, entropy: Tensor, batch: Batch) -> None:
        self.log("entropy", _mean_of_valid(entropy, batch))

    def loss(self, batch: Batch) -> Tensor:
        """One loss per row."""
        returns = losses.discounted_sums(batch.rewards, batch.continues * self.config.gamma)
        if self.config.baseline == "none":
            return self.policy_loss(self.network(batch.observations), batch, returns)
        logits, values = self.logits_and_values(batch)
        actor = self.policy_loss(logits, batch, returns - values.detach())
        return actor + self.config.value_weight * losses.squared_error(values, returns)
