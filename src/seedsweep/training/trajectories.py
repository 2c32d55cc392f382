"""One seed's evaluation episodes, step by step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from seedsweep.core.records import Array
from seedsweep.training.evaluation import Evaluator


class Trajectory(NamedTuple):
    observations: Array  # one more than there are steps
    actions: Array
    rewards: Array
    reset_seed: int | None  # for an environment that Python steps


def trajectories(evaluator: Evaluator, count: int) -> Iterator[Trajectory]:
    """The same episodes as `evaluate` plays, for a group of one seed."""
    player, arena = evaluator.player, evaluator.player.arena
    lanes = arena.lanes[0]
    for first in range(0, count, evaluator.copies):
        playing = np.flatnonzero(evaluator.start_wave(first, np.array([count]))[0])
        seen, steps = [arena.observations[0].copy()], []
        while player.play(most=1):
            seen.append(arena.arrivals[0].copy())
            steps.append(lanes.copy())
        observations: Any = np.array(seen)
        records = np.array(steps)
        for copy in playing:
            own = records[records["moving"][:, copy], copy]
            seed = player.hosted.copies[copy].seed if player.hosted else None
            yield Trajectory(observations[: len(own) + 1, copy], own["action"], own["reward"], seed)
