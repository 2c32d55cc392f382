"""Q-learning (Watkins 1989) and Double Q-learning (van Hasselt 2010) on a table.

It learns from every step, so it is compiled into the loop.
"""

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from seedsweep.agents.base import Agent
from seedsweep.config.algos import TabularConfig
from seedsweep.core.binning import Binning
from seedsweep.core.exploration import any_action_at_least, epsilon_greedy, highest
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import below, branch
from seedsweep.jit import compiled, kernel
from seedsweep.learning.buffers import Transition
from seedsweep.learning.setup import Setup

TALLY = np.dtype([("squared_error", "f8"), ("updates", "i8"), ("states", "i8")])


@compiled
class QTable(NamedTuple):
    """Past `max_states` possible states, rows are found by hashing.

    The last row is never learned: it stands for the states that have no row.
    """

    values: Array  # [rows, tables, actions]
    keys: Array  # [rows]: which state holds each row; 0 if none yet
    tally: Array
    preferences: Array  # [copies, actions]: the mean of the tables
    axes: Array
    hashed: bool
    max_states: int
    lr: float
    final_lr_scale: float
    gamma: float

    def learn_from_step(self, clock: Record, env: Record, step: Transition) -> None:
        row, tables = self.locate(step.observation, True), self.values.shape[1]
        if row == len(self.keys) - 1:
            return
        learner = below(env, tables) if tables > 1 else 0
        target = step.reward
        if not step.terminal:
            next_q = self.values[self.locate(step.next_observation, False)]
            legal = step.next_observation[len(self.axes) :]
            best = highest(next_q[learner], legal)
            if tables > 1:  # one table chooses the action, and the other values it
                best = next_q[1 - learner, any_action_at_least(best, next_q[learner], legal, env)]
            target += self.gamma * best
        action = int(step.action[0])
        error = target - self.values[row, learner, action]
        lr = self.lr * (1.0 + (self.final_lr_scale - 1.0) * clock.progress)
        self.values[row, learner, action] += lr * error
        self.tally[0].squared_error += error * error
        self.tally[0].updates += 1
        clock.updates += 1

    def fill_preferences(self, envs: Array, observations: Array) -> bool:
        for index in range(len(envs)):
            if envs[index].active:
                tables = self.values[self.locate(observations[index], False)]
                for action in range(tables.shape[1]):
                    self.preferences[index, action] = (tables[0, action] + tables[-1, action]) / 2
        return True

    def locate(self, observation: Array, claim: bool) -> int:
        state, digest = 0, np.uint64(0)
        for index in range(len(self.axes)):
            axis = self.axes[index]
            position = (observation[index] - axis.low) * axis.bins_per_unit
            cell = int(min(position, axis.bins - 1)) if position > 0 else 0
            state = state * axis.bins + cell
            if self.hashed:
                digest = branch(digest, cell)
        spare, key = len(self.keys) - 1, np.int64(digest >> np.uint64(1)) | 1
        if self.hashed:
            state = int((key >> 1) % spare)
            while self.keys[state] != 0 and self.keys[state] != key:
                state = (state + 1) % spare
        if self.keys[state] == 0:
            if not claim or self.tally[0].states == self.max_states:
                return spare
            self.keys[state] = key
            self.tally[0].states += 1
        return state


@kernel
def state_values(table: QTable, envs: Array, observations: Array, values: Array) -> None:
    table.fill_preferences(envs, observations)
    for index in range(len(values)):
        values[index] = highest(table.preferences[index], observations[index, len(table.axes) :])


class TabularQ(Agent):
    config: TabularConfig

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config, binning, actions = self.config, Binning(self.config, self.task), self.task.actions
        self.exploration = epsilon_greedy(config)
        values = np.full((binning.rows, 2 if config.double else 1, actions), config.initial_value)
        arrays = values, np.zeros(binning.rows, np.int64), np.zeros(1, TALLY), np.zeros((0, 0))
        settings = config.max_states, config.lr, config.final_lr_scale, config.gamma
        self.table = QTable(*arrays, binning.axes, binning.hashed, *settings)

    def take_diagnostics(self) -> dict[str, float]:
        tally = self.table.tally[0]
        loss = float(tally["squared_error"] / tally["updates"]) if tally["updates"] else math.nan
        tally["squared_error"] = tally["updates"] = 0
        return {"loss": loss, "states_met": int(np.count_nonzero(self.table.keys))}

    def weights(self) -> dict[str, Array | Tensor]:
        return {"values": self.table.values, "keys": self.table.keys}

    def adopt_weights(self) -> None:
        self.table.tally["states"] = np.count_nonzero(self.table.keys)
