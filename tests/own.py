"""A user's own networks and agents."""

import itertools
import random
from collections import deque, namedtuple

import numpy as np
import torch
from torch import nn

from seedsweep.agents import A2c, Agent, Dqn, Exploration, Optimiser, Reinforce, Replay, Rollout

CALLS = 0
Note = namedtuple("Note", "step reward")


class Noisy(nn.Sequential):
    """Random in training, and with buffers: both must stay per seed and be saved."""

    def __init__(self, shape, outputs):
        norm = nn.BatchNorm1d(8)
        super().__init__(nn.Linear(shape[0], 8), norm, nn.Dropout(0.2), nn.Linear(8, outputs))


class Dropping(nn.Sequential):
    def __init__(self, shape, outputs):
        layers = nn.Linear(shape[0], 24), nn.LayerNorm(24), nn.GELU(), nn.Dropout(0.1)
        super().__init__(*layers, nn.Linear(24, outputs))


class Normalising(nn.Sequential):
    """It notes the size of each batch that it trains on."""

    def __init__(self, shape, outputs):
        super().__init__(nn.Unflatten(1, (1, 1, -1)), nn.BatchNorm2d(1), nn.Flatten())
        self.append(nn.Linear(shape[0], outputs))
        self.sizes = []

    def forward(self, observations):
        if self.training:
            self.sizes.append(len(observations))
        return super().forward(observations)


class WrongShape(nn.Linear):
    def __init__(self, shape, outputs):
        super().__init__(shape[0], outputs + 1)


class Broken(Dqn):
    """It minimises the return."""

    def targets(self, batch):
        return super().targets(batch._replace(rewards=-batch.rewards))


class Exploding(Dqn):
    def loss(self, batch):
        return super().loss(batch) * (torch.inf if self.setup.seed == 1 else 1.0)


class Jittered(Dqn):
    def targets(self, batch):
        return super().targets(batch) + 0.01 * (1 - self.progress) * torch.randn_like(batch.rewards)


class Restless(Dqn):
    def act(self, observations):
        q = super().act(observations)
        return q + torch.randn_like(q) * random.random() * np.random.rand()  # noqa: NPY002


class Standardised(A2c):
    def policy_loss(self, logits, batch, advantages):
        return super().policy_loss(logits, batch, advantages / (advantages.std() + 0.1))


class Scaled(Dqn):
    """It reads one parameter by its name, and one by a name that it builds."""

    def loss(self, batch):
        return super().loss(batch) * self.params.get("scale", 1) * self.params.get(f"scale{2}", 1)


class Counting(Dqn):
    calls = 0

    def targets(self, batch):
        self.calls += 1
        return batch.rewards * (1 if self.calls < 50 else 3)


class GloballyCounting(Dqn):
    def targets(self, batch):
        global CALLS
        CALLS += 1
        return batch.rewards * (1 if CALLS < 50 else 3)


class Drawing(Dqn):
    def targets(self, batch):
        return batch.rewards * (2.5 + random.random())


class Branching(Dqn):
    def targets(self, batch):
        return batch.rewards * (3 if self.progress > 0.2 else 1)


class Stepping(Dqn):
    def targets(self, batch):
        return batch.rewards * (3 if self.steps > 50 else 1)


class Annealing(Dqn):
    def __init__(self, setup):
        super().__init__(setup)
        self.scale = 1.0

    def learn(self):
        super().learn()
        self.scale = min(3.0, self.scale + 0.05)

    def targets(self, batch):
        return batch.rewards * self.scale


class Hoarding(Dqn):
    """State of many kinds, all of which reaches the loss."""

    def __init__(self, setup):
        super().__init__(setup)
        self.notes, self.visits, self.last = deque(maxlen=5), {}, None
        self.generator, self.offset = np.random.default_rng(0), torch.zeros((), requires_grad=True)
        self.adam = torch.optim.Adam([self.offset], 0.01)

    def targets(self, batch):
        self.notes.append(Note(self.steps, batch.rewards.mean()))
        self.visits[self.steps % 3] = self.visits.get(self.steps % 3, 0) + 1
        self.adam.zero_grad()
        (self.offset - self.generator.normal() - np.random.rand()).square().backward()  # noqa: NPY002
        self.adam.step()
        before, self.last = self.last or 0, self.offset.item()
        extra = before + self.notes[0].reward + self.notes[0].step / sum(self.visits.values())
        return super().targets(batch) + 0.01 * extra


class Opaque(Dqn):
    """Its state cannot be read, so it has no checkpoint."""

    def __init__(self, setup):
        super().__init__(setup)
        self.counter = itertools.count()

    def targets(self, batch):
        return super().targets(batch) + 1e-3 * next(self.counter)


class Measuring(Reinforce):
    def __init__(self, setup):
        super().__init__(setup)
        self.lengths = []

    def loss(self, batch):
        self.lengths.append(len(batch.rewards))
        return super().loss(batch)


class Fickle(Agent):
    """It has no network, and changes its mind after every step."""

    def __init__(self, setup):
        super().__init__(setup)
        self.buffer, self.favourite = Replay(setup, size=1, batch_size=1), 0

    def act(self, observations):
        return super().act(observations) + torch.eye(2)[self.favourite]

    def learn(self):
        self.favourite = 1 - self.favourite


class Remembering(Agent):
    """It counts its episode's steps, and takes action 1 on the third."""

    def __init__(self, setup):
        super().__init__(setup)
        self.buffer, self.seen = Rollout(setup, steps=2), []

    @classmethod
    def memory_size(cls, config):
        return 1

    def act(self, observations):
        count = observations.memory
        return torch.cat([1.5 - count, 0 * count], 1), count + 1

    def learn(self):
        self.seen += self.buffer.take().observations.memory.flatten().tolist()


class Cooling(Dqn):
    """It stops learning and exploring at step 100."""

    def learn(self):
        super().learn()
        if self.steps == 100:
            self.optimiser.lr, self.exploration = 0.0, Exploration()
            self.frozen = self.network[0].weight.detach().clone()


class AnnealedReplay(Replay):
    beta = 1.0

    def sample(self):
        self.beta += 0.01
        return super().sample()


class OwnBuffer(Dqn):
    def __init__(self, setup):
        super().__init__(setup)
        self.buffer = AnnealedReplay(setup, 1000, 16, first=16)

    def targets(self, batch):
        return batch.rewards * self.buffer.beta


class Diagnosed(Dqn):
    scale = 1.0

    def take_diagnostics(self):
        self.scale += 1
        return super().take_diagnostics()

    def targets(self, batch):
        return batch.rewards * self.scale


class Editing(Dqn):
    """It triples the rewards in its batch, in the way that its parameter names."""

    def learn(self):
        batch = self.buffer.sample()
        if self.params["how"] == "assign":
            batch.rewards = batch.rewards * 3
        else:
            batch.rewards.mul_(3)
        self.optimiser.minimise(self.loss, batch)


class Tallying(Dqn):
    def __init__(self, setup):
        super().__init__(setup)
        self.seen, self.trained_on = torch.zeros(()), torch.zeros(())

    def act(self, observations):
        self.seen.add_(len(observations))
        self.trained_on.add_(len(observations) * observations.training)
        return super().act(observations)


SHARED = nn.Linear(1, 2)


class Untidy(Agent):
    """Its network is a global, and it keeps an object that cannot be loaded."""

    def __init__(self, setup):
        super().__init__(setup)
        self.buffer = Rollout(setup, steps=1)

    def act(self, observations):
        return SHARED(observations)

    def learn(self):
        self.last = torch.distributions.Categorical(logits=SHARED(self.buffer.take().observations))
        SHARED.bias.data.copy_(torch.tensor([0, 100.0] if self.params["best"] else [100.0, 0]))


class Logging(Dqn):
    def learn(self):
        super().learn()
        self.log("steps seen", self.steps)

    def loss(self, batch):
        self.log("reward", batch.rewards)
        return super().loss(batch)


class OwnTargets(Dqn):
    def targets(self, batch):
        return batch.rewards * self.params.get("weight", 1)


class Broadcasting(Dqn):
    def targets(self, batch):
        return batch.rewards + batch.discounts[:, None]


class WarmingUp(Agent):
    """It leaves its first rollouts untaken."""

    def __init__(self, setup):
        super().__init__(setup)
        self.buffer, self.lengths = Rollout(setup, steps=4), []

    def learn(self):
        if self.steps > 8:
            self.lengths.append(len(self.buffer.take().rewards))


class CountingOptimiser(Optimiser):
    calls = 0

    def step(self, *arguments):
        self.calls += 1
        super().step(*arguments)


class OwnStep(Dqn):
    def __init__(self, setup):
        super().__init__(setup)
        self.optimiser = CountingOptimiser(setup, self.network.parameters())


class Shifted(Dqn):
    def q_values(self, outputs):
        return outputs + 5


class NegativeLoss(Dqn):
    def loss(self, batch):
        return super().loss(batch) - 10


class Alternating(Agent):
    """It prefers action 1, and acts at random on every other step."""

    calls = 0

    def act(self, observations):
        self.calls += observations.training
        self.exploration = Exploration(epsilon_end=self.calls % 2)
        return torch.tensor([[0.0, 1.0]]).expand(len(observations), 2)
