"""Choosing each variant's best settings on validation seeds, which the table never uses."""

import statistics
from pathlib import Path
from typing import Any

from seedsweep.config.experiment import Experiment, Search, Variant
from seedsweep.errors import UserError
from seedsweep.store.seeds import SeedFolder


def validation(experiment: Experiment) -> Experiment:
    """The candidates alone, on the search's seeds."""
    candidates = [variant for variant in experiment.variants if variant.candidate_of]
    settings = experiment.settings.model_copy(update={"seeds": experiment.search.seed_list})
    changes = {"variants": candidates, "settings": settings, "baseline": None}
    return experiment.model_copy(update=changes)


def conclude(experiment: Experiment, root: Path) -> tuple[Experiment, dict[str, Any]]:
    """The experiment with each search replaced by its winner, and the manifest's account of it."""
    search = experiment.search
    rows = [_score(v, search, root) for v in experiment.variants if v.candidate_of]
    winners = experiment.model_copy(update={"variants": _winners(experiment.variants, rows)})
    return winners, search.model_dump() | {"candidates": rows}


def _score(candidate: Variant, search: Search, root: Path) -> dict[str, Any]:
    """One with a failed seed has no mean, and cannot win."""
    results = [SeedFolder(root, candidate.key, seed).result() for seed in search.seed_list]
    measures = [result.measures for result in results]
    scores: list[Any] = [own.get(search.column) for own in measures]
    return {
        "env": candidate.env,
        "variant": candidate.candidate_of,
        "key": candidate.key,
        "settings": candidate.searched,
        "scores": scores,
        "measures": measures,
        "mean": statistics.fmean(scores) if all(measures) else None,
        "failure": next((result.failure for result in results if result.failure), None),
    }


def _winners(variants: list[Variant], rows: list[dict[str, Any]]) -> list[Variant]:
    """A variant that was not searched is its own only candidate."""
    means = {row["key"]: row["mean"] for row in rows}
    rivals: dict[tuple[str, str], list[Variant]] = {}
    for variant in variants:
        rivals.setdefault((variant.env, variant.candidate_of or variant.name), []).append(variant)
    chosen = []
    for (env, name), candidates in rivals.items():
        sound = [c for c in candidates if not c.candidate_of or means[c.key] is not None]
        if not sound:
            cause = next(row["failure"] for row in rows if row["key"] == candidates[0].key)
            raise UserError(f"Every setting of {name} had a failed seed in {env}. First: {cause}")
        best = max(sound, key=lambda candidate: means.get(candidate.key, 0))
        at_edge = _at_edge(best, candidates)
        chosen.append(best.changed(name=name, candidate_of=None, at_edge=at_edge))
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
