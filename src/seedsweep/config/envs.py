"""Keys under `env`. Each is described in `conf/env/`."""

from typing import Annotated, Literal

from pydantic import Field

from seedsweep.config.values import (
    AnyCase,
    Arguments,
    Count,
    Fraction,
    NonNegative,
    Positive,
    Real,
    Section,
    Whole,
)


class SuccessRule(Section):
    """An episode succeeds when it meets every condition that is set."""

    terminated: bool
    min_return: Real | Annotated[Literal["auto"], AnyCase] | None
    max_length: Count | None

    @property
    def is_set(self) -> bool:
        return self.terminated or self.min_return is not None or self.max_length is not None


class _Env(Section):
    name: str | None
    success: SuccessRule


class _TimedEnv(_Env):
    max_steps: Count | None
    finite_horizon: bool


class LineWorldConfig(_TimedEnv):
    kind: Literal["line_world"]
    size: Annotated[Count, Field(ge=2, le=10_000)]
    goal_reward: Real
    step_reward: Real


class MaximisationBiasConfig(_TimedEnv):
    kind: Literal["maximisation_bias"]
    gambles: Annotated[Count, Field(le=1000)]
    reward_mean: Real
    reward_std: NonNegative
    legal_actions: bool


class CartPoleConfig(_TimedEnv):
    kind: Literal["cartpole"]
    gravity: Real
    cart_mass: Positive
    pole_mass: Positive
    half_length: Positive
    force: Positive
    time_step: Positive
    position_limit: Positive
    angle_limit_degrees: Positive


class GymConfig(_TimedEnv):
    kind: Literal["gym"]
    id: str
    kwargs: Arguments
    legal_actions: bool
    compiled: bool


class AtariConfig(_Env):
    kind: Literal["atari"]
    game: str
    protocol: Annotated[str, AnyCase]
    sticky_probability: Fraction
    noop_max: Annotated[Whole, Field(le=1000)]
    life_loss_terminal: bool
    full_action_space: bool
    fire_reset: bool
    frame_skip: Annotated[Count, Field(le=100)]
    frame_stack: Annotated[Count, Field(le=32)]
    screen_size: Annotated[Count, Field(ge=36, le=210)]
    max_frames: Annotated[Count, Field(le=10**9)]


EnvConfig = Annotated[
    LineWorldConfig | MaximisationBiasConfig | CartPoleConfig | GymConfig | AtariConfig,
    Field(discriminator="kind"),
]
