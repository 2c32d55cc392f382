"""Keys under `algo`. Each is described in `conf/algo/`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from seedsweep.config.values import (
    AnyCase,
    Arguments,
    Count,
    Fraction,
    ImportPath,
    NonNegative,
    Positive,
    Real,
    Section,
    Whole,
)


class RandomConfig(Section):
    kind: Literal["random"]
    name: str


class LearnerConfig(Section):
    name: str
    lr: Positive
    final_lr_scale: NonNegative
    gamma: Fraction
    clip_rewards: bool | None
    truncation_is_terminal: bool


class EpsilonConfig(Section):
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction
    epsilon_steps: Count | None


class TabularConfig(LearnerConfig, EpsilonConfig):
    kind: Literal["tabular_q"]
    lr: Annotated[Positive, Field(le=1)]
    double: bool
    initial_value: Real
    bins: Annotated[Count, Field(le=10**6)] | list[Annotated[Count, Field(le=10**6)]]
    bounds: list[tuple[Real, Real] | None] | None
    max_states: Annotated[Count, Field(le=10**9)]
    frame_size: Annotated[Count, Field(le=36)]


class NeuralConfig(LearnerConfig):
    hidden: Annotated[list[Annotated[Count, Field(le=65_536)]], Field(max_length=32)]
    activation: Annotated[Literal["relu", "tanh"], AnyCase]
    scale_inputs: bool
    layer_norm: bool = False  # format 1 has none of these three
    normalise_observations: bool = False
    normalise_rewards: bool = False
    num_envs: Annotated[Count, Field(le=4096)]
    optimiser: Annotated[Literal["adam", "rmsprop", "centred_rmsprop"], AnyCase]
    optimiser_epsilon: Positive
    rmsprop_decay: Annotated[Fraction, Field(lt=1)]
    max_grad_norm: Positive | None
    backend: Annotated[Literal["auto", "torch"], AnyCase]
    precision: Annotated[Literal["float32", "bfloat16"], AnyCase]
    network: ImportPath | None
    agent: ImportPath | None
    params: Arguments

    @property
    def value_head(self) -> Literal["dueling", "critic"] | None:
        """What the network outputs after its number per action."""
        return "critic"

    @model_validator(mode="after")
    def _params_have_a_reader(self) -> Self:
        if self.params and not self.agent:
            raise ValueError("algo.params is only read by your own agent: set algo.agent too")
        return self


class DqnConfig(NeuralConfig, EpsilonConfig):
    kind: Literal["dqn"]
    epsilon_waits: bool = False  # format 1 has no such key
    double: bool
    dueling: bool
    replay: bool
    buffer_size: Count
    batch_size: Annotated[Count, Field(le=10**6)]
    learning_starts: Whole
    train_every: Count
    target_network: bool
    target_every: Count
    target_tau: Annotated[Positive, Field(le=1)]
    n_step: Annotated[Count, Field(le=1000)]
    loss: Annotated[Literal["huber", "mse"], AnyCase]

    @property
    def value_head(self) -> Literal["dueling"] | None:
        return "dueling" if self.dueling else None

    @property
    def first_update(self) -> int:
        """The step of the first update: a multiple of the period, with something to learn from."""
        complete = 1 if self.replay else (self.n_step - 1) * self.num_envs + self.train_every
        return -(-max(self.learning_starts, complete) // self.train_every) * self.train_every

    @property
    def buffer_and_batch(self) -> tuple[int, int]:
        """Their sizes. With no replay, a transition is kept until its n steps are known."""
        if self.replay:
            return self.buffer_size, self.batch_size
        return self.train_every + (self.n_step + 2) * self.num_envs, self.train_every

    def epsilon_delay(self, steps: int | None) -> float:
        """How long ε waits, in the unit of its schedule."""
        unit = 1 if self.epsilon_steps else steps
        return self.learning_starts / unit if self.epsilon_waits and unit else 0.0

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.double and not self.target_network:
            raise ValueError(
                "algo.double needs a second network: "
                "set algo.target_network=true or algo.double=false"
            )
        needed = max(self.batch_size, self.n_step * self.num_envs)
        if self.replay and self.buffer_size < needed:
            raise ValueError(
                f"algo.buffer_size={self.buffer_size} cannot hold a batch (algo.batch_size) or "
                f"one return per copy (algo.n_step): raise it to {needed}, or set algo.replay=false"
            )
        return self


class PolicyGradientConfig(NeuralConfig):
    entropy_weight: NonNegative
    value_weight: NonNegative


class ReinforceConfig(PolicyGradientConfig):
    kind: Literal["reinforce"]
    baseline: Annotated[Literal["none", "learned"], AnyCase]
    max_rollout: Count

    @property
    def value_head(self) -> Literal["critic"] | None:
        return "critic" if self.baseline == "learned" else None


class A2cConfig(PolicyGradientConfig):
    kind: Literal["a2c"]
    rollout_steps: Count
    gae_lambda: Fraction


class OwnConfig(NeuralConfig, EpsilonConfig):
    kind: Literal["own"]
    buffer_size: Count
    batch_size: Annotated[Count, Field(le=10**6)]

    @property
    def value_head(self) -> None:
        return None

    @model_validator(mode="after")
    def _has_an_agent(self) -> Self:
        if not self.agent:
            raise ValueError("algo=own needs your algorithm: set algo.agent=my_module:MyAgent")
        return self


AlgoConfig = Annotated[
    RandomConfig | TabularConfig | DqnConfig | ReinforceConfig | A2cConfig | OwnConfig,
    Field(discriminator="kind"),
]
