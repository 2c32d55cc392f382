"""Checking a rerun against an experiment's committed reference table."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from seedsweep.core.records import Array
from seedsweep.report.formats import Table, number
from seedsweep.report.publish import all_tables, as_markdown, write_csv
from seedsweep.report.results import Results
from seedsweep.report.statistics import smallest_p_value, tidy
from seedsweep.store import atomic
from seedsweep.store.rows import as_text

IDENTICAL, CONSISTENT, DIFFERENT = "identical", "statistically consistent", "different"
FALSE_ALARM = 0.005  # the most that a sound rerun fails, over all rows together
TOLERANCE = 0.02  # of the reference mean: a smaller gap is never a failure
MEASURES = ("final_return", "area")


class Verdict(NamedTuple):
    env: str
    variant: str
    reference: float
    rerun: float
    verdict: str
    reason: str = ""


def per_seed(results: Results) -> pd.DataFrame:
    rows = []
    for entry in results.entries:
        returns, areas = tidy(entry.final("mean_return")), tidy(entry.areas)
        seeds = zip(entry.finished, returns, areas, strict=True)
        rows += [(entry.env, entry.name, *seed) for seed in seeds]
    return pd.DataFrame(rows, columns=["env", "variant", "seed", *MEASURES])


def update(results: Results, path: Path) -> None:
    """Write the scores of every seed, and beside them the tables and curves for readers."""
    path.parent.mkdir(exist_ok=True)
    write_csv(path, per_seed(results))
    atomic.write(path.with_suffix(".md"), as_markdown(results, all_tables(results)))
    atomic.write(path.with_suffix(".png"), (results.path / "curves.png").read_bytes())


def check(results: Results, path: Path) -> list[Verdict]:
    saved = pd.read_csv(path, dtype={"env": str, "variant": str})
    saved = saved.assign(**{measure: tidy(saved[measure]) for measure in MEASURES})
    before = dict(list(saved.groupby(["env", "variant"], sort=False)))
    groups = per_seed(results).groupby(["env", "variant"], sort=False)
    after = {tuple(map(as_text, names)): rows for names, rows in groups}
    level = FALSE_ALARM / (len(before | after) * len(MEASURES))  # Bonferroni's correction
    return [_judge(key, before.get(key), after.get(key), level) for key in before | after]


def _judge(
    names: tuple[str, ...], before: pd.DataFrame, after: pd.DataFrame, level: float
) -> Verdict:
    means = [math.nan if rows is None else rows["final_return"].mean() for rows in (before, after)]
    row = Verdict(names[0], names[1], means[0], means[1], DIFFERENT)
    if before is None or after is None:
        return row._replace(reason="not in the reference" if before is None else "not in this run")
    shared = after.merge(before, on=["seed", *MEASURES])
    if len(shared) == len(before) == len(after):
        return row._replace(verdict=IDENTICAL)
    for measure in MEASURES:
        if differs(before[measure].to_numpy(), after[measure].to_numpy(), level):
            gap = f"{number(before[measure].mean())} to {number(after[measure].mean())}"
            return row._replace(reason=f"{measure.replace('_', ' ')} went from {gap}")
    if smallest_p_value(len(before), len(after)) >= level:
        return row._replace(verdict=CONSISTENT, reason="too few seeds to show a difference")
    return row._replace(verdict=CONSISTENT)


def differs(before: Array, after: Array, level: float) -> bool:
    """A permutation test, which holds its level for any distribution, even one with no variance."""
    if abs(after.mean() - before.mean()) <= TOLERANCE * abs(before.mean()):
        return False
    if min(len(before), len(after)) < 2:
        return False

    def gap(first: Array, second: Array, axis: int) -> Array:
        return np.asarray(first.mean(axis) - second.mean(axis))

    for resamples in (200, math.ceil(10 / level)):  # a few settle most rows
        test = scipy.stats.permutation_test(
            (before, after), gap, n_resamples=resamples, batch=2000, rng=0
        )
        if test.pvalue > 0.1:
            return False
    return bool(test.pvalue < level)


def text(verdicts: list[Verdict]) -> str:
    rows = [
        [v.env, v.variant, v.verdict, v.reason, number(v.reference), number(v.rerun)]
        for v in verdicts
    ]
    headers = ["env", "variant", "verdict", "", "reference", "this run"]
    note = (
        f"Different: final return or area moved by over {TOLERANCE:.0%}, and by more than chance "
        f"allows. A sound rerun fails at most {FALSE_ALARM:.1%} of the time."
    )
    return Table("Against the reference", headers, rows, notes=[note], labels=4).text()
