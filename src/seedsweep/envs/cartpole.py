"""CartPole (Barto, Sutton and Anderson 1983), with the Euler step that Gymnasium uses."""

import math

import numpy as np
from gymnasium.spaces import Box

from seedsweep.config.envs import CartPoleConfig
from seedsweep.core.records import Array, Record
from seedsweep.envs.compiled import CompiledEnv, Dynamics, cos, sin, uniform
from seedsweep.jit import inline

START_RANGE = 0.05


@inline
def reset(state: Array, settings: Record, random: Record) -> None:
    for index in range(4):
        state[index] = (2 * uniform(random) - 1) * START_RANGE


@inline
def step(state: Array, action: int, settings: Record, random: Record) -> tuple[float, bool]:
    position, velocity, angle, spin = state[0], state[1], state[2], state[3]
    sine, cosine = sin(angle), cos(angle)
    mass = settings.cart_mass + settings.pole_mass
    moment = settings.pole_mass * settings.half_length
    force = settings.force if action else -settings.force
    push = (force + moment * spin**2 * sine) / mass
    inertia = settings.half_length * (4 / 3 - settings.pole_mass * cosine**2 / mass)
    angular_acceleration = (settings.gravity * sine - cosine * push) / inertia
    acceleration = push - moment * angular_acceleration * cosine / mass
    state[0] = position + settings.time_step * velocity
    state[1] = velocity + settings.time_step * acceleration
    state[2] = angle + settings.time_step * spin
    state[3] = spin + settings.time_step * angular_acceleration
    return 1.0, abs(state[0]) > settings.position_limit or abs(state[2]) > settings.angle_limit


def cartpole(config: CartPoleConfig) -> CompiledEnv:
    names = "gravity cart_mass pole_mass half_length force time_step position_limit"
    settings = {name: getattr(config, name) for name in names.split()}
    settings["angle_limit"] = math.radians(config.angle_limit_degrees)
    bounds = np.array([2 * config.position_limit, np.inf, 2 * settings["angle_limit"], np.inf])
    space = Box(-bounds, bounds, dtype=np.float64)
    return CompiledEnv(Dynamics(reset, step, space, actions=2, settings=settings))
