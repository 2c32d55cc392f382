"""The pendulum swing-up, with the constants of Gymnasium's Pendulum-v1. Upright is angle 0."""

import math

import numpy as np
from gymnasium.spaces import Box

from seedsweep.core.records import Array, Record
from seedsweep.envs.compiled import Dynamics, cos, sin, uniform
from seedsweep.jit import inline

TOP_SPEED, TOP_TORQUE, TIME_STEP = 8.0, 2.0, 0.05  # the mass and the length are 1


@inline
def reset(state: Array, settings: Record, random: Record) -> None:
    state[0] = (2 * uniform(random) - 1) * math.pi
    state[1] = 2 * uniform(random) - 1


@inline
def step(state: Array, action: Array, settings: Record, random: Record) -> tuple[float, bool]:
    angle, spin, torque = state[0], state[1], action[0]
    from_upright = angle - math.tau * np.floor(angle / math.tau + 0.5)
    acceleration = 1.5 * settings.g * sin(angle) + 3 * torque
    state[1] = min(max(spin + TIME_STEP * acceleration, -TOP_SPEED), TOP_SPEED)
    state[0] = angle + TIME_STEP * state[1]
    return -(from_upright**2 + 0.1 * spin**2 + 0.001 * torque**2), False


@inline
def observe(state: Array, observation: Array) -> None:
    observation[0], observation[1], observation[2] = cos(state[0]), sin(state[0]), state[1]


_BOUNDS = np.array([1, 1, TOP_SPEED], np.float32)
DYNAMICS = Dynamics(
    reset,
    step,
    observation_space=Box(-_BOUNDS, _BOUNDS),
    actions=Box(-TOP_TORQUE, TOP_TORQUE, (1,)),
    observe=observe,
    state_size=2,  # the angle and the angular velocity
    settings={"g": 10.0},
)
