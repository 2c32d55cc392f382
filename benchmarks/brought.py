"""What a user brings: the built-in network as their own module, and their own loss."""

from torch import nn

from seedsweep import losses
from seedsweep.agents import Dqn


class Mlp(nn.Sequential):
    def __init__(self, shape, outputs):
        hidden = nn.Linear(shape[0], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
        super().__init__(*hidden, nn.Linear(64, outputs))


class OwnLoss(Dqn):
    def targets(self, batch):
        next_values = self.legal_q(self.target, batch.next_observations).logsumexp(-1)
        return losses.td_target(batch.rewards, batch.discounts, next_values)


class OwnLearn(Dqn):
    """Its code runs between the traces, so they are checked at every call."""

    def learn(self):
        super().learn()
