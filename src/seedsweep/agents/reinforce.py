"""REINFORCE (Williams 1992): one update from one whole episode per copy.

Returns are the rewards that were seen. A cut episode is not bootstrapped.
"""

from torch import Tensor

from seedsweep import losses
from seedsweep.agents.base import Cadence
from seedsweep.agents.neural import Batch
from seedsweep.agents.on_policy import OnPolicyAgent
from seedsweep.config.algos import ReinforceConfig
from seedsweep.core.group import Group


class Reinforce(OnPolicyAgent):
    cadence = Cadence(on_policy=True, whole_episodes=True)

    def __init__(self, group: Group) -> None:
        config = group.config.algo
        assert isinstance(config, ReinforceConfig)
        super().__init__(group, config)
        self.config = config

    def loss(self, batch: Batch) -> Tensor:
        returns = self.discounted_sums(batch.rewards, batch, self.gamma)
        if self.config.baseline == "none":
            return self.policy_loss(self.network(batch.observations, batch.valid), batch, returns)
        logits, values = self.logits_and_values(batch)
        actor = self.policy_loss(logits, batch, returns - values.detach())
        return actor + self.config.value_weight * losses.squared_error(values, returns)
