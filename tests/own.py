"""A user's own networks and agents."""

import torch
from torch import nn

from seedsweep.agents import Dqn


class Noisy(nn.Sequential):
    """Random in training, and with buffers: both must stay per seed and be saved."""

    def __init__(self, shape, outputs):
        norm = nn.BatchNorm1d(8)
        super().__init__(nn.Linear(shape[0], 8), norm, nn.Dropout(0.2), nn.Linear(8, outputs))


class WrongShape(nn.Linear):
    def __init__(self, shape, outputs):
        super().__init__(shape[0], outputs + 1)


class Broken(Dqn):
    """It minimises the return."""

    def targets(self, batch):
        return super().targets(batch._replace(rewards=-batch.rewards))


class Exploding(Dqn):
    def loss(self, batch):
        poison = torch.tensor([torch.inf if seed == 1 else 1.0 for seed in self.group.seeds])
        return super().loss(batch) * poison[:, None]


class Jittered(Dqn):
    def targets(self, batch):
        draw = torch.randn_like if self.params.get("careless") else self.noise_like
        return super().targets(batch) + 0.1 * draw(batch.rewards)


class Scaled(Dqn):
    """It reads one parameter by its name, and one by a name that it builds."""

    def loss(self, batch):
        return super().loss(batch) * self.params.get("scale", 1) * self.params.get(f"scale{2}", 1)
