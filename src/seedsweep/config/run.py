"""Top-level keys, split into those that decide a seed's result and those that do not."""

import math
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from seedsweep.config.algos import AlgoConfig, OwnConfig, ReplayConfig
from seedsweep.config.envs import EnvConfig
from seedsweep.config.trees import merged
from seedsweep.config.values import AnyCase, Count, Fraction, Positive, Section, Whole

MAX_SEEDS = 100_000
MAX_EVALUATIONS = 10_000
DEFAULT_EVALUATIONS = 10
SBATCH_UNITS = {"K": 2**10, "M": 2**20, "": 2**20, "G": 2**30, "T": 2**40}


class EvalConfig(Section):
    policy: Annotated[Literal["greedy", "epsilon", "sampled"], AnyCase]
    epsilon: Fraction | None
    starts: Annotated[Literal["held_out", "all"], AnyCase] | None
    every: Count | None
    episodes: Annotated[Count, Field(le=10**6)] | None
    final_episodes: Annotated[Count, Field(le=10**6)] | None
    max_steps: Count | None
    env: dict[str, Any]

    @model_validator(mode="after")
    def _epsilon_is_used(self) -> Self:
        if (self.policy == "epsilon") != (self.epsilon is not None):
            raise ValueError("eval.epsilon and eval.policy=epsilon go together: use eval=epsilon")
        return self


class Config(Section):
    """Everything that decides a seed's result, besides the code."""

    env: EnvConfig
    algo: AlgoConfig
    eval: EvalConfig
    steps: Count | None
    episodes: Count | None
    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase]
    threads: Annotated[Count, Field(le=1024)]
    smoke: bool

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if (self.steps is None) == (self.episodes is None):
            raise ValueError("give one budget: either steps or episodes")
        if self.eval.every and self.budget > self.eval.every * MAX_EVALUATIONS:
            raise ValueError(
                f"eval.every={self.eval.every} passes the limit of {MAX_EVALUATIONS:,} "
                "evaluations per seed: raise it"
            )
        return self

    @property
    def budget(self) -> int:
        return self.steps or self.episodes or 0

    @property
    def own_modules(self) -> list[str]:
        """Those of the user's own network and agent."""
        paths = [getattr(self.algo, name, None) for name in ("network", "agent")]
        return list(dict.fromkeys(path.partition(":")[0] for path in paths if path))

    @property
    def eval_points(self) -> list[int]:
        """The nominal evaluation points, in the budget's unit. The first is before training."""
        every = self.eval.every or math.ceil(self.budget / DEFAULT_EVALUATIONS)
        return [*range(0, self.budget, every), self.budget]

    @property
    def eval_env(self) -> EnvConfig:
        """The training environment with the changes under `eval.env`."""
        return type(self.env).model_validate(merged(self.env.model_dump(), self.eval.env))

    def without_replay(self) -> Self:
        """For an agent that only acts."""
        if not isinstance(self.algo, ReplayConfig | OwnConfig):
            return self
        return self.model_copy(update={"algo": self.algo.model_copy(update={"buffer_size": 1})})


class SlurmConfig(Section):
    partition: str | None
    minutes: Annotated[Count, Field(ge=2)]
    memory_gb: Positive
    cpus: Count
    gpus: Whole
    max_jobs: Count
    max_requeues: Whole
    extra: dict[str, bool | int | str]

    @property
    def options(self) -> dict[str, bool | int | str]:
        return {name.replace("-", "_"): value for name, value in self.extra.items()}

    @property
    def has_own_memory(self) -> bool:
        """sbatch takes only one way of asking for memory."""
        return not self.options.keys().isdisjoint(("mem", "mem_per_cpu", "mem_per_gpu"))

    @property
    def has_gpu(self) -> bool:
        asked = [f"{name}={value}" for name, value in self.options.items() if value]
        return self.gpus > 0 or any(re.match(r"gpus|gres=(.*,)?gpu", option) for option in asked)

    def memory_bytes(self, threads: int) -> float:
        """What one job gets."""
        for name, count in (("mem", 1), ("mem_per_cpu", max(self.cpus, threads))):
            if size := re.match(r"([1-9]\d*)([KMGT]?)", str(self.options.get(name)).upper()):
                return count * int(size[1]) * SBATCH_UNITS[size[2]]
        return self.memory_gb * 2**30


class Settings(Section):
    """Which seeds run, and where. None of it changes a seed's result."""

    seeds: (
        Annotated[Count, Field(le=MAX_SEEDS)]
        | Annotated[list[Whole], Field(min_length=1, max_length=MAX_SEEDS)]
    )
    first_seed: Whole
    out: str | None
    workers: Annotated[Count, Field(le=1024)] | None
    executor: Annotated[Literal["local", "slurm"], AnyCase]
    slurm: SlurmConfig
    checkpoint_seconds: Positive
    dry_run: bool
    tensorboard: bool
    wandb: bool = False
    reuse: bool = True
    keep_checkpoint: bool = False
    reference: Annotated[Literal["check", "update"], AnyCase] | None

    @model_validator(mode="after")
    def _distinct_seeds(self) -> Self:
        if isinstance(self.seeds, list):
            seed, count = Counter(self.seeds).most_common(1)[0]
            if count > 1:
                raise ValueError(f"seeds lists {seed} more than once: a repeat is not a new sample")
        return self

    @property
    def seed_list(self) -> list[int]:
        if isinstance(self.seeds, list):
            return sorted(self.seeds)
        return list(range(self.first_seed, self.first_seed + self.seeds))
