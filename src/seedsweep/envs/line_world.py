"""The line world: start anywhere short of the right end, and walk to it."""

from typing import Any

import gymnasium
import numpy as np

from seedsweep.envs.mdp import Mdp, from_table


def line_world(size: int, goal_reward: float, step_reward: float) -> Mdp:
    goal = size - 1

    def arrive(position: int) -> list[tuple[float, ...]]:
        position = min(max(position, 0), goal)
        return [(1.0, position, goal_reward if position == goal else step_reward, position == goal)]

    table = {state: {0: arrive(state - 1), 1: arrive(state + 1)} for state in range(size)}
    return from_table(table, (np.arange(size) < goal) / goal)


class LineWorldEnv(gymnasium.Env[np.int64, np.int64]):
    """The same table as an ordinary environment. Action 0 is left, and 1 is right."""

    def __init__(self, size: int = 7, goal_reward: float = 1, step_reward: float = -0.02) -> None:
        self.mdp = line_world(size, goal_reward, step_reward)
        self.observation_space = gymnasium.spaces.Discrete(size)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.int64, dict[str, Any]]:
        super().reset(seed=seed)
        self.position: np.int64 = self.np_random.choice(self.mdp.starts)
        return self.position, {}

    def step(self, action: np.int64) -> tuple[np.int64, float, bool, bool, dict[str, Any]]:
        outcome = self.mdp.outcomes[self.position, action, 0]
        self.position = outcome["next"]
        return self.position, float(outcome["reward"]), bool(outcome["terminal"]), False, {}
