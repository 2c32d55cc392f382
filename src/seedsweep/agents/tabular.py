"""Q-learning (Watkins 1989) and Double Q-learning (van Hasselt 2010) on a table."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from seedsweep.agents.base import Agent
from seedsweep.config.algos import TabularConfig
from seedsweep.core.binning import Binning
from seedsweep.core.experience import Transition
from seedsweep.core.exploration import best_score, epsilon_greedy, greedy, scheduled_lr
from seedsweep.core.group import Group
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import below, branch
from seedsweep.jit import compiled, kernel

TALLY = np.dtype([("squared_error", "f8"), ("updates", "i8"), ("states", "i8")])


@compiled
class QTable(NamedTuple):
    """Past `max_states` possible states, rows are found by hashing.

    The last row is never learned: it stands for the states that have no row.
    """

    values: Array  # [seeds, rows, tables, actions]
    keys: Array  # [seeds, rows]: which state holds each row; 0 if none yet
    tallies: Array
    axes: Array
    hashed: bool
    max_states: int
    lr: float
    final_lr_scale: float
    gamma: float

    def learn(self, seed: int, clock: Record, lane: Record, step: Transition) -> None:
        row = self.locate(seed, step.observation, True)
        if row == self.keys.shape[1] - 1:
            return
        tables = self.values.shape[2]
        learner = below(lane, tables) if tables > 1 else 0
        target = step.reward
        if not step.terminal:
            ahead = self.values[seed, self.locate(seed, step.next_observation, False)]
            legal = step.next_observation[len(self.axes) :]
            if tables > 1:  # one table chooses the action, and the other values it
                target += self.gamma * ahead[1 - learner, greedy(ahead[learner], legal, lane)]
            else:
                target += self.gamma * best_score(ahead[0], legal)
        error = target - self.values[seed, row, learner, step.action]
        lr = scheduled_lr(self.lr, self.final_lr_scale, clock.progress)
        self.values[seed, row, learner, step.action] += lr * error
        self.tallies[seed].squared_error += error * error
        self.tallies[seed].updates += 1
        clock.updates += 1

    def score(self, seed: int, lanes: Array, observations: Array, scores: Array) -> None:
        for copy in range(len(lanes)):
            if lanes[copy].moving:
                self.look_up(seed, observations[copy], scores[copy])

    def look_up(self, seed: int, observation: Array, scores: Array) -> None:
        tables = self.values[seed, self.locate(seed, observation, False)]
        for action in range(len(scores)):
            scores[action] = (tables[0, action] + tables[len(tables) - 1, action]) / 2

    def locate(self, seed: int, observation: Array, claim: bool) -> int:
        state, digest = 0, np.uint64(0)
        for index in range(len(self.axes)):
            axis = self.axes[index]
            position = (observation[index] - axis.low) * axis.bins_per_unit
            cell = int(min(position, axis.bins - 1)) if position > 0 else 0
            state = state * axis.bins + cell
            if self.hashed:
                digest = branch(digest, cell)
        keys = self.keys[seed]
        spare = len(keys) - 1
        key = np.int64(digest >> np.uint64(1)) | 1
        if self.hashed:
            state = int((key >> 1) % spare)
            while keys[state] != 0 and keys[state] != key:
                state = (state + 1) % spare
        if keys[state] == 0:
            if not claim or self.tallies[seed].states == self.max_states:
                return spare
            keys[state] = key
            self.tallies[seed].states += 1
        return state


@kernel
def _state_values(table: QTable, observations: Array, scores: Array, values: Array) -> None:
    for seed in range(observations.shape[0]):
        for row in range(observations.shape[1]):
            observation = observations[seed, row]
            table.look_up(seed, observation, scores)
            values[seed, row] = best_score(scores, observation[len(table.axes) :])


class TabularQ(Agent):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        config = group.config.algo
        assert isinstance(config, TabularConfig)
        binning = Binning(config, group.task)
        shape = (len(group), binning.rows, 1 + config.double, group.task.actions)
        self.exploration = epsilon_greedy(config)
        self.policy = QTable(
            np.full(shape, config.initial_value),
            np.zeros(shape[:2], np.int64),
            np.zeros(len(group), TALLY),
            binning.axes,
            binning.hashed,
            config.max_states,
            config.lr,
            config.final_lr_scale,
            config.gamma,
        )

    def values(self, observations: Array, valid: Array) -> Array:
        values = np.zeros(valid.shape)
        _state_values(self.policy, observations, np.zeros(self.group.task.actions), values)
        return values

    def take_diagnostics(self) -> dict[str, Array]:
        tallies = self.policy.tallies
        loss = tallies["squared_error"] / np.where(tallies["updates"], tallies["updates"], np.nan)
        tallies["squared_error"] = tallies["updates"] = 0
        return {"loss": loss, "states_met": np.count_nonzero(self.policy.keys, axis=1)}

    def weights(self) -> dict[str, Array | Tensor]:
        return {"values": self.policy.values, "keys": self.policy.keys}

    def state(self) -> dict[str, Array | Tensor]:
        return {**super().state(), "tallies": self.policy.tallies}
