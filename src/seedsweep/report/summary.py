"""The main table: each variant's final evaluation, with all that a reader must know about it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from seedsweep.report.entry import METRICS, Entry
from seedsweep.report.formats import Table, interval, number
from seedsweep.report.results import Results

MOST_CLIPPED = 0.01  # of a categorical head's targets
MOST_FAILURES = 5
EDITED = "WARNING: the environment's, network's or agent's code was edited after training."


def summary_table(results: Results) -> Table:
    headers = ["env", "variant", "seeds", "steps", "return", "success", "length", "solved"]
    headers += ["frames", "human-normalised", "states met"]
    notes = [*warnings(results), *_legend(results)]
    table = Table("Final evaluation", headers, notes=notes, ranked="return")
    decimals = {
        "mean_return": results.decimals("mean_return"),
        "success_rate": 3,
        "mean_length": min(2, results.decimals("mean_length")),
    }
    for env, entries in results.by_env.items():
        for entry in entries:
            table.add(*_cells(entry, decimals), score=entry.summary["mean_return"], group=env)
        for name, scores in exact_rows(entries).items():
            cells = [number(scores[metric], decimals[metric]) for metric in METRICS]
            table.add(env, name, "", "", *cells, "", "", "", "")
    _drop_empty_columns(table, after="return")
    return table


def _cells(entry: Entry, decimals: dict[str, int]) -> list[str]:
    summary, seeds = entry.summary, len(entry.seeds)
    intervals = []
    for metric in METRICS:
        mark = "*" if _has_no_width(entry, metric) else ""
        intervals.append(interval(entry.interval(metric), decimals[metric]) + mark)
    counts_states = entry.finished and not entry.saved.get("exact")  # of a binned space
    return [
        entry.env,
        entry.name,
        f"{summary['seeds']} of {seeds}",
        number(summary["env_steps"], 0),
        *intervals,
        "" if entry.solved is None else f"{summary['solved_seeds']}/{seeds}",
        number(summary.get("frames"), 0),
        number(summary.get("human_normalised"), 3),
        number(entry.final("states_met").mean(), 0) if counts_states else "",
    ]


def _drop_empty_columns(table: Table, after: str) -> None:
    for column in reversed(range(table.headers.index(after) + 1, len(table.headers))):
        if not any(row[column] for row in table.rows):
            for row in (table.headers, *table.rows):
                del row[column]


def _has_no_width(entry: Entry, metric: str) -> bool:
    _, low, high = entry.interval(metric)
    return low == high


def exact_rows(entries: list[Entry]) -> dict[str, dict[str, Any]]:
    """Once for each form of the environment. The form that most variants share goes unnamed."""
    forms: dict[str, list[Entry]] = {}
    for entry in entries:
        forms.setdefault(repr(entry.saved.get("exact") or {}), []).append(entry)
    rows = {}
    for sharing in forms.values():
        others = [other for other in forms.values() if other is not sharing]
        is_usual = all(len(sharing) > len(other) for other in others)
        whose = "" if is_usual else f" for {', '.join(entry.name for entry in sharing)}"
        for policy, scores in (sharing[0].saved.get("exact") or {}).items():
            rows[f"{policy} (exact){whose}"] = scores
    return rows


def warnings(results: Results) -> Iterator[str]:
    entries, manifests = results.entries, results.manifests.values()
    if any(record.get("smoke") for record in [*manifests, *(entry.config for entry in entries)]):
        yield "Smoke run: this checks execution, not convergence."
    if any(manifest.get("edited") for manifest in manifests):
        yield EDITED
    yield from _missing_seeds(results)
    for entry in entries:
        for warning in _warnings_of(entry):
            yield f"{entry.name} in {entry.env}: {warning}."
    for env, group in results.by_env.items():
        if len({entry.budget for entry in group if not entry.config["smoke"]}) > 1:
            yield f"Budgets differ in {env}. Give steps= to compare the variants on equal terms."
    unscaled = list(dict.fromkeys(entry.env for entry in entries if not entry.scale))
    if unscaled and len(results.by_env) > 1:
        yield (
            f"No scale is known for {', '.join(unscaled)}. To compare across environments, "
            "give the experiment's file score_ranges, as in "
            f"`score_ranges: {{{unscaled[0]}: [0, 100]}}`."
        )


def _missing_seeds(results: Results) -> Iterator[str]:
    if results.is_searching:
        yield "PARTIAL: the search is not over. These are validation seeds, not results."
    if unfinished := sum(entry.count("unfinished") for entry in results.entries):
        yield f"PARTIAL: {unfinished} seeds are unfinished, and left out of the means."
    failures = [
        f"{entry.name} in {entry.env}, seed {seed}: {' '.join(result.failure.split())}"
        for entry in results.entries
        for seed, result in entry.seeds.items()
        if result.failure
    ]
    if failures:
        yield f"FAILED: {len(failures)} seeds. The means cover only those that finished."
        yield from failures[:MOST_FAILURES]
    if failed := results.failed_candidates:
        yield f"FAILED: {len(failed)} searched settings had a failed seed, and could not win."


def _warnings_of(entry: Entry) -> Iterator[str]:
    if missed := "; ".join(_never_happened(entry)):
        yield missed
    clipped = np.nan_to_num(entry.final("outside_support")).max(initial=0)
    if clipped > MOST_CLIPPED:
        yield (
            f"up to {clipped:.0%} of a seed's last targets lay outside "
            f"algo.support={entry.config['algo']['support']}, and were clipped. Widen it"
        )
    if keys := ", ".join(entry.saved["at_edge"]):
        yield f"its {keys} won at the edge of those tried"
    yield from dict.fromkeys(note for result in entry.seeds.values() for note in result.notes)
    if restarted := sum(result.restarted_episodes for result in entry.seeds.values()):
        yield f"{restarted} episodes began anew on resuming"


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
        unnamed = [e.changes for e in entries if e.changes and e.changes not in e.name]
        for change in dict.fromkeys(unnamed):
            names = ", ".join(entry.name for entry in entries if entry.changes == change)
            yield f"Evaluated with {change} in {env}: {names}."
    continued: dict[str, list[str]] = {}
    for entry in results.entries:
        if start := entry.config["algo"].get("init_from"):
            continued.setdefault(start, []).append(entry.name)
    for start, variants in continued.items():
        names = ", ".join(dict.fromkeys(variants))
        yield f"{names} began from the policies in {start}, whose steps are not counted."
    for repeat, original in {entry.name: name for entry, name in results.repeats}.items():
        yield f"{repeat} has the same seeds and scores as {original}, so it is not listed again."
    if "human_normalised" in results.summary:
        yield "Human and random Atari scores: Wang et al. 2016 and Mnih et al. 2015, no-op starts."
