"""A finite environment as data, and the one kernel that steps them all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seedsweep.core.records import Array, Record
from seedsweep.core.streams import normal, uniform
from seedsweep.jit import compiled, inline

OUTCOME = np.dtype(
    [("chance", "f8"), ("next", "i8"), ("reward", "f8"), ("terminal", "?"), ("noise", "f8")],
    align=True,
)
# Gymnasium's `P`: table[state][action] lists (chance, next state, reward, terminal[, noise]).
type Table = Mapping[int, Mapping[int, Sequence[tuple[float, ...]]]]


@inline
def _draw(chances: Array, env: Record) -> int:
    """Rounding error falls to the last possible entry."""
    left, index = uniform(env), 0
    while index + 1 < len(chances) and chances[index + 1] > 0 and left >= chances[index]:
        left -= chances[index]
        index += 1
    return index


@compiled
class Mdp(NamedTuple):
    outcomes: Array  # [states, actions, branches], the impossible ones last
    legal: Array  # [states, actions], or [states, 0] if every action always is
    starts: Array
    start_chances: Array

    @property
    def has_few_equal_starts(self) -> bool:
        return 1 < len(self.starts) <= 1000 and bool(np.ptp(self.start_chances) < 1e-12)

    def is_in_python(self) -> bool:
        return False

    def reset(self, env: Record, state: Array, observation: Array) -> None:
        start = env.start if env.start >= 0 else _draw(self.start_chances, env)
        self.enter(self.starts[start], state, observation)

    def step(self, env: Record, state: Array, control: Array, observation: Array) -> None:
        branches = self.outcomes[int(state[0]), int(control[0])]
        outcome = branches[_draw(branches["chance"], env) if len(branches) > 1 else 0]
        env.reward = outcome.reward
        if outcome.noise:
            env.reward += outcome.noise * normal(env)
        env.terminated = outcome.terminal
        self.enter(outcome.next, state, observation)

    def enter(self, entered: int, state: Array, observation: Array) -> None:
        state[0] = observation[0] = entered
        actions = self.legal.shape[1]  # the row ends with a flag for each
        for action in range(actions):
            observation[action - actions] = self.legal[entered, action]


def from_table(table: Table, start_chances: Array, legal: Array | None = None) -> Mdp:
    branches = max(len(listed) for actions in table.values() for listed in actions.values())
    outcomes = np.zeros((len(table), len(table[0]), branches), OUTCOME)
    for state, actions in table.items():
        for action, listed in actions.items():
            possible = [outcome for outcome in listed if outcome[0] > 0]
            with_noise = [outcome if len(outcome) == 5 else (*outcome, 0.0) for outcome in possible]
            outcomes[state, action, : len(possible)] = with_noise
    starts = np.flatnonzero(start_chances)
    mask = np.zeros((len(table), 0), bool) if legal is None else legal.astype(bool)
    return Mdp(outcomes, mask, starts, start_chances[starts].astype(float))
