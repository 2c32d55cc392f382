"""MountainCar (Moore 1990), with the constants of Gymnasium's MountainCar-v0."""

import numpy as np
from gymnasium.spaces import Box

from seedsweep.core.records import Array, Record
from seedsweep.envs.compiled import Dynamics, cos, uniform
from seedsweep.jit import inline

LEFT_WALL, RIGHT_WALL, FLAG, TOP_SPEED = -1.2, 0.6, 0.5, 0.07
FORCE, GRAVITY = 0.001, 0.0025


@inline
def reset(state: Array, settings: Record, random: Record) -> None:
    state[0] = -0.6 + 0.2 * uniform(random)


@inline
def step(state: Array, action: int, settings: Record, random: Record) -> tuple[float, bool]:
    velocity = state[1] + (action - 1) * FORCE - GRAVITY * cos(3 * state[0])
    velocity = min(max(velocity, -TOP_SPEED), TOP_SPEED)
    state[0] = position = min(max(state[0] + velocity, LEFT_WALL), RIGHT_WALL)
    state[1] = 0.0 if position == LEFT_WALL and velocity < 0 else velocity
    return -1.0, position >= FLAG and state[1] >= settings.goal_velocity


_LOW, _HIGH = np.array([[LEFT_WALL, -TOP_SPEED], [RIGHT_WALL, TOP_SPEED]], np.float32)
DYNAMICS = Dynamics(reset, step, Box(_LOW, _HIGH), 3, settings={"goal_velocity": 0.0})
