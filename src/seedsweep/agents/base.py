"""What the training loop needs of an agent. On its own, this is the random baseline."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from seedsweep.core.experience import new_experience
from seedsweep.core.exploration import Exploration
from seedsweep.core.group import Group
from seedsweep.core.records import Array, Record
from seedsweep.core.task import copies, history
from seedsweep.jit import compiled


class Cadence(NamedTuple):
    """When updates fall due. The default is never."""

    every: int = 0  # off-policy: once per this many steps...
    first: int = 0  # ...from this step on
    on_policy: bool = False  # once every copy has filled its rollout...
    whole_episodes: bool = False  # ...or ended its episode


@compiled
class GivenScores(NamedTuple):
    """A policy whose scores `Agent.score` writes from Python. Left at zero, they all tie."""

    unused: int = 0

    def score(self, seed: int, lanes: Array, observations: Array, scores: Array) -> None:
        pass

    def learn(self, seed: int, clock: Record, lane: Record, step: object) -> None:
        pass


class Agent:
    policy: Any = GivenScores()  # what compiled play calls
    exploration = Exploration()
    cadence = Cadence()
    scores_in_python = False

    def __init__(self, group: Group) -> None:
        self.group = group
        config, task = group.config, group.task
        self.memory = new_experience(len(group), copies(config), history(config, task), task.width)

    def score(self, observations: Array, moving: Array, scores: Array) -> None:
        """Write a score per action for the moving copies, if `scores_in_python`."""

    def update(self, due: Array) -> None:
        """Take one update for each seed that is due."""

    def values(self, observations: Array, valid: Array) -> Array:
        """The predicted return from each observation, or NaN if the agent predicts none."""
        return np.full(valid.shape, np.nan)

    def take_diagnostics(self) -> dict[str, Array]:
        """Per-seed columns for evaluations.csv, covering the time since the last call."""
        return {}

    def weights(self) -> dict[str, Array | Tensor]:
        """The arrays that make up a saved policy."""
        return {}

    def state(self) -> dict[str, Array | Tensor]:
        """Every array that a checkpoint needs, each leading with the seed axis."""
        return {**self.weights(), "rows": self.memory.rows, "stored": self.memory.stored}
