"""The Acrobot (Sutton 1996), with the equations and the Runge-Kutta step of Gymnasium's Acrobot-v1.

The state is the shoulder's and the elbow's angles, and then their velocities. Each link has length,
mass and moment of inertia 1, and its centre of mass halfway along.
"""

import math

import numpy as np
from gymnasium.spaces import Box

from seedsweep.core.records import Array, Record
from seedsweep.envs.compiled import Dynamics, cos, sin, uniform
from seedsweep.jit import inline

type Four = tuple[float, float, float, float]
GRAVITY, TIME_STEP = 9.8, 0.2
TOP_SPEEDS = 4 * math.pi, 9 * math.pi


@inline
def reset(state: Array, settings: Record, random: Record) -> None:
    for index in range(4):
        state[index] = (2 * uniform(random) - 1) * 0.1


@inline
def _slopes(state: Array, earlier: Four, time: float, torque: float) -> Four:
    """The state's rates of change, after it has followed the `earlier` ones for some time."""
    shoulder, elbow = state[0] + time * earlier[0], state[1] + time * earlier[1]
    swing, bend = state[2] + time * earlier[2], state[3] + time * earlier[3]
    sine, cosine = sin(elbow), cos(elbow)
    inertia, coupling = 3.5 + cosine, 1.25 + 0.5 * cosine
    # In Sutton's equations, inertia and coupling are d1 and d2, and upper and lower are φ1 and φ2.
    lower = 0.5 * GRAVITY * sin(shoulder + elbow)
    upper = 1.5 * GRAVITY * sin(shoulder) + lower - (0.5 * bend + swing) * bend * sine
    driving = torque + coupling / inertia * upper - 0.5 * swing**2 * sine - lower
    bending = driving / (1.25 - coupling**2 / inertia)
    return swing, bend, -(coupling * bending + upper) / inertia, bending


@inline
def step(state: Array, action: int, settings: Record, random: Record) -> tuple[float, bool]:
    torque = action - 1.0
    k1 = _slopes(state, (0.0, 0.0, 0.0, 0.0), 0.0, torque)
    k2 = _slopes(state, k1, TIME_STEP / 2, torque)
    k3 = _slopes(state, k2, TIME_STEP / 2, torque)
    k4 = _slopes(state, k3, TIME_STEP, torque)
    for at in range(4):
        state[at] += TIME_STEP / 6 * (k1[at] + 2 * k2[at] + 2 * k3[at] + k4[at])
    for joint in range(2):
        state[joint] -= math.tau * np.floor(state[joint] / math.tau + 0.5)
        state[2 + joint] = min(max(state[2 + joint], -TOP_SPEEDS[joint]), TOP_SPEEDS[joint])
    is_above_the_bar = -cos(state[0]) - cos(state[0] + state[1]) > 1
    return 0.0 if is_above_the_bar else -1.0, is_above_the_bar


@inline
def observe(state: Array, observation: Array) -> None:
    for joint in range(2):
        observation[2 * joint], observation[2 * joint + 1] = cos(state[joint]), sin(state[joint])
        observation[4 + joint] = state[2 + joint]


_BOUNDS = np.array([1, 1, 1, 1, *TOP_SPEEDS], np.float32)
DYNAMICS = Dynamics(reset, step, Box(-_BOUNDS, _BOUNDS), actions=3, observe=observe, state_size=4)
