"""Turning what an agent prefers into an action.

A discrete action comes from one preference each, such as Q or a logit. `legal` holds a 0 or 1 per
action, or is empty when every action is legal. A continuous one comes from a Gaussian.
"""

import math
from typing import NamedTuple

from seedsweep.config.algos import EpsilonConfig
from seedsweep.core import elementary
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import below, normal, uniform
from seedsweep.jit import compiled, inline


@inline
def is_legal(legal: Array, action: int) -> bool:
    return len(legal) == 0 or legal[action] > 0


@inline
def highest(preferences: Array, legal: Array) -> float:
    best = -math.inf
    for action in range(len(preferences)):
        if is_legal(legal, action):
            best = max(best, preferences[action])
    return best


@inline
def any_at_least(floor: float, preferences: Array, legal: Array, env: Record) -> int:
    """A uniform draw from the legal actions whose preference reaches `floor`."""
    chosen, seen = 0, 0
    for action in range(len(preferences)):
        if is_legal(legal, action) and preferences[action] >= floor:
            seen += 1
            if seen == 1 or below(env, seen) == 0:
                chosen = action
    return chosen


@inline
def softmax_sample(logits: Array, legal: Array, env: Record) -> int:
    """The logits are overwritten with running totals of their weights."""
    best, total = highest(logits, legal), 0.0
    for action in range(len(logits)):
        if is_legal(legal, action):
            gap = max(logits[action] - best, -700.0)
            total += elementary.exp(gap, elementary.EXP_SERIES) if logits[action] < best else 1.0
        logits[action] = total
    threshold = uniform(env) * logits[-1]
    for action in range(len(logits)):
        if threshold < logits[action]:
            return action
    return 0


@compiled
class Exploration(NamedTuple):
    """Sample from the policy, or act ε-greedily with ε on a linear schedule. Ties are drawn."""

    sampled: bool = False
    first: float = 0.0
    last: float = 0.0
    span: float = 0.0  # how long ε takes to fall
    span_in_steps: bool = False  # otherwise in shares of the budget
    delay: float = 0.0  # before it starts to
    random_steps: int = 0  # at the start, on which every action is random
    squashed: bool = False  # a continuous action goes through tanh
    correlation: float = 0.0  # of its noise with the last step's

    def epsilon_at(self, clock: Record) -> float:
        if clock.steps < self.random_steps:
            return 1.0
        elapsed: float = clock.steps if self.span_in_steps else clock.progress
        elapsed = max(0.0, elapsed - self.delay)
        if elapsed >= self.span:
            return self.last
        return self.first + (self.last - self.first) * elapsed / self.span

    def pick(self, preferences: Array, legal: Array, clock: Record, env: Record) -> int:
        if self.sampled and clock.steps >= self.random_steps:
            return softmax_sample(preferences, legal, env)
        floor = -math.inf if uniform(env) < self.epsilon_at(clock) else highest(preferences, legal)
        return any_at_least(floor, preferences, legal, env)

    def draw(
        self, gaussian: Array, noise: Array, action: Array, clock: Record, env: Record
    ) -> None:
        """Write a continuous action. `gaussian` holds the means, and then the deviations."""
        is_random = uniform(env) < self.epsilon_at(clock)
        kept = self.correlation if env.length else 0.0
        for at in range(len(action)):
            if self.sampled:
                noise[at] = kept * noise[at] + math.sqrt(1 - kept * kept) * normal(env)
            value = gaussian[at] + gaussian[len(action) + at] * noise[at]
            value = elementary.tanh(value) if self.squashed else value
            action[at] = 2 * uniform(env) - 1 if is_random else value


UNIFORM = Exploration(first=1.0, last=1.0)


def epsilon_greedy(config: EpsilonConfig, delay: float = 0.0) -> Exploration:
    span, in_steps = config.epsilon_steps or config.epsilon_fraction, bool(config.epsilon_steps)
    ends = config.epsilon_start, config.epsilon_end
    return Exploration(False, *ends, float(span), in_steps, delay)
