"""Reading saved folders into `Results`, which has the frames that become the CSV files."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from seedsweep.config.experiment import EVERY_ENV, Search
from seedsweep.errors import UserError
from seedsweep.report.entry import METRICS, Entry, Scale
from seedsweep.report.formats import column_decimals, setting
from seedsweep.store.folder import Manifest, read_manifest
from seedsweep.store.rows import as_text, join_episodes
from seedsweep.store.seeds import SeedFolder

EVALUATION_COLUMNS = [
    *("env", "variant", "seed", "eval_at", "env_steps", "updates", *METRICS),
    *("predicted_value", "discounted_return", "loss"),
]
SEARCH_COLUMNS = ["env", "variant", "stage", "seed", "mean_return", "area"]  # besides the keys


@dataclass(frozen=True)
class Results:
    """What `seedsweep.run` and `seedsweep.load` return."""

    manifests: dict[Path, Manifest]
    entries: list[Entry]
    baseline: str | None
    # Entries that are left out, each with the name of an earlier folder's that has the same seeds
    repeats: list[tuple[Entry, str]] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return next(iter(self.manifests))

    @property
    def manifest(self) -> Manifest:
        return self.manifests[self.path]

    def stated(self, key: str) -> Any:
        """The experiment's name, question or search. A comparison of folders has none."""
        return self.manifest.get(key) if len(self.manifests) == 1 else None

    @property
    def is_complete(self) -> bool:
        return not (self.missing_seeds or self.is_searching or self.failed_candidates)

    @property
    def missing_seeds(self) -> int:
        return sum(entry.missing_seeds for entry in self.entries)

    @property
    def is_searching(self) -> bool:
        return any(manifest.get("searching") for manifest in self.manifests.values())

    @property
    def failed_candidates(self) -> list[dict[str, Any]]:
        return [
            candidate
            for manifest in self.manifests.values()
            for candidate in manifest.get("search", {}).get("candidates", ())
            if candidate["mean"] is None
        ]

    @cached_property
    def by_env(self) -> dict[str, list[Entry]]:
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries:
            groups.setdefault(entry.env, []).append(entry)
        return groups

    def decimals(self, column: str) -> int:
        """The precision at which every table shows such values."""
        return column_decimals(
            [entry.interval(column).centre for entry in entries] for entries in self.by_env.values()
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        frame = pd.DataFrame([entry.summary for entry in self.entries])
        return frame.astype({"solved_seeds": "Int64"})

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        frame = pd.DataFrame([row for entry in self.entries for row in entry.evaluation_rows()])
        logged = [name for name in frame if name not in EVALUATION_COLUMNS]
        return frame.reindex(columns=EVALUATION_COLUMNS + logged)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        text = io.BytesIO()
        self.write_episodes(text)
        text.seek(0)
        frame = pd.read_csv(text, dtype={"env": str, "variant": str})
        names = {as_text(name): name for entry in self.entries for name in (entry.env, entry.name)}
        return frame.assign(env=frame["env"].map(names), variant=frame["variant"].map(names))

    def write_episodes(self, out: BinaryIO) -> None:
        parts = []
        for entry in self.entries:
            info_keys = entry.config["env"].get("info_keys", [])
            for seed in entry.finished:
                rows = SeedFolder(entry.root, entry.saved["key"], seed).rows
                parts.append((entry.env, entry.name, seed, rows, info_keys))
        join_episodes(out, parts)

    @cached_property
    def search(self) -> pd.DataFrame:
        """A row for each seed of each setting of a search, a grid or a multirun."""
        frame = pd.DataFrame([*self._search_rows(), *self._grid_rows()])
        keys = [name for name in frame if name not in SEARCH_COLUMNS]
        return frame.reindex(columns=[*SEARCH_COLUMNS[:3], *keys, *SEARCH_COLUMNS[3:]])

    def _search_rows(self) -> Iterator[dict[str, Any]]:
        search = self.stated("search") or {}
        for tried in search.get("candidates", ()):
            # Format 1 kept only the score that the search went by.
            metric = Search(metric=search["metric"]).column
            by_seed = tried.get("measures") or [{metric: score} for score in tried["scores"]]
            labels = {"env": tried["env"], "variant": tried["variant"], "stage": "search"}
            for seed, measures in enumerate(by_seed, search["first_seed"]):
                yield labels | _as_cells(tried["settings"]) | {"seed": seed} | measures

    def _grid_rows(self) -> Iterator[dict[str, Any]]:
        for entry in self.entries + [repeat for repeat, _ in self.repeats]:
            if settings := entry.saved.get("varied"):
                labels = {"env": entry.env, "variant": entry.family, "stage": "grid"}
                for seed, result in entry.seeds.items():
                    yield labels | _as_cells(settings) | {"seed": seed} | result.measures


def _as_cells(settings: dict[str, Any]) -> dict[str, Any]:
    """A null is written out, since an empty cell means that the key was not varied."""
    return {
        key: setting(value) if isinstance(value, list | dict | None) else value
        for key, value in settings.items()
    }


def read(root: Path) -> Results:
    manifest = read_manifest(root)
    entries = [_read_entry(root, manifest, saved) for saved in manifest["variants"]]
    return Results({root: manifest}, entries, manifest["baseline"])


def _read_entry(root: Path, manifest: Manifest, saved: dict[str, Any]) -> Entry:
    seeds = {seed: SeedFolder(root, saved["key"], seed).result() for seed in manifest["seeds"]}
    for seed, recorded in saved.get("seeds", {}).items():
        if recorded["status"] == "finished" and seeds[int(seed)].status != "finished":
            raise UserError(
                f"{root / 'seeds'} lacks the files of seed {seed} of {saved['name']}. "
                "Copy the whole folder, or run its command again."
            )
    thresholds = manifest["thresholds"]
    return Entry(
        env=saved["env"],
        name=saved["name"],
        family=saved.get("family"),
        root=root,
        saved=saved,
        code=" ".join([*manifest["code"].values(), saved["code"]]).strip(),
        seeds=seeds,
        threshold=thresholds.get(saved["env"], thresholds.get(EVERY_ENV, saved["min_return"])),
        scale=_scale(manifest, saved),
    )


def _scale(manifest: Manifest, saved: dict[str, Any]) -> Scale | None:
    """It never depends on the variants' scores, so adding a variant moves no other."""
    if given := manifest["score_ranges"].get(saved["env"]):
        return Scale(given[0], given[1], "as the experiment states")
    if scores := saved.get("random_and_human"):
        return Scale(scores[0], scores[1], "random to human")
    if exact := saved.get("exact"):
        random, optimal = exact["random"]["mean_return"], exact["optimal"]["mean_return"]
        return Scale(random, optimal, "random to optimal")
    if known := saved["score_range"]:
        return Scale(known[0], known[1], "the worst possible to about the best")
    return None


def combined(parts: list[Results]) -> Results:
    """Several folders side by side, each variant named after its folder.

    A variant that repeats an earlier folder's, as a reused one does, is listed once.
    """
    names = [part.path.resolve().name for part in parts]
    labels = names if len(set(names)) == len(names) else [str(part.path) for part in parts]
    entries: list[Entry] = []
    repeats: list[tuple[Entry, str]] = []
    earlier: dict[str, str] = {}  # variants' names, by their contents
    for label, part in zip(labels, parts, strict=True):
        contents = {entry.name: _contents(part, entry.name) for entry in part.entries}
        for entry in part.entries:
            named = replace(entry, name=f"{label}: {entry.name}", family=f"{label}: {entry.family}")
            if original := earlier.get(contents[entry.name]):
                repeats.append((named, original))
            else:
                entries.append(named)
        for name, text in contents.items():
            earlier.setdefault(text, f"{label}: {name}")
    baseline = parts[0].baseline and f"{labels[0]}: {parts[0].baseline}"
    return Results({part.path: part.manifest for part in parts}, entries, baseline, repeats)


def _contents(results: Results, variant: str) -> str:
    """All that a variant's rows depend on, in every environment."""
    facts = []
    for entry in results.entries:
        if entry.name == variant:
            seeds = {seed: (r.status, r.evaluations) for seed, r in entry.seeds.items()}
            facts += [entry.env, entry.saved["key"], entry.code]
            facts += [entry.threshold, entry.scale, seeds]
    return json.dumps(facts)  # as text, in which NaN equals NaN
