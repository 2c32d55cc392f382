"""A saved folder, read into one `Entry` per environment and variant."""

import io
import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from seedsweep.config.experiment import EVERY_ENV
from seedsweep.config.run import flattened, merged
from seedsweep.core.records import Array
from seedsweep.errors import UserError
from seedsweep.report.formats import column_decimals
from seedsweep.report.statistics import Interval, mean_interval
from seedsweep.store.folder import Manifest, read_manifest
from seedsweep.store.rows import as_text, join_episodes
from seedsweep.store.seeds import SeedFolder, SeedResult

METRICS = ("mean_return", "success_rate", "mean_length")
EVALUATION_COLUMNS = [
    *("env", "variant", "seed", "eval_at", "env_steps", "updates", *METRICS),
    *("predicted_value", "discounted_return", "loss"),
]
SEARCH_COLUMNS = ["env", "variant", "stage", "seed", "mean_return", "area"]  # besides the keys


@dataclass(frozen=True)
class Entry:
    """One config's seeds. Different configs, or different folders, are never pooled."""

    env: str
    name: str
    root: Path
    saved: dict[str, Any]  # its part of the manifest
    seeds: dict[int, SeedResult]
    threshold: float | None  # the mean return that counts as solving the task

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
        return {
            "budget": self.budget,
            "environment": merged(self.config["env"], protocol["env"])
            | {"name": "", "success": ""},
            "protocol": [protocol[key] for key in ("policy", "epsilon", "starts", "max_steps")],
        }

    @property
    def _is_judged_as_trained(self) -> bool:
        return not (self.changes or self.config["eval"]["max_steps"])

    def possible(self, column: str) -> tuple[float, float]:
        """The range that a column's values cannot leave."""
        known = {"success_rate": (0, 1), "mean_length": (1, math.inf)} | self.saved["possible"]
        column = (
            "mean_return" if column == "training_return" and self._is_judged_as_trained else column
        )
        if column == "discounted_return" and "reward" in known:
            algo, steps = self.config["algo"], known["mean_length"][1]
            gamma, rewards = algo.get("gamma", 1), known["reward"]
            horizon = steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)
            return min(0, rewards[0] * horizon), max(0, rewards[1] * horizon)
        low, high = known.get(column, (-math.inf, math.inf))
        return low, high

    def interval(self, column: str) -> Interval:
        if column not in self._intervals:
            self._intervals[column] = mean_interval(self.final(column), *self.possible(column))
        return self._intervals[column]

    @cached_property
    def _intervals(self) -> dict[str, Interval]:
        return {}

    @cached_property
    def finished(self) -> dict[int, SeedResult]:
        return {seed: result for seed, result in self.seeds.items() if result.status == "finished"}

    @cached_property
    def running(self) -> list[SeedResult]:
        """The unfinished seeds that have something to draw."""
        return [r for r in self.seeds.values() if r.status == "unfinished" and r.evaluations]

    def count(self, status: str) -> int:
        return sum(result.status == status for result in self.seeds.values())

    def final(self, column: str) -> Array:
        """The last evaluation of each finished seed: never the best one."""
        return np.array([r.evaluations[-1].get(column, math.nan) for r in self.finished.values()])

    @cached_property
    def areas(self) -> Array:
        return np.array([result.area for result in self.finished.values()])

    def curve(self, column: str) -> Array:
        """[seeds, evaluation points]."""
        rows = [result.evaluations for result in self.finished.values()]
        return np.array([[row.get(column, math.nan) for row in seed] for seed in rows], float)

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
        steps = np.where(self.solved, self.curve("env_steps"), math.inf).min(1)
        return np.append(steps, [math.inf] * self.count("failed"))

    def atari_columns(self, steps: Any, score: Any) -> dict[str, Any]:
        if self.config["env"]["kind"] != "atari":
            return {}
        random, human = self.saved["random_and_human"] or (math.nan, math.nan)
        frames = steps * self.config["env"]["frame_skip"]
        return {"frames": frames, "human_normalised": (score - random) / (human - random)}

    def evaluation_rows(self) -> list[dict[str, Any]]:
        names = {"env": self.env, "variant": self.name}
        is_atari = bool(self.atari_columns(0, 0))
        return [
            {**names, "seed": seed, **row}
            | (self.atari_columns(row["env_steps"], row["mean_return"]) if is_atari else {})
            for seed, result in self.finished.items()
            for row in result.evaluations
        ]

    @cached_property
    def summary(self) -> dict[str, Any]:
        row = {"env": self.env, "variant": self.name, "algo": self.config["algo"]["name"]}
        row |= {"seeds": len(self.finished), "failed_seeds": self.count("failed")}
        row["env_steps"] = mean_interval(self.final("env_steps")).centre
        for metric in METRICS:
            interval = self.interval(metric)
            row |= dict(zip((metric, f"{metric}_low", f"{metric}_high"), interval, strict=True))
        row["solved_seeds"] = None if self.solved is None else int(self.solved[:, -1].sum())
        row["unfinished_seeds"] = self.count("unfinished")
        return row | self.atari_columns(row["env_steps"], row["mean_return"])


@dataclass(frozen=True)
class Results:
    """What `seedsweep.run` and `seedsweep.load` return."""

    manifests: dict[Path, Manifest]
    entries: list[Entry]
    baseline: str | None

    @property
    def path(self) -> Path:
        return next(iter(self.manifests))

    @property
    def manifest(self) -> Manifest:
        return self.manifests[self.path]

    @property
    def is_complete(self) -> bool:
        return not (self.missing_seeds or self.is_searching or self.failed_candidates)

    @property
    def missing_seeds(self) -> int:
        return sum(len(entry.seeds) - len(entry.finished) for entry in self.entries)

    @property
    def is_searching(self) -> bool:
        return any(manifest.get("searching") for manifest in self.manifests.values())

    @property
    def failed_candidates(self) -> list[dict[str, Any]]:
        searches = [
            manifest["search"] for manifest in self.manifests.values() if "search" in manifest
        ]
        return [row for search in searches for row in search["candidates"] if row["mean"] is None]

    @cached_property
    def by_env(self) -> dict[str, list[Entry]]:
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries:
            groups.setdefault(entry.env, []).append(entry)
        return groups

    def decimals(self, column: str) -> int:
        """For every table's column of such values."""
        return column_decimals(
            [e.interval(column).centre for e in own] for own in self.by_env.values()
        )

    @cached_property
    def search(self) -> pd.DataFrame:
        """A row for each seed of each setting of a search, a grid or a multirun."""
        rows = []
        search = self.manifest.get("search", {}) if len(self.manifests) == 1 else {}
        for tried in search.get("candidates", ()):
            seeds = itertools.count(search["first_seed"])
            # Format 1 kept only the score that the search went by.
            metric = {"final": "mean_return", "area": "area"}[search["metric"]]
            scores = tried.get("measures") or [{metric: score} for score in tried["scores"]]
            labels = {"env": tried["env"], "variant": tried["variant"], "stage": "search"}
            rows += [labels | tried["settings"] | {"seed": next(seeds)} | own for own in scores]
        for entry in self.entries:
            labels = {"env": entry.env, "variant": entry.saved.get("family"), "stage": "grid"}
            for seed, result in entry.seeds.items() if entry.saved.get("varied") else ():
                rows.append(labels | entry.saved["varied"] | {"seed": seed} | result.measures)
        frame = pd.DataFrame(rows).map(
            lambda cell: str(cell) if isinstance(cell, list | dict) else cell
        )
        keys = [name for name in frame if name not in SEARCH_COLUMNS]
        return frame.reindex(columns=[*SEARCH_COLUMNS[:3], *keys, *SEARCH_COLUMNS[3:]])

    @cached_property
    def summary(self) -> pd.DataFrame:
        frame = pd.DataFrame([entry.summary for entry in self.entries])
        return frame.astype({"solved_seeds": "Int64"})

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        frame = pd.DataFrame([row for entry in self.entries for row in entry.evaluation_rows()])
        return frame.reindex(columns=list(dict.fromkeys([*EVALUATION_COLUMNS, *frame.columns])))

    def write_episodes(self, out: BinaryIO) -> None:
        parts = [
            (
                entry.env,
                entry.name,
                seed,
                SeedFolder(entry.root, entry.saved["key"], seed).rows,
                entry.config["env"].get("info_keys", []),
            )
            for entry in self.entries
            for seed in entry.finished
        ]
        join_episodes(out, parts)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        text = io.BytesIO()
        self.write_episodes(text)
        text.seek(0)
        frame = pd.read_csv(text, dtype={"env": str, "variant": str})
        names = {as_text(name): name for entry in self.entries for name in (entry.env, entry.name)}
        return frame.assign(env=frame["env"].map(names), variant=frame["variant"].map(names))


def differing_keys(entries: list[Entry]) -> dict[str, list[Any]]:
    """Each key that not all of the entries share. Ellipsis stands where one lacks the key."""
    configs = [flattened(entry.config) | {"code": entry.saved["all_code"]} for entry in entries]
    keys = dict.fromkeys(key for config in configs for key in config if key != "algo.name")
    values = {key: [config.get(key, ...) for config in configs] for key in keys}
    return {key: row for key, row in values.items() if any(value != row[0] for value in row)}


def read(root: Path) -> Results:
    manifest = read_manifest(root)
    entries = [_entry(root, manifest, saved) for saved in manifest["variants"]]
    return Results({root: manifest}, entries, manifest["baseline"])


def _entry(root: Path, manifest: Manifest, saved: dict[str, Any]) -> Entry:
    seeds = {seed: SeedFolder(root, saved["key"], seed).result() for seed in manifest["seeds"]}
    for seed, recorded in saved.get("seeds", {}).items():
        if recorded["status"] == "finished" and seeds[int(seed)].status != "finished":
            raise UserError(
                f"{root / 'seeds'} lacks the files of seed {seed} of {saved['name']}. "
                "Copy the whole folder, or run its command again."
            )
    given = manifest["thresholds"]
    threshold = given.get(saved["env"], given.get(EVERY_ENV, saved["min_return"]))
    code = " ".join([*manifest["code"].values(), saved["code"]]).strip()
    return Entry(saved["env"], saved["name"], root, saved | {"all_code": code}, seeds, threshold)


def combined(parts: list[Results]) -> Results:
    """Several folders side by side, each variant named after its folder."""
    names = [part.path.resolve().name for part in parts]
    labels = names if len(set(names)) == len(names) else [str(part.path) for part in parts]
    entries = [
        replace(
            entry,
            name=f"{label}: {entry.name}",
            saved=entry.saved | {"family": f"{label}: {entry.saved.get('family')}"},
        )
        for label, part in zip(labels, parts, strict=True)
        for entry in part.entries
    ]
    baseline = parts[0].baseline and f"{labels[0]}: {parts[0].baseline}"
    return Results({part.path: part.manifest for part in parts}, entries, baseline)
