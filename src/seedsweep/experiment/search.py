"""Choosing each variant's best settings on validation seeds, which the table never uses."""

import statistics
from pathlib import Path
from typing import Any

from seedsweep.config.experiment import Experiment, Variant
from seedsweep.errors import UserError
from seedsweep.store.seeds import SeedFolder


def scores(root: Path, experiment: Experiment) -> list[dict[str, Any]]:
    """One row per candidate. One with a failed seed has no mean, and cannot win."""
    rows, search = [], experiment.search
    for candidate in experiment.variants:
        if candidate.candidate_of:
            results = [SeedFolder(root, candidate.key, seed).result() for seed in search.seed_list]
            measures = [result.measures for result in results]
            values = [
                own.get("area" if search.metric == "area" else "mean_return") for own in measures
            ]
            finished = [value for value in values if value is not None]
            mean = statistics.fmean(finished) if len(finished) == len(values) else None
            names = {"env": candidate.env, "variant": candidate.candidate_of, "key": candidate.key}
            failure = next((result.failure for result in results if result.failure), None)
            found = {"scores": values, "measures": measures, "mean": mean, "failure": failure}
            rows.append(names | {"settings": candidate.searched} | found)
    return rows


def winners(experiment: Experiment, rows: list[dict[str, Any]]) -> list[Variant]:
    """The experiment's variants, with each search replaced by its best candidate."""
    means = {row["key"]: row["mean"] for row in rows}
    rivals: dict[tuple[str, str], list[Variant]] = {}
    for variant in experiment.variants:
        rivals.setdefault((variant.env, variant.candidate_of or variant.name), []).append(variant)
    chosen = []
    for (env, name), candidates in rivals.items():
        sound = [c for c in candidates if not c.candidate_of or means[c.key] is not None]
        if not sound:
            cause = next(row["failure"] for row in rows if row["key"] == candidates[0].key)
            raise UserError(f"Every setting of {name} had a failed seed in {env}. First: {cause}")
        best = max(sound, key=lambda candidate: means.get(candidate.key, 0))
        chosen.append(
            best.changed(name=name, candidate_of=None, at_edge=_at_edge(best, candidates))
        )
    return chosen


def _at_edge(best: Variant, candidates: list[Variant]) -> list[str]:
    """The numeric keys whose winning value is the lowest or the highest that was tried."""
    keys = []
    for key, value in best.searched.items():
        tried = {repr(c.searched[key]): c.searched[key] for c in candidates}.values()
        is_range = len(tried) > 1 and all(type(other) in (int, float) for other in tried)
        if is_range and value in (min(tried), max(tried)):
            keys.append(key)
    return keys
