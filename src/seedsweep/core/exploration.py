"""Turning one preference per action, such as Q or a logit, into an action.

`legal` holds a 0 or 1 per action, or is empty when every action is legal.
"""

import math
from typing import NamedTuple

from seedsweep.config.algos import EpsilonConfig
from seedsweep.core import elementary
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import below, uniform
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
    """Sample from the softmax, or act ε-greedily with ε on a linear schedule. Ties are drawn."""

    sampled: bool = False
    first: float = 0.0
    last: float = 0.0
    span: float = 0.0  # how long ε takes to fall
    span_in_steps: bool = False  # otherwise in shares of the budget
    delay: float = 0.0  # before it starts to

    def epsilon_at(self, clock: Record) -> float:
        elapsed: float = clock.steps if self.span_in_steps else clock.progress
        elapsed = max(0.0, elapsed - self.delay)
        if elapsed >= self.span:
            return self.last
        return self.first + (self.last - self.first) * elapsed / self.span

    def pick(self, preferences: Array, legal: Array, clock: Record, env: Record) -> int:
        if self.sampled:
            return softmax_sample(preferences, legal, env)
        floor = -math.inf if uniform(env) < self.epsilon_at(clock) else highest(preferences, legal)
        return any_at_least(floor, preferences, legal, env)


def epsilon_greedy(config: EpsilonConfig, delay: float = 0.0) -> Exploration:
    span, in_steps = config.epsilon_steps or config.epsilon_fraction, bool(config.epsilon_steps)
    return Exploration(
        False, config.epsilon_start, config.epsilon_end, float(span), in_steps, delay
    )
