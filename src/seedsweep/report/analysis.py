"""The tables that go beyond the means: comparisons, spread, sample efficiency and aggregates."""

import math
from collections.abc import Iterator

import numpy as np

from seedsweep.config.run import MAX_SEEDS
from seedsweep.core.records import Array
from seedsweep.report import statistics
from seedsweep.report.formats import Table, interval, number
from seedsweep.report.results import Entry, Results

ALPHA = 1 - statistics.CONFIDENCE


def baseline_name(results: Results) -> str:
    return results.baseline or results.entries[0].name


def _pairs(results: Results) -> list[tuple[Entry, Entry]]:
    pairs = []
    for entries in results.by_env.values():
        finished = [entry for entry in entries if entry.finished]
        for baseline in (entry for entry in finished if entry.name == baseline_name(results)):
            pairs += [(entry, baseline) for entry in finished if entry is not baseline]
    return pairs


def comparison_table(results: Results) -> Table:
    pairs = _pairs(results)
    tests = [statistics.compare(a.final("mean_return"), b.final("mean_return")) for a, b in pairs]
    rows, places = [], results.decimals("mean_return")
    adjusted = statistics.holm([test.p_value for test in tests])
    for (entry, baseline), test, p_value in zip(pairs, tests, adjusted, strict=True):
        verdict = "better" if test.difference.centre > 0 else "worse"
        verdict = verdict if p_value < ALPHA else "cannot tell"
        needed = "" if p_value < ALPHA else _seeds_needed(entry, baseline, ALPHA / len(pairs))
        for what, condition in entry.conditions.items():
            verdict += f" (other {what})" * (condition != baseline.conditions[what])
        verdict += " (seeds missing)" * any(
            len(e.finished) < len(e.seeds) for e in (entry, baseline)
        )
        verdict += "".join(f" ({caveat})" for caveat in _search_caveats(entry, baseline))
        low, high = entry.possible("mean_return")
        base_low, base_high = baseline.possible("mean_return")
        difference = test.difference.within(low - base_high, high - base_low)
        shown = "<0.001" if p_value < 0.001 else number(p_value, 3)
        cells = [interval(difference, places), shown, number(test.improvement, 2), needed, verdict]
        rows.append([entry.env, entry.name, *cells])
    headers = [
        "env",
        "variant",
        "difference in return",
        "p",
        "P(improvement)",
        "seeds needed",
        "verdict",
    ]
    note = (
        f"Against {baseline_name(results)}, by Welch's test. p has Holm's correction over these "
        "rows; the 95% intervals do not. Cannot tell does not mean equal. Seeds needed is about "
        "how many of each would show a true difference of the observed size, four times in five."
    )
    return Table("Comparisons", headers, rows, [note])


def _seeds_needed(entry: Entry, baseline: Entry, level: float) -> str:
    count = statistics.seeds_needed(
        entry.final("mean_return"), baseline.final("mean_return"), level
    )
    if math.isnan(count):
        return ""
    # To two figures, and more than there are: these were too few.
    count = max(float(f"{count:.2g}"), min(len(entry.finished), len(baseline.finished)) + 1)
    return f"about {count:,.0f}" if count <= MAX_SEEDS else f"over {MAX_SEEDS:,}"


def _search_caveats(entry: Entry, baseline: Entry) -> Iterator[str]:
    """Tuning that was unequal, or that a wider range might have improved."""
    if entry.saved["searched"] and not baseline.saved["searched"]:
        yield "searched, but the baseline was not"
    if baseline.saved["searched"] and not entry.saved["searched"]:
        yield "only the baseline was searched"
    for whose, side in (("", entry), ("the baseline's ", baseline)):
        if keys := side.saved["at_edge"]:
            yield f"{whose}{', '.join(keys)} at the edge of the values tried"


def efficiency_table(results: Results) -> Table:
    rows: list[list[str]] = []
    areas, places = {}, results.decimals("mean_return")
    for entry in results.entries:
        if not entry.finished or np.count_nonzero(entry.curve("eval_at")[0]) < 2:
            continue  # one evaluation after training is no curve
        cells = ["", ""]
        if entry.solved is not None:
            steps = entry.steps_to_solve()
            median = statistics.censored_median(steps)
            reached = f"{np.isfinite(steps).sum()}/{len(entry.seeds)}"
            cells = [reached, number(median, 0) if math.isfinite(median) else "never"]
        area = statistics.mean_interval(entry.areas, *entry.possible("mean_return"))
        areas[len(rows)] = entry.env, area.centre
        rows.append([entry.env, entry.name, interval(area, places), *cells])
    headers = ["env", "variant", "area under curve", "ever solved", "median steps to solve"]
    note = (
        "Area is the mean return over the budget. Steps run to the first evaluation that solves "
        "the task; the median counts the seeds that never did, so it needs most to have."
    )
    return Table("Sample efficiency", headers, rows, [note]).mark_best(2, areas)


def spread_table(results: Results) -> Table:
    rows, places = [], results.decimals("mean_return")
    for entry in (entry for entry in results.entries if entry.finished):
        scores, seeds = entry.final("mean_return"), list(entry.finished)
        quartiles = (number(x, places) for x in np.quantile(scores, [0, 0.25, 0.5, 0.75, 1]))
        worst = ", ".join(str(seeds[index]) for index in np.argsort(scores, kind="stable")[:3])
        rows.append([entry.env, entry.name, *quartiles, worst])
    headers = ["env", "variant", "min", "25%", "median", "75%", "max", "worst seeds"]
    return Table("Spread of single seeds", headers, rows)


def value_table(results: Results) -> Table:
    rows, places, loss_places = (
        [],
        results.decimals("discounted_return"),
        min(results.decimals("loss"), 5),
    )
    for entry in results.entries:
        predicted, realised = entry.final("predicted_value"), entry.final("discounted_return")
        if entry.finished and not np.isnan(predicted).any():
            cells = [
                interval(entry.interval(c), places)
                for c in ("predicted_value", "discounted_return")
            ]
            cells.append(interval(statistics.mean_interval(predicted - realised), places))
            rows.append(
                [entry.env, entry.name, *cells, number(entry.final("loss").mean(), loss_places)]
            )
    headers = ["env", "variant", "predicted", "realised", "overestimate", "training loss"]
    note = (
        "The agent's value of the start state, beside the discounted return that it then earned. "
        "A time limit cuts the second short, but not the first."
    )
    return Table("Predicted and realised value", headers, rows, [note])


def score_range(results: Results, entry: Entry) -> tuple[float, float, str] | None:
    """The returns that normalise to 0 and 1, and their origin. No other variant moves them."""
    saved = entry.saved
    if given := results.manifests[entry.root]["score_ranges"].get(entry.env):
        return given[0], given[1], "as the experiment states"
    if scores := saved.get("random_and_human"):
        return scores[0], scores[1], "random to human"
    if exact := saved.get("exact"):
        return exact["random"]["mean_return"], exact["optimal"]["mean_return"], "random to optimal"
    if known := saved["score_range"]:
        return known[0], known[1], "the worst possible to about the best"
    return None


def unscaled(results: Results) -> list[str]:
    """The environments that keep the variants from being compared across all of them."""
    envs = [entry.env for entry in results.entries if not score_range(results, entry)]
    return list(dict.fromkeys(envs)) if len(results.by_env) > 1 else []


def normalised_scores(results: Results) -> dict[str, list[Array]]:
    """For each variant that has finished seeds and a scale in every one of several environments."""
    scores: dict[str, list[Array]] = {}
    for entry in results.entries:
        if entry.finished and (scale := score_range(results, entry)):
            normalised = (entry.final("mean_return") - scale[0]) / (scale[1] - scale[0] or 1)
            scores.setdefault(entry.name, []).append(normalised)
    count = len(results.by_env)
    return {name: parts for name, parts in scores.items() if len(parts) == count > 1}


def aggregate_table(results: Results) -> Table:
    scores, rows, means = normalised_scores(results), list[list[str]](), {}
    baseline = scores.get(baseline_name(results))
    for name, parts in scores.items():
        pairs = zip(parts, baseline, strict=True) if baseline and parts is not baseline else ()
        chances = [statistics.compare(own, other).improvement for own, other in pairs]
        improvement = number(float(np.mean(chances)), 2) if chances else ""
        mean = statistics.interquartile_mean(parts)
        means[len(rows)] = "", mean.centre
        rows.append([name, interval(mean, 3), improvement])
    ranges = {(e.env, *scale): 0 for e in results.entries if (scale := score_range(results, e))}
    scales = "; ".join(f"{env} {low:.4g} to {high:.4g}, {why}" for env, low, high, why in ranges)
    notes = [
        f"Returns are normalised to 0-1: {scales}.",
        "The 95% interval is a stratified bootstrap, which is too narrow below about 10 seeds.",
    ]
    headers = ["variant", "interquartile mean", f"P(improvement on {baseline_name(results)})"]
    return Table("Across environments", headers, rows, notes, labels=1).mark_best(1, means)
