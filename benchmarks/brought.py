"""What a user brings: the built-in network as a module, a loss, and the manual's environment."""

from gymnasium.spaces import Box
from torch import nn

from seedsweep import losses
from seedsweep.agents import Dqn
from seedsweep.envs.compiled import register_compiled, uniform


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


def reset(state, settings, random):
    state[0] = 2 * uniform(random) - 1


def step(state, action, settings, random):
    state[0] += settings.stride if action else -settings.stride
    arrived = abs(state[0]) < settings.stride
    return (1.0 if arrived else -0.01), arrived


register_compiled(
    "Beacon-v0", reset, step, Box(-7, 7, (1,)), 2, settings={"stride": 0.1}, max_episode_steps=30
)
