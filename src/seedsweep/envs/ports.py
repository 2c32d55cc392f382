"""Our compiled forms of Gymnasium's own environments.

Subclasses, wrappers and some settings add rules that these do not hold, and so stay in Python.
"""

from typing import Any

import numpy as np
from gymnasium.envs.classic_control import (
    AcrobotEnv,
    Continuous_MountainCarEnv,
    MountainCarEnv,
    PendulumEnv,
)
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from seedsweep.envs import acrobot, mountain_car, pendulum
from seedsweep.envs.compiled import CompiledEnv
from seedsweep.envs.mdp import Mdp, from_table


def compiled_form(env: Any, legal_actions: bool) -> Mdp | CompiledEnv | None:
    kind = type(env)
    if kind is CompiledEnv:
        return env  # type: ignore[no-any-return]
    if kind is AcrobotEnv:
        return CompiledEnv(acrobot.DYNAMICS)
    if kind is MountainCarEnv:
        return CompiledEnv(mountain_car.DYNAMICS, goal_velocity=env.goal_velocity)
    if kind is Continuous_MountainCarEnv:
        return CompiledEnv(mountain_car.CONTINUOUS, goal_velocity=env.goal_velocity)
    if kind is PendulumEnv:
        return CompiledEnv(pendulum.DYNAMICS, g=env.g)
    has_hidden_rule = getattr(env, "fickle_passenger", False)  # which Taxi's table leaves out
    if kind not in (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv) or has_hidden_rule:
        return None
    masked = legal_actions and kind is TaxiEnv
    legal = np.array([env.action_mask(state) for state in env.P]) if masked else None
    return from_table(env.P, env.initial_state_distrib, legal)


def grid_of(env: Any) -> tuple[int, str] | None:
    """If its states are the cells of a grid: its width, and an arrow for each action."""
    if type(env) is FrozenLakeEnv:
        return env.ncol, "←↓→↑"
    return (env.shape[1], "↑→↓←") if type(env) is CliffWalkingEnv else None
