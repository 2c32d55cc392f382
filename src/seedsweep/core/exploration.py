"""Turning what an agent prefers into an action.

A discrete action comes from one preference each, such as Q or a logit. `legal` holds a 0 or 1 per
action, or is empty when every action is legal. A continuous one comes from a Gaussian.
"""

import math
from typing import NamedTuple

import numpy as np

from seedsweep.config.algos import EpsilonConfig
from seedsweep.core import elementary
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import below, normal, uniform
from seedsweep.jit import inline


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
def any_action_at_least(floor: float, preferences: Array, legal: Array, env: Record) -> int:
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


class Exploration(NamedTuple):
    """Sample from the policy, or act ε-greedily with ε on a linear schedule. Ties are drawn."""

    sampled: bool = False
    epsilon_start: float = 0.0
    epsilon_end: float = 0.0
    decay_length: float = 0.0  # how long ε takes to fall
    decays_in_steps: bool = False  # otherwise in shares of the budget
    delay: float = 0.0  # how long ε waits before it falls
    random_steps: int = 0  # at the start, on which every action is random
    squashed: bool = False  # a continuous action goes through tanh
    correlation: float = 0.0  # between a continuous action's noise and the last step's


# The compiled loop reads the same fields from a record, so that an agent can change them.
RULE = np.dtype([*Exploration.__annotations__.items()], align=True)
UNIFORM = Exploration(epsilon_start=1.0, epsilon_end=1.0)


def epsilon_greedy(config: EpsilonConfig, delay: float = 0.0) -> Exploration:
    return Exploration(
        epsilon_start=config.epsilon_start,
        epsilon_end=config.epsilon_end,
        decay_length=float(config.epsilon_steps or config.epsilon_fraction),
        decays_in_steps=bool(config.epsilon_steps),
        delay=delay,
    )


@inline
def epsilon_at(rule: Record, clock: Record) -> float:
    if clock.steps < rule.random_steps:
        return 1.0
    elapsed: float = clock.steps if rule.decays_in_steps else clock.progress
    elapsed = max(0.0, elapsed - rule.delay)
    if elapsed >= rule.decay_length:
        return float(rule.epsilon_end)
    change = rule.epsilon_end - rule.epsilon_start
    return float(rule.epsilon_start + change * elapsed / rule.decay_length)


@inline
def discrete_action(
    rule: Record, preferences: Array, legal: Array, clock: Record, env: Record
) -> int:
    if rule.sampled and clock.steps >= rule.random_steps:
        return softmax_sample(preferences, legal, env)
    is_random = uniform(env) < epsilon_at(rule, clock)
    floor = -math.inf if is_random else highest(preferences, legal)
    return any_action_at_least(floor, preferences, legal, env)


@inline
def continuous_action(
    rule: Record, gaussian: Array, noise: Array, action: Array, clock: Record, env: Record
) -> None:
    """Write it to `action`. `gaussian` holds the means, and then the deviations."""
    is_random = uniform(env) < epsilon_at(rule, clock)
    kept = rule.correlation if env.length else 0.0
    for at in range(len(action)):
        if rule.sampled:
            noise[at] = kept * noise[at] + math.sqrt(1 - kept * kept) * normal(env)
        value = gaussian[at] + gaussian[len(action) + at] * noise[at]
        value = elementary.tanh(value) if rule.squashed else value
        action[at] = 2 * uniform(env) - 1 if is_random else value
