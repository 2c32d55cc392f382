"""The main table: each variant's final evaluation, with all that a reader must know about it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from seedsweep.report.analysis import unscaled
from seedsweep.report.formats import Table, interval, number
from seedsweep.report.results import METRICS, Entry, Results
from seedsweep.report.statistics import Interval

MOST_CLIPPED = 0.01  # of a categorical head's targets
MOST_FAILURES = 5
EDITED = "WARNING: the environment's, network's or agent's code was edited after training."


def summary_table(results: Results) -> Table:
    rows: list[list[str]] = []
    returns, decimals = (
        {},
        [results.decimals("mean_return"), 3, min(2, results.decimals("mean_length"))],
    )
    for env, entries in results.by_env.items():
        for entry in entries:
            returns[len(rows)] = env, entry.summary["mean_return"]
            rows.append(_row(entry, decimals))
        for name, scores in exact_rows(entries).items():
            cells = [number(scores[metric], d) for metric, d in zip(METRICS, decimals, strict=True)]
            rows.append([env, name, "", "", *cells, "", "", "", ""])
    headers = ["env", "variant", "seeds", "steps", "return", "success", "length", "solved"]
    table = [[*headers, "frames", "human-normalised", "states met"], *rows]
    used = [at for at in range(len(table[0])) if at < 5 or any(row[at] for row in rows)]
    headers, *rows = ([row[at] for at in used] for row in table)
    notes = [*warnings(results), *_legend(results)]
    return Table("Final evaluation", headers, rows, notes).mark_best(
        headers.index("return"), returns
    )


def _row(entry: Entry, decimals: list[int]) -> list[str]:
    summary, finished = entry.summary, len(entry.finished)
    cells = [
        interval(Interval(*(summary[metric + end] for end in ("", "_low", "_high"))), places)
        for metric, places in zip(METRICS, decimals, strict=True)
    ]
    cells = [cell + "*" * _has_no_width(entry, m) for cell, m in zip(cells, METRICS, strict=True)]
    count = summary["solved_seeds"]
    solved = "" if count is None else f"{count}/{len(entry.seeds)}"
    states = entry.final("states_met").mean() if finished else None
    continuous = not entry.saved.get("exact")
    return [
        *(entry.env, entry.name, f"{finished} of {len(entry.seeds)}"),
        *(number(summary["env_steps"], 0), *cells, solved),
        *(number(summary.get("frames"), 0), number(summary.get("human_normalised"), 3)),
        number(states, 0) * continuous,
    ]


def _has_no_width(entry: Entry, metric: str) -> bool:
    return bool(entry.summary[f"{metric}_low"] == entry.summary[f"{metric}_high"])


def exact_rows(entries: list[Entry]) -> dict[str, dict[str, Any]]:
    """Once for each form of the environment. The form that most variants share goes unnamed."""
    forms: dict[str, list[Entry]] = {}
    for entry in entries:
        forms.setdefault(repr(entry.saved.get("exact") or {}), []).append(entry)
    rows: dict[str, dict[str, Any]] = {}
    for sharing in forms.values():
        is_usual = all(
            len(sharing) > len(other) for other in forms.values() if other is not sharing
        )
        whose = "" if is_usual else f" for {', '.join(entry.name for entry in sharing)}"
        table = sharing[0].saved.get("exact") or {}
        rows |= {f"{policy} (exact){whose}": scores for policy, scores in table.items()}
    return rows


def _never_happened(entry: Entry) -> Iterator[str]:
    """The parts of an algorithm that its budget did not reach."""
    algo = entry.config["algo"]
    if not entry.finished or entry.config["smoke"] or algo["kind"] == "random":
        return
    steps = entry.final("env_steps").min()
    if not entry.final("updates").all():
        yield "the budget ended before a seed's first update"
    if algo.get("target_network") and algo["target_every"] >= steps:
        yield f"the target network was never updated (algo.target_every={algo['target_every']})"
    if algo.get("noisy"):
        return
    span = algo.get("epsilon_steps") or algo.get("epsilon_fraction", 0) * steps
    elapsed = max(0, steps - algo["learning_starts"]) if algo.get("epsilon_waits") else steps
    if elapsed < span and (start := algo["epsilon_start"]) != (end := algo["epsilon_end"]):
        yield f"ε never reached {end:g}, and ended at {start + (end - start) * elapsed / span:.2f}"


def warnings(results: Results) -> Iterator[str]:
    entries = results.entries
    if any(m.get("smoke") for m in results.manifests.values()) or any(
        e.config["smoke"] for e in entries
    ):
        yield "Smoke run: this checks execution, not convergence."
    if any(manifest.get("edited") for manifest in results.manifests.values()):
        yield EDITED
    if results.is_searching:
        yield "PARTIAL: the search is not over. These are validation seeds, not results."
    if unfinished := sum(entry.count("unfinished") for entry in entries):
        yield f"PARTIAL: {unfinished} seeds are unfinished, and left out of the means."
    failures = list(failure_lines(entries))
    if failures:
        yield f"FAILED: {len(failures)} seeds. The means cover only those that finished."
        yield from failures[:MOST_FAILURES]
    if failed := results.failed_candidates:
        yield f"FAILED: {len(failed)} searched settings had a failed seed, and could not win."
    for entry in entries:
        if missed := "; ".join(_never_happened(entry)):
            yield f"{entry.name} in {entry.env}: {missed}."
        if (share := np.nan_to_num(entry.final("outside_support")).max(initial=0)) > MOST_CLIPPED:
            support = f"algo.support={entry.config['algo']['support']}"
            clipped = f"up to {share:.0%} of a seed's last targets lay outside {support}"
            yield f"{entry.name} in {entry.env}: {clipped}, and were clipped. Widen it."
        if keys := ", ".join(entry.saved["at_edge"]):
            yield f"{entry.name} in {entry.env}: its {keys} won at the edge of those tried."
        for note in dict.fromkeys(n for result in entry.seeds.values() for n in result.notes):
            yield f"{entry.name} in {entry.env}: {note}."
        if restarted := sum(result.restarted_episodes for result in entry.seeds.values()):
            yield f"{entry.name} in {entry.env}: {restarted} episodes began anew on resuming."
    for env, group in results.by_env.items():
        if len({entry.budget for entry in group if not entry.config["smoke"]}) > 1:
            yield f"Budgets differ in {env}. Give steps= to compare the variants on equal terms."
    if envs := unscaled(results):
        yield (
            f"No scale is known for {', '.join(envs)}. To compare across environments, give the "
            f"experiment's file score_ranges, as in `score_ranges: {{{envs[0]}: [0, 100]}}`."
        )


def failure_lines(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        for seed, result in entry.seeds.items():
            if cause := " ".join((result.failure or "").split()):
                yield f"{entry.name} in {entry.env}, seed {seed}: {cause}"


def _legend(results: Results) -> Iterator[str]:
    rules = dict.fromkeys(
        f"return {entry.threshold:g}+ in {entry.env}"
        if entry.threshold is not None
        else f"every episode a success in {entry.env}"
        for entry in results.entries
        if entry.solved is not None
    )
    solved = f" Solved: {'; '.join(rules)}." if rules else ""
    yield f"Means over seeds, with 95% t intervals.{solved}"
    if any(_has_no_width(entry, metric) for entry in results.entries for metric in METRICS):
        yield "* Zero width: every seed scored the same, which does not rule out rarer failures."
    for env, entries in results.by_env.items():
        for change in dict.fromkeys(
            e.changes for e in entries if e.changes and e.changes not in e.name
        ):
            names = ", ".join(entry.name for entry in entries if entry.changes == change)
            yield f"Evaluated with {change} in {env}: {names}."
    starts = [entry.config["algo"].get("init_from") for entry in results.entries]
    for start in dict.fromkeys(filter(None, starts)):
        names = ", ".join(
            dict.fromkeys(
                e.name for e, s in zip(results.entries, starts, strict=True) if s == start
            )
        )
        yield f"{names} began from the policies in {start}, whose steps are not counted."
    if "human_normalised" in results.summary:
        yield "Human and random Atari scores: Wang et al. 2016 and Mnih et al. 2015, no-op starts."
