"""Turning one score per action into an action.

`legal` holds a 0 or 1 per action, or is empty when every action is legal.
"""

import math
from typing import NamedTuple

from seedsweep.config.algos import EpsilonConfig
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import below, uniform
from seedsweep.jit import compiled, inline


@inline
def is_legal(legal: Array, action: int) -> bool:
    return len(legal) == 0 or legal[action] > 0


@inline
def best_score(scores: Array, legal: Array) -> float:
    best = -math.inf
    for action in range(len(scores)):
        if is_legal(legal, action):
            best = max(best, scores[action])
    return best


@inline
def any_at_least(floor: float, scores: Array, legal: Array, lane: Record) -> int:
    """A uniform draw from the legal actions that score at least `floor`."""
    chosen, seen = 0, 0
    for action in range(len(scores)):
        if is_legal(legal, action) and scores[action] >= floor:
            seen += 1
            if seen == 1 or below(lane, seen) == 0:
                chosen = action
    return chosen


@inline
def greedy(scores: Array, legal: Array, lane: Record) -> int:
    """The best action, with ties broken at random."""
    return any_at_least(best_score(scores, legal), scores, legal, lane)


@inline
def softmax_sample(logits: Array, legal: Array, lane: Record) -> int:
    """A draw from the softmax policy. The logits are overwritten."""
    best, total = best_score(logits, legal), 0.0
    for action in range(len(logits)):
        if is_legal(legal, action):
            total += 1.0 if logits[action] == best else math.exp(logits[action] - best)
        logits[action] = total
    threshold = uniform(lane) * total
    for action in range(len(logits)):
        if threshold < logits[action]:
            return action
    return 0


@compiled
class Exploration(NamedTuple):
    """Sample from the softmax, or act ε-greedily with ε on a linear schedule."""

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

    def pick(self, scores: Array, legal: Array, clock: Record, lane: Record) -> int:
        if self.sampled:
            return softmax_sample(scores, legal, lane)
        floor = -math.inf if uniform(lane) < self.epsilon_at(clock) else best_score(scores, legal)
        return any_at_least(floor, scores, legal, lane)


def epsilon_greedy(config: EpsilonConfig) -> Exploration:
    span = float(config.epsilon_steps or config.epsilon_fraction)
    in_steps = config.epsilon_steps is not None
    return Exploration(False, config.epsilon_start, config.epsilon_end, span, in_steps)


@inline
def scheduled_lr(lr: float, final_scale: float, progress: float) -> float:
    """The learning rate, moving linearly to `lr * final_scale` at the end of the budget."""
    return lr * (1.0 + (final_scale - 1.0) * progress)
