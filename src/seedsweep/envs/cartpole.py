"""CartPole (Barto, Sutton and Anderson 1983), with the Euler step that Gymnasium uses."""

import math
from typing import NamedTuple

from seedsweep.config.envs import CartPoleConfig
from seedsweep.core import elementary
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import uniform
from seedsweep.core.task import Feature
from seedsweep.jit import compiled

START_RANGE = 0.05


@compiled
class CartPole(NamedTuple):
    gravity: float
    mass: float  # of the cart and the pole
    pole_mass: float
    half_length: float
    force: float
    time_step: float
    position_limit: float
    angle_limit: float

    def is_in_python(self) -> bool:
        return False

    def reset(self, env: Record, observation: Array) -> None:
        for index in range(4):
            env.state[index] = observation[index] = (2 * uniform(env) - 1) * START_RANGE

    def step(self, env: Record, observation: Array) -> None:
        state = env.state
        position, velocity, angle, spin = state[0], state[1], state[2], state[3]
        sin, cos = elementary.sin(angle), elementary.cos(angle)
        moment = self.pole_mass * self.half_length
        push = ((self.force if env.action else -self.force) + moment * spin**2 * sin) / self.mass
        inertia = self.half_length * (4 / 3 - self.pole_mass * cos**2 / self.mass)
        angular_acceleration = (self.gravity * sin - cos * push) / inertia
        acceleration = push - moment * angular_acceleration * cos / self.mass
        state[0] = position + self.time_step * velocity
        state[1] = velocity + self.time_step * acceleration
        state[2] = angle + self.time_step * spin
        state[3] = spin + self.time_step * angular_acceleration
        for index in range(4):
            observation[index] = state[index]
        env.reward = 1.0
        env.terminated = abs(state[0]) > self.position_limit or abs(state[2]) > self.angle_limit


def cartpole(config: CartPoleConfig) -> CartPole:
    return CartPole(
        config.gravity,
        config.cart_mass + config.pole_mass,
        config.pole_mass,
        config.half_length,
        config.force,
        config.time_step,
        config.position_limit,
        math.radians(config.angle_limit_degrees),
    )


def features(dynamics: CartPole) -> tuple[Feature, ...]:
    """Position, velocity, angle and angular velocity, bounded as in Gymnasium."""
    bounds = (2 * dynamics.position_limit, math.inf, 2 * dynamics.angle_limit, math.inf)
    return tuple(Feature(-bound, bound) for bound in bounds)
