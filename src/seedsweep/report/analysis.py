"""The tables that go beyond the means: comparisons, sample efficiency, spread and aggregates."""

import math
from collections.abc import Iterator

import numpy as np

from seedsweep.config.run import MAX_SEEDS
from seedsweep.core.records import Array
from seedsweep.report import statistics
from seedsweep.report.entry import Entry
from seedsweep.report.formats import Table, interval, number
from seedsweep.report.results import Results

ALPHA = 1 - statistics.CONFIDENCE


def baseline_name(results: Results) -> str:
    return results.baseline or results.entries[0].name


def comparison_table(results: Results) -> Table:
    columns = ["difference in return", "p", "P(improvement)", "seeds needed", "verdict"]
    note = (
        f"Against {baseline_name(results)}, by Welch's test. p has Holm's correction over these "
        "rows; the 95% intervals do not. Cannot tell does not mean equal. Seeds needed is about "
        "how many of each would show a true difference of the observed size, four times in five."
    )
    table = Table("Comparisons", ["env", "variant", *columns], notes=[note])
    pairs, decimals = _pairs(results), results.decimals("mean_return")
    tests = [statistics.compare(a.final("mean_return"), b.final("mean_return")) for a, b in pairs]
    p_values = statistics.holm([test.p_value for test in tests])
    for (entry, baseline), test, p_value in zip(pairs, tests, p_values, strict=True):
        if p_value < ALPHA:
            verdict, needed = "better" if test.difference.centre > 0 else "worse", ""
        else:
            verdict, needed = "cannot tell", _seeds_needed(entry, baseline, ALPHA / len(pairs))
        low, high = entry.possible("mean_return")
        baseline_low, baseline_high = baseline.possible("mean_return")
        difference = test.difference.within(low - baseline_high, high - baseline_low)
        table.add(
            entry.env,
            entry.name,
            interval(difference, decimals),
            "<0.001" if p_value < 0.001 else number(p_value, 3),
            number(test.improvement, 2),
            needed,
            verdict + "".join(f" ({caveat})" for caveat in _caveats(entry, baseline)),
        )
    return table


def _pairs(results: Results) -> list[tuple[Entry, Entry]]:
    """Each variant with the baseline of its environment."""
    pairs = []
    for entries in results.by_env.values():
        finished = {entry.name: entry for entry in entries if entry.finished}
        if baseline := finished.pop(baseline_name(results), None):
            pairs += [(entry, baseline) for entry in finished.values()]
    return pairs


def _seeds_needed(entry: Entry, baseline: Entry, level: float) -> str:
    scores, baseline_scores = entry.final("mean_return"), baseline.final("mean_return")
    count = statistics.seeds_needed(scores, baseline_scores, level)
    if math.isnan(count):
        return ""
    too_few = min(len(scores), len(baseline_scores))
    count = max(float(f"{count:.2g}"), too_few + 1)
    return f"about {count:,.0f}" if count <= MAX_SEEDS else f"over {MAX_SEEDS:,}"


def _caveats(entry: Entry, baseline: Entry) -> Iterator[str]:
    """The ways in which a comparison may be unfair."""
    for what, condition in entry.conditions.items():
        if condition != baseline.conditions[what]:
            yield f"other {what}"
    if entry.missing_seeds or baseline.missing_seeds:
        yield "seeds missing"
    if entry.saved["searched"] and not baseline.saved["searched"]:
        yield "searched, but the baseline was not"
    if baseline.saved["searched"] and not entry.saved["searched"]:
        yield "only the baseline was searched"
    for whose, side in (("", entry), ("the baseline's ", baseline)):
        if keys := side.saved["at_edge"]:
            yield f"{whose}{', '.join(keys)} at the edge of the values tried"


def efficiency_table(results: Results) -> Table:
    headers = ["env", "variant", "area under curve", "ever solved", "median steps to solve"]
    note = (
        "Area is the mean return over the budget. Steps run to the first evaluation that solves "
        "the task; the median counts the seeds that never did, so it needs most to have."
    )
    table = Table("Sample efficiency", headers, notes=[note], ranked="area under curve")
    decimals = results.decimals("mean_return")
    for entry in results.entries:
        if not entry.finished or np.count_nonzero(entry.curve("eval_at")[0]) < 2:
            continue  # one evaluation after training is no curve
        ever_solved = median_steps = ""
        if entry.solved is not None:
            steps = entry.steps_to_solve()
            ever_solved = f"{np.isfinite(steps).sum()}/{len(entry.seeds)}"
            median = np.median(steps)
            median_steps = number(median, 0) if math.isfinite(median) else "never"
        area = statistics.mean_interval(entry.areas, *entry.possible("mean_return"))
        cells = [interval(area, decimals), ever_solved, median_steps]
        table.add(entry.env, entry.name, *cells, score=area.centre, group=entry.env)
    return table


def spread_table(results: Results) -> Table:
    headers = ["env", "variant", "min", "25%", "median", "75%", "max", "worst seeds"]
    table, decimals = Table("Spread of single seeds", headers), results.decimals("mean_return")
    for entry in results.entries:
        if entry.finished:
            scores, seeds = entry.final("mean_return"), list(entry.finished)
            quartiles = [number(x, decimals) for x in np.quantile(scores, [0, 0.25, 0.5, 0.75, 1])]
            worst = [str(seeds[index]) for index in np.argsort(scores, kind="stable")[:3]]
            table.add(entry.env, entry.name, *quartiles, ", ".join(worst))
    return table


def value_table(results: Results) -> Table:
    headers = ["env", "variant", "predicted", "realised", "overestimate", "training loss"]
    note = (
        "The agent's value of the start state, beside the discounted return that it then earned. "
        "A time limit cuts the second short, but not the first."
    )
    table = Table("Predicted and realised value", headers, notes=[note])
    decimals = results.decimals("discounted_return")
    loss_decimals = min(results.decimals("loss"), 5)
    for entry in results.entries:
        predicted, realised = entry.final("predicted_value"), entry.final("discounted_return")
        if entry.finished and not np.isnan(predicted).any():
            table.add(
                entry.env,
                entry.name,
                interval(entry.interval("predicted_value"), decimals),
                interval(entry.interval("discounted_return"), decimals),
                interval(statistics.mean_interval(predicted - realised), decimals),
                number(entry.final("loss").mean(), loss_decimals),
            )
    return table


def normalised_scores(results: Results) -> dict[str, list[Array]]:
    """For each variant that has finished seeds and a scale in every one of several environments."""
    scores: dict[str, list[Array]] = {}
    for entries in results.by_env.values():  # so that all variants list them in one order
        for entry in entries:
            if entry.finished and entry.scale:
                normalised = entry.scale.normalise(entry.final("mean_return"))
                scores.setdefault(entry.name, []).append(normalised)
    if (env_count := len(results.by_env)) == 1:
        return {}
    return {name: by_env for name, by_env in scores.items() if len(by_env) == env_count}


def aggregate_table(results: Results) -> Table:
    baseline, scores = baseline_name(results), normalised_scores(results)
    scales = dict.fromkeys((entry.env, *entry.scale) for entry in results.entries if entry.scale)
    ranges = [f"{env} {low:.4g} to {high:.4g}, {origin}" for env, low, high, origin in scales]
    notes = [
        f"Returns are normalised to 0-1: {'; '.join(ranges)}.",
        "The 95% interval is a stratified bootstrap, which is too narrow below about 10 seeds.",
    ]
    headers = ["variant", "interquartile mean", f"P(improvement on {baseline})"]
    table = Table("Across environments", headers, notes=notes, labels=1, ranked=headers[1])
    for name, by_env in scores.items():
        improvement = math.nan
        if baseline in scores and name != baseline:
            chances = list(map(statistics.improvement, by_env, scores[baseline], strict=True))
            improvement = float(np.mean(chances))
        mean = statistics.interquartile_mean(by_env)
        table.add(name, interval(mean, 3), number(improvement, 2), score=mean.centre)
    return table
