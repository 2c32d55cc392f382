"""What an environment's scores can be, and what a good one is."""

import math
from typing import NamedTuple

import numpy as np

from seedsweep.envs import exact
from seedsweep.envs.mdp import Mdp

UNKNOWN = (-math.inf, math.inf)


class Scoring(NamedTuple):
    """Facts about an environment that hold under any time limit."""

    rewards: tuple[float, float] = UNKNOWN  # the least and the most that one step pays
    returns: tuple[float, float] = UNKNOWN  # the same for an episode, however long
    threshold: float | None = None  # the return that solves the task...
    threshold_limit: int | None = None  # ...under this time limit, if that matters
    survival: bool = False  # the return is the time survived, so the threshold follows the limit
    best: float | None = None  # about the best return that a policy reaches


# By the name in Gymnasium's registry. The best returns are a little above the Zoo's.
KNOWN = {
    "CartPole": Scoring(rewards=(0, 1), threshold=475, threshold_limit=500, survival=True),
    "Acrobot": Scoring(rewards=(-1, 0), best=-70),
    "MountainCar": Scoring(rewards=(-1, -1), best=-100),
    "MountainCarContinuous": Scoring(rewards=(-0.1, 100), returns=(-math.inf, 100), best=96),
    "Pendulum": Scoring(rewards=(-(math.pi**2 + 6.404), 0), best=-140),
    "FrozenLake": Scoring(rewards=(0, 1), returns=(0, 1)),
    "Blackjack": Scoring(rewards=(-1, 1.5), returns=(-1, 1.5)),
    "pong": Scoring(rewards=(-1, 1), returns=(-21, 21)),
}


def of_table(mdp: Mdp) -> Scoring:
    if mdp.outcomes["noise"].any():
        return Scoring()
    rewards = mdp.outcomes["reward"][mdp.outcomes["chance"] > 0]
    return Scoring(rewards=(float(rewards.min()), float(rewards.max())))


def possible_returns(scoring: Scoring, mdp: Mdp | None, limit: int) -> tuple[float, float]:
    """The least and the most that an episode of up to `limit` steps can earn."""
    if mdp and scoring.rewards != UNKNOWN and exact.is_tractable(mdp, limit):
        return exact.extreme_returns(mdp, limit)
    least, most = scoring.rewards
    low, high = np.clip([min(least, least * limit), max(most, most * limit)], *scoring.returns)
    return float(low), float(high)


def threshold(scoring: Scoring, possible: tuple[float, float], limit: int) -> float | None:
    """The return that counts as success under this time limit, where that can be known."""
    if scoring.threshold is None or scoring.threshold_limit in (None, limit):
        return scoring.threshold
    assert scoring.threshold_limit is not None
    if scoring.survival:
        return scoring.threshold * limit / scoring.threshold_limit
    if possible == UNKNOWN:
        return scoring.threshold if limit > scoring.threshold_limit else None
    return scoring.threshold if possible[0] < scoring.threshold <= possible[1] else None


def score_range(scoring: Scoring, possible: tuple[float, float]) -> tuple[float, float] | None:
    """From the worst possible return to about the best, for the tasks that we know."""
    best = possible[1] if scoring.survival else scoring.best
    return (possible[0], best) if best is not None and best > possible[0] else None
