"""Keys under `env`. Each is described in `conf/env/`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from seedsweep.config.values import (
    AnyCase,
    Arguments,
    AsList,
    Count,
    Fraction,
    ImportPath,
    NonNegative,
    Positive,
    Real,
    Section,
    Whole,
)

EPISODE_COLUMNS = (
    "env",
    "variant",
    "seed",
    "phase",
    "env_steps",
    "episode",
    "episode_return",
    "episode_length",
    "success",
    "truncated",
)


class SuccessRule(Section):
    """An episode succeeds when it meets every condition that is set."""

    terminated: bool
    min_return: Real | Annotated[Literal["auto"], AnyCase] | None
    max_length: Count | None
    is_success: bool | None = False  # format 1 has no such key

    @property
    def is_set(self) -> bool:
        return (
            self.terminated
            or self.min_return is not None
            or bool(self.max_length or self.is_success)
        )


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
    # Format 1 has none of these keys.
    wrappers: Annotated[list[ImportPath | dict[ImportPath, Arguments | None]], AsList] = []
    info_keys: Annotated[list[str], AsList] = []
    pictures: Annotated[Literal["auto", "large", "none"], AnyCase] = "large"

    @property
    def wrapper_arguments(self) -> list[tuple[str, dict[str, Any]]]:
        """Innermost first."""
        entries = [entry if isinstance(entry, dict) else {entry: None} for entry in self.wrappers]
        return [(path, arguments or {}) for entry in entries for path, arguments in entry.items()]

    @model_validator(mode="after")
    def _keys_are_new_columns(self) -> Self:
        for at, key in enumerate(self.info_keys):
            if key in (*EPISODE_COLUMNS, *self.info_keys[:at]):
                raise ValueError(
                    f"env.info_keys has {key}, which is a column of episodes.csv already"
                )
        return self


class MinAtarConfig(GymConfig):
    kind: Literal["minatar"]  # type: ignore[assignment]
    game: Annotated[
        Literal["asterix", "breakout", "freeway", "seaquest", "space_invaders"], AnyCase
    ]

    @model_validator(mode="before")
    @classmethod
    def _id_from_game(cls, values: Any) -> Any:
        """Version 0 has all six actions, as in the paper."""
        return values | {"id": f"MinAtar/{str(values.get('game')).title().replace('_', '')}-v0"}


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
    LineWorldConfig
    | MaximisationBiasConfig
    | CartPoleConfig
    | GymConfig
    | MinAtarConfig
    | AtariConfig,
    Field(discriminator="kind"),
]
