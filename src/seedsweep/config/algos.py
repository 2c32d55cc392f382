"""Keys under `algo`. Each is described in `conf/algo/`."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from seedsweep.config.values import (
    AnyCase,
    Arguments,
    Count,
    Fraction,
    ImportPath,
    NonNegative,
    NullIsNone,
    Positive,
    Real,
    Section,
    Whole,
)

BatchSize = Annotated[Count, Field(le=10**6)]
Width = Annotated[Count, Field(le=65_536)]


class AnyAlgoConfig(Section):
    serves: ClassVar[tuple[str, ...]] = ("discrete", "bounded", "unbounded")  # kinds of action

    kind: str
    name: str


class RandomConfig(AnyAlgoConfig):
    kind: Literal["random"]


class LearnerConfig(AnyAlgoConfig):
    lr: Positive
    final_lr_scale: NonNegative
    gamma: Fraction
    clip_rewards: bool | None
    truncation_is_terminal: bool
    init_from: str | None = None


class EpsilonConfig(Section):
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction
    epsilon_steps: Count | None


class TabularConfig(LearnerConfig, EpsilonConfig):
    serves = ("discrete",)

    kind: Literal["tabular_q"]
    lr: Annotated[Positive, Field(le=1)]
    double: bool
    initial_value: Real
    bins: Annotated[Count, Field(le=10**6)] | list[Annotated[Count, Field(le=10**6)]]
    bounds: list[tuple[Real, Real] | None] | None
    max_states: Annotated[Count, Field(le=10**9)]
    frame_size: Annotated[Count, Field(le=36)]


class NeuralConfig(LearnerConfig):
    hidden: Annotated[list[Width], Field(max_length=32)]
    activation: Annotated[Literal["relu", "tanh"], AnyCase]
    scale_inputs: bool
    # A key with a default is one that format 1 lacks.
    convolutions: Annotated[list[tuple[Width, Count, Count]], Field(min_length=1)] | None = None
    layer_norm: bool = False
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

    @property
    def outputs_per_action(self) -> int:
        return 1

    @model_validator(mode="after")
    def _params_have_a_reader(self) -> Self:
        if self.params and not self.agent:
            raise ValueError("algo.params is only read by your own agent: set algo.agent too")
        return self


class ReplayConfig(NeuralConfig):
    buffer_size: Count
    batch_size: BatchSize
    learning_starts: Whole
    random_start: bool = False
    train_every: Count
    gradient_steps: Annotated[Count, Field(le=10**6)] = 1
    target_tau: Annotated[Positive, Field(le=1)]
    n_step: Annotated[Count, Field(le=1000)]

    @property
    def random_steps(self) -> int:
        return self.learning_starts if self.random_start else 0

    @property
    def first_update(self) -> int:
        """The step of the first update: a multiple of the period, with something to learn from."""
        earliest = max(self.learning_starts, self._fewest_steps)
        return math.ceil(earliest / self.train_every) * self.train_every

    @property
    def _fewest_steps(self) -> int:
        return 1

    @property
    def buffer_and_batch(self) -> tuple[int, int]:
        return self.buffer_size, self.batch_size

    @model_validator(mode="after")
    def _holds_a_batch(self) -> Self:
        size, batch = self.buffer_and_batch
        if size < (needed := max(batch, self.n_step * self.num_envs)):
            raise ValueError(
                f"algo.buffer_size={self.buffer_size} cannot hold a batch (algo.batch_size) or "
                f"one return per copy (algo.n_step): raise it to {needed}"
            )
        return self


class DqnConfig(ReplayConfig, EpsilonConfig):
    serves = ("discrete",)

    kind: Literal["dqn"]
    epsilon_waits: bool = False
    double: bool
    dueling: bool
    replay: bool
    target_network: bool
    target_every: Count
    loss: Annotated[Literal["huber", "mse"], AnyCase]
    prioritised: bool = False
    priority_exponent: NonNegative = 0.5
    importance_exponent: Fraction = 0.4
    noisy: bool = False
    noise_scale: Positive = 0.5
    distribution: Annotated[Literal["none", "categorical", "quantile"], NullIsNone] = "none"
    atoms: Annotated[Count, Field(ge=2, le=1024)] = 51
    support: tuple[Real, Real] | None = None
    quantiles: Annotated[Count, Field(le=256)] = 32

    @property
    def outputs_per_action(self) -> int:
        return {"none": 1, "categorical": self.atoms, "quantile": self.quantiles}[self.distribution]

    @property
    def value_head(self) -> Literal["dueling"] | None:
        return "dueling" if self.dueling else None

    @property
    def _fewest_steps(self) -> int:
        waiting = (self.n_step - 1) * self.num_envs  # for a transition's n steps
        if not self.replay:
            return waiting + self.train_every
        return waiting + 1 if self.prioritised else 1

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
        if self.prioritised and not self.replay:
            raise ValueError("algo.prioritised needs a replay: set algo.replay=true")
        if self.support and self.support[0] >= self.support[1]:
            raise ValueError("algo.support is the lowest return and then the highest")
        return self


class TwinCriticConfig(ReplayConfig):
    serves = ("bounded",)

    twin_critics: bool

    @property
    def value_head(self) -> None:
        return None


class SacConfig(TwinCriticConfig):
    kind: Literal["sac"]
    temperature: Positive
    learn_temperature: bool
    target_entropy: Real | None

    @property
    def outputs_per_action(self) -> int:
        return 2  # a mean and a log deviation


class Td3Config(TwinCriticConfig):
    kind: Literal["td3"]
    policy_delay: Count
    target_noise: NonNegative
    target_noise_clip: Positive
    exploration_noise: NonNegative
    noise_correlation: Annotated[Fraction, Field(lt=1)]


class RolloutConfig(NeuralConfig):
    rollout_steps: Count

    @property
    def rollout_size(self) -> int:
        return self.rollout_steps * self.num_envs


class EpochsConfig(RolloutConfig):
    epochs: Annotated[Count, Field(le=10_000)]
    batch_size: BatchSize


class PqnConfig(EpochsConfig, EpsilonConfig):
    serves = ("discrete",)

    kind: Literal["pqn"]
    q_lambda: Fraction

    @property
    def value_head(self) -> None:
        return None


class PolicyGradientConfig(NeuralConfig):
    entropy_weight: NonNegative
    value_weight: NonNegative
    initial_std: Positive = 0.5


class ReinforceConfig(PolicyGradientConfig):
    kind: Literal["reinforce"]
    baseline: Annotated[Literal["none", "learned"], AnyCase]
    max_rollout: Count

    @property
    def value_head(self) -> Literal["critic"] | None:
        return "critic" if self.baseline == "learned" else None


class A2cConfig(PolicyGradientConfig, RolloutConfig):
    kind: Literal["a2c"]
    gae_lambda: Fraction


class PpoConfig(PolicyGradientConfig, EpochsConfig):
    kind: Literal["ppo"]
    gae_lambda: Fraction
    clip_range: Positive | None
    value_clip_range: Positive | None
    standardise_advantages: bool
    orthogonal: bool
    recurrent: bool
    memory_size: Annotated[Count, Field(le=4096)]
    sequence_length: Annotated[Count, Field(le=256)]

    @property
    def memory(self) -> int:
        return self.memory_size if self.recurrent else 0

    @model_validator(mode="after")
    def _whole_sequences(self) -> Self:
        for name in ("rollout_steps", "batch_size") if self.recurrent else ():
            if getattr(self, name) % self.sequence_length:
                raise ValueError(
                    f"algo.{name}={getattr(self, name)} should be a multiple of "
                    f"algo.sequence_length={self.sequence_length}, as a GRU learns from sequences"
                )
        return self


class OwnConfig(NeuralConfig, EpsilonConfig):
    kind: Literal["own"]
    buffer_size: Count
    batch_size: BatchSize

    @property
    def value_head(self) -> None:
        return None

    @model_validator(mode="after")
    def _has_an_agent(self) -> Self:
        if not self.agent:
            raise ValueError("algo=own needs your algorithm: set algo.agent=my_module:MyAgent")
        return self


Algo = (
    RandomConfig | TabularConfig | DqnConfig | PqnConfig | ReinforceConfig | A2cConfig | PpoConfig
    | SacConfig | Td3Config | OwnConfig
)  # fmt: skip
AlgoConfig = Annotated[Algo, Field(discriminator="kind")]
