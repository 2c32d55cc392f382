"""MountainCar (Moore 1990), as Gymnasium's MountainCar-v0 and MountainCarContinuous-v0 have it."""

import numpy as np
from gymnasium.spaces import Box

from seedsweep.core.records import Array, Record
from seedsweep.envs.compiled import Dynamics, cos, uniform
from seedsweep.jit import inline

LEFT_WALL, RIGHT_WALL, TOP_SPEED, GRAVITY = -1.2, 0.6, 0.07, 0.0025
FORCE, GOAL = 0.001, 0.5
CONTINUOUS_FORCE, CONTINUOUS_GOAL = 0.0015, 0.45


@inline
def reset(state: Array, settings: Record, random: Record) -> None:
    state[0] = -0.6 + 0.2 * uniform(random)


@inline
def _drive(state: Array, force: float, goal: float, settings: Record) -> bool:
    """Return whether the car has arrived."""
    velocity = state[1] + force - GRAVITY * cos(3 * state[0])
    velocity = min(max(velocity, -TOP_SPEED), TOP_SPEED)
    state[0] = position = min(max(state[0] + velocity, LEFT_WALL), RIGHT_WALL)
    state[1] = 0.0 if position == LEFT_WALL and velocity < 0 else velocity
    return bool(position >= goal and state[1] >= settings.goal_velocity)


@inline
def step(state: Array, action: int, settings: Record, random: Record) -> tuple[float, bool]:
    return -1.0, _drive(state, (action - 1) * FORCE, GOAL, settings)


@inline
def throttle(state: Array, action: Array, settings: Record, random: Record) -> tuple[float, bool]:
    arrived = _drive(state, action[0] * CONTINUOUS_FORCE, CONTINUOUS_GOAL, settings)
    return (100.0 if arrived else 0.0) - 0.1 * action[0] ** 2, arrived


_SPACE = Box(*np.array([[LEFT_WALL, -TOP_SPEED], [RIGHT_WALL, TOP_SPEED]], np.float32))
DYNAMICS = Dynamics(reset, step, _SPACE, actions=3, settings={"goal_velocity": 0.0})
CONTINUOUS = Dynamics(reset, throttle, _SPACE, Box(-1, 1, (1,)), settings=DYNAMICS.settings)
