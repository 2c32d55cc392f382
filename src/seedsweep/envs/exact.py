"""Exact scores for a finite environment, by backward induction over its time limit."""

from typing import NamedTuple

import numpy as np

from seedsweep.config.envs import SuccessRule
from seedsweep.core.records import Array
from seedsweep.core.task import Task
from seedsweep.envs.mdp import Mdp

MAX_WORK = 2 * 10**7  # outcomes times steps; a larger task gets no exact rows
MOST_STATES_SHOWN = 1000


class Exact(NamedTuple):
    mean_return: float
    success_rate: float | None
    mean_length: float


def solve(
    mdp: Mdp, horizon: int, rule: SuccessRule, start_chances: Array, policy: Array | None = None
) -> Exact:
    """The scores of a [states, actions] policy, or else of the one with the best return."""
    outcomes = mdp.outcomes
    totals = np.zeros((len(outcomes), 3))  # return, success and length from each state
    for step in range(horizon, 0, -1):
        succeeds = _succeeds(outcomes, rule, step, horizon)
        gains = np.stack([outcomes["reward"], succeeds, np.ones(outcomes.shape)], axis=-1)
        ahead = totals[outcomes["next"]] * ~outcomes["terminal"][..., None]
        # Over states, actions, branches and the three measures.
        q = np.einsum("sab,sabm->sam", outcomes["chance"], gains + ahead)
        if policy is None:
            totals = q[np.arange(len(q)), _best_actions(q, legal_actions(mdp))]
        else:
            totals = np.einsum("sa,sam->sm", policy, q)
    mean_return, success, length = (start_chances @ totals[mdp.starts]).tolist()
    return Exact(mean_return, success if _is_decidable(outcomes, rule) else None, length)


def _best_actions(q: Array, allowed: Array) -> Array:
    """By return. Ties go to the likelier success, and then to the shorter episode."""
    for measure in (q[..., 0], q[..., 1], -q[..., 2]):
        values = np.where(allowed, measure, -np.inf)
        allowed = allowed & np.isclose(values, values.max(1, keepdims=True), rtol=1e-12, atol=1e-14)
    return np.asarray(allowed.argmax(1))


def extreme_returns(mdp: Mdp, horizon: int) -> tuple[float, float]:
    """The returns of the unluckiest and the luckiest episode, under any policy."""
    outcomes, extremes = mdp.outcomes, []
    for sign in (-1, 1):
        best = np.zeros(len(outcomes))
        for _ in range(horizon):
            totals = sign * outcomes["reward"] + best[outcomes["next"]] * ~outcomes["terminal"]
            best = np.where(outcomes["chance"] > 0, totals, -np.inf).max((1, 2))
        extremes.append(sign * float(best[mdp.starts].max()))
    return extremes[0], extremes[1]


def is_tractable(mdp: Mdp, horizon: int) -> bool:
    return mdp.outcomes.size * horizon <= MAX_WORK


def legal_actions(mdp: Mdp) -> Array:
    return mdp.legal if mdp.legal.size else np.ones(mdp.outcomes.shape[:2], bool)


def uniform_policy(mdp: Mdp) -> Array:
    legal = legal_actions(mdp)
    return np.asarray(legal / np.maximum(legal.sum(1, keepdims=True), 1))


def _succeeds(outcomes: Array, rule: SuccessRule, step: int, horizon: int) -> Array:
    """Whether each outcome ends the episode in success, if it happens on this step."""
    ends = outcomes["terminal"] | (step == horizon and not rule.terminated)
    paid = rule.min_return is None or outcomes["reward"] >= rule.min_return
    return np.asarray(ends & paid & (step <= (rule.max_length or horizon)))


def _is_decidable(outcomes: Array, rule: SuccessRule) -> bool:
    """A rule on the return is decided only where the last reward is the whole return."""
    paid_early = outcomes["reward"][~outcomes["terminal"]].any() or outcomes["noise"].any()
    return rule.is_set and (rule.min_return is None or not paid_early)


def has_few_states(mdp: Mdp, task: Task) -> bool:
    """Whether a report can show each. With a finite horizon, a state has a value per step."""
    return len(mdp.outcomes) <= MOST_STATES_SHOWN and not task.finite_horizon


def optimal_q(mdp: Mdp, gamma: float, clips_rewards: bool) -> Array | None:
    """By value iteration, with no time limit. None if it does not settle, as γ = 1 may not."""
    outcomes, values = mdp.outcomes, np.zeros(len(mdp.outcomes))
    rewards = np.clip(outcomes["reward"], -1, 1) if clips_rewards else outcomes["reward"]
    for _ in range(min(MAX_WORK // outcomes.size, 20_000)):
        returns = rewards + gamma * values[outcomes["next"]] * ~outcomes["terminal"]
        q = np.where(legal_actions(mdp), (outcomes["chance"] * returns).sum(-1), -np.inf)
        before, values = values, np.where(legal_actions(mdp).any(1), q.max(1), 0)
        if np.abs(values - before).max() < 1e-10:
            return q
    return None


def visited_states(mdp: Mdp) -> list[int]:
    """Those in which an agent can find itself with a choice to make."""
    found = mdp.starts.tolist()
    for state in found:  # which grows as the search goes on
        outcomes = mdp.outcomes[state, legal_actions(mdp)[state]]
        ahead = outcomes["next"][(outcomes["chance"] > 0) & ~outcomes["terminal"]]
        found += set(ahead.tolist()).difference(found)
    return sorted(found)
