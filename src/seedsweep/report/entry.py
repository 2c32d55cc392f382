"""The seeds of one variant in one environment: a row of the main table."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seedsweep.config.trees import flattened, merged
from seedsweep.core.records import Array
from seedsweep.report.statistics import Interval, mean_interval
from seedsweep.store.seeds import SeedResult

METRICS = ("mean_return", "success_rate", "mean_length")
UNBOUNDED = (-math.inf, math.inf)


class Scale(NamedTuple):
    """The returns that normalise to 0 and to 1."""

    low: float
    high: float
    origin: str

    def normalise(self, returns: Array) -> Array:
        return (returns - self.low) / (self.high - self.low or 1)


@dataclass(frozen=True)
class Entry:
    """Seeds of different configs, or from different folders, are never pooled."""

    env: str
    name: str
    family: str | None  # the grid that it is a point of
    root: Path
    saved: dict[str, Any]  # its part of the manifest
    code: str  # the fingerprints of the code that trained it
    seeds: dict[int, SeedResult]
    threshold: float | None  # the mean return that counts as solving the task
    scale: Scale | None
    _intervals: dict[str, Interval] = field(default_factory=dict, init=False, compare=False)

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.saved["config"])

    @property
    def unit(self) -> str:
        return "steps" if self.config["steps"] else "episodes"

    @property
    def budget(self) -> str:
        return f"{self.config[self.unit]:,} {self.unit}"

    @property
    def changes(self) -> str:
        """How the evaluation's environment differs from the training one."""
        changed = flattened(self.config["eval"]["env"])
        return ", ".join(f"env.{key}={value}" for key, value in changed.items())

    @property
    def conditions(self) -> dict[str, Any]:
        """What two entries must share for their scores to be on equal terms."""
        protocol = self.config["eval"]
        environment = merged(self.config["env"], protocol["env"])
        return {
            "budget": self.budget,
            "environment": environment | {"name": "", "success": ""},  # these change no return
            "protocol": [protocol[key] for key in ("policy", "epsilon", "starts", "max_steps")],
        }

    @cached_property
    def finished(self) -> dict[int, SeedResult]:
        return {seed: result for seed, result in self.seeds.items() if result.status == "finished"}

    @cached_property
    def running(self) -> list[SeedResult]:
        """The unfinished seeds that have something to draw."""
        return [r for r in self.seeds.values() if r.status == "unfinished" and r.evaluations]

    @property
    def missing_seeds(self) -> int:
        return len(self.seeds) - len(self.finished)

    def count(self, status: str) -> int:
        return sum(result.status == status for result in self.seeds.values())

    def final(self, column: str) -> Array:
        """The last evaluation of each finished seed: never the best one."""
        return np.array([r.evaluations[-1].get(column, math.nan) for r in self.finished.values()])

    def curve(self, column: str) -> Array:
        """Every evaluation of each finished seed, as [seeds, evaluation points]."""
        seeds = [result.evaluations for result in self.finished.values()]
        return np.array([[row.get(column, math.nan) for row in rows] for rows in seeds], float)

    @cached_property
    def areas(self) -> Array:
        return np.array([result.area for result in self.finished.values()])

    def possible(self, column: str) -> tuple[float, float]:
        """The range that a column's values cannot leave."""
        known = {"success_rate": (0, 1), "mean_length": (1, math.inf)} | self.saved["possible"]
        is_judged_as_trained = not (self.changes or self.config["eval"]["max_steps"])
        if column == "training_return" and is_judged_as_trained:
            column = "mean_return"
        if column == "discounted_return" and "reward" in known:
            gamma, longest = self.config["algo"].get("gamma", 1), known["mean_length"][1]
            horizon = longest if gamma == 1 else (1 - gamma**longest) / (1 - gamma)
            worst, best = known["reward"]
            return min(0, worst * horizon), max(0, best * horizon)
        low, high = known.get(column, UNBOUNDED)
        return low, high

    def interval(self, column: str) -> Interval:
        """The mean of a column's final values over seeds."""
        if column not in self._intervals:
            self._intervals[column] = mean_interval(self.final(column), *self.possible(column))
        return self._intervals[column]

    @cached_property
    def solved(self) -> Array | None:
        """Whether each seed has solved the task at each point, if there is a rule for that."""
        if not self.finished:
            return None
        if self.threshold is not None:
            return self.curve("mean_return") >= self.threshold - 1e-9
        rates = self.curve("success_rate")
        return None if np.isnan(rates).any() else np.asarray(rates == 1)

    def steps_to_solve(self) -> Array:
        """Infinite for the seeds that never did, and for those that failed."""
        assert self.solved is not None
        steps = np.where(self.solved, self.curve("env_steps"), math.inf).min(axis=1)
        return np.append(steps, [math.inf] * self.count("failed"))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Its row of summary.csv."""
        row = {
            "env": self.env,
            "variant": self.name,
            "algo": self.config["algo"]["name"],
            "seeds": len(self.finished),
            "failed_seeds": self.count("failed"),
            "env_steps": self.interval("env_steps").centre,
        }
        for metric in METRICS:
            row[metric], row[f"{metric}_low"], row[f"{metric}_high"] = self.interval(metric)
        row["solved_seeds"] = None if self.solved is None else int(self.solved[:, -1].sum())
        row["unfinished_seeds"] = self.count("unfinished")
        return row | self._atari_columns(row)

    def evaluation_rows(self) -> list[dict[str, Any]]:
        """Its rows of evaluations.csv."""
        return [
            {"env": self.env, "variant": self.name, "seed": seed} | row | self._atari_columns(row)
            for seed, result in self.finished.items()
            for row in result.evaluations
        ]

    def _atari_columns(self, row: dict[str, Any]) -> dict[str, Any]:
        env = self.config["env"]
        if env["kind"] != "atari":
            return {}
        random, human = self.saved["random_and_human"] or (math.nan, math.nan)
        return {
            "frames": row["env_steps"] * env["frame_skip"],
            "human_normalised": (row["mean_return"] - random) / (human - random),
        }
