"""The panels of learning curves, diagnostics, performance profiles and sensitivity."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from seedsweep.core.records import Array
from seedsweep.report import statistics
from seedsweep.report.analysis import normalised_scores
from seedsweep.report.plots import Lines, Panel, Styles, in_rows, styles
from seedsweep.report.results import EVALUATION_COLUMNS, SEARCH_COLUMNS, Entry, Results
from seedsweep.report.summary import exact_rows

ROUND_STEPS = [1, 2, 2.5, 5, 10]
MOST_RUNNING = 16  # unfinished seeds drawn for a variant
Rows = Iterator[list[Panel]]


def looks(results: Results) -> Styles:
    return styles(entry.name for entry in results.entries)


def _band(axes: Axes, x: Array, values: Array, bounds: tuple[Any, Any], **style: Any) -> Any:
    """`values` is [seeds, points]. A point that some seed lacks is the mean of the others."""
    seeds = pd.DataFrame(values[:, is_seen := ~np.isnan(values).all(0)])
    x, mean = x[is_seen], seeds.mean().to_numpy()
    if len(values) == 2:  # their band is 13 times their gap, and would flatten the curve
        axes.plot(x, seeds.T, color=style["color"], alpha=0.5, linewidth=0.5)
    elif len(values) > 2:
        margin = statistics.t_margin(seeds.std().to_numpy(), seeds.count().to_numpy())
        low, high = np.clip([mean - margin, mean + margin], *bounds)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    return axes.plot(x, mean, markevery=max(1, len(x) // 10), **style)[0]


def _curve(entries: list[Entry], column: str, look: Styles, unit: str, axes: Axes) -> Lines:
    lines = {}
    for entry in entries:
        across = "eval_at" if entry.unit == unit else "env_steps"
        if not np.isnan(values := entry.curve(column)).all():
            x, style = entry.curve(across).mean(0), look[entry.name]
            lines[entry.name] = _band(axes, x, values, entry.possible(column), **style)
        for result in entry.running[:MOST_RUNNING]:
            x, y = (
                [row.get(name, np.nan) for row in result.evaluations] for name in (across, column)
            )
            style = look[entry.name] | {"linewidth": 0.6, "fillstyle": "none", "markevery": [-1]}
            [lines[f"{entry.name} (unfinished)"]] = axes.plot(x, y, **style)
    exact = exact_rows(entries)
    for name, dashes in (("optimal (exact)", "--"), ("random (exact)", ":")):
        if (level := exact.get(name, {}).get(column)) is not None:
            lines[name] = axes.axhline(level, color="0.45", linestyle=dashes, linewidth=1)
    axes.set_xlabel("environment steps" if unit == "steps" else "episodes")
    axes.set_ylabel(column.replace("_", " "))
    is_running = any(entry.running for entry in entries)
    axes.set_title(entries[0].env + (" (unfinished)" if is_running else ""), loc="left")
    axes.set_xlim(left=0)
    if column == "success_rate":
        axes.set_ylim(-0.03, 1.03)
    axes.xaxis.set(
        major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5, steps=ROUND_STEPS)
    )
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=ROUND_STEPS))
    return lines


def _columns(entries: list[Entry]) -> list[str]:
    """Those that hold some number. A seed or two of each variant is enough to tell."""
    seeds = [r for entry in entries for r in [*entry.finished.values()][:2] + entry.running[:2]]
    rows = [row for result in seeds for row in result.evaluations]
    return list(dict.fromkeys(name for row in rows for name, x in row.items() if not np.isnan(x)))


def _panel(results: Results, entries: list[Entry], column: str, unit: str = "steps") -> Panel:
    return Panel(
        f"{entries[0].env}-{column}", partial(_curve, entries, column, looks(results), unit)
    )


def curves(results: Results) -> Rows:
    """Return against steps, and success against the budget's unit."""
    for entries in results.by_env.values():
        unit = "episodes" if all(entry.unit == "episodes" for entry in entries) else "steps"
        if columns := _columns(entries):
            success = [_panel(results, entries, "success_rate", unit)]
            yield [
                _panel(results, entries, "mean_return"),
                *(success if "success_rate" in columns else []),
            ]


def diagnostics(results: Results) -> Rows:
    """The training return, the loss, and whatever the agents log."""
    for entries in results.by_env.values():
        columns = [
            name for name in _columns(entries) if name == "loss" or name not in EVALUATION_COLUMNS
        ]
        yield from in_rows([_panel(results, entries, column) for column in columns])


def profiles(results: Results) -> Rows:
    def draw(axes: Axes) -> Lines:
        pooled = np.concatenate([part for parts in scores.values() for part in parts])
        levels = np.linspace(min(pooled.min(), 0) - 0.02, max(pooled.max(), 1) + 0.02, 300)
        axes.set(xlabel="normalised return", ylabel="share of seeds above it", ylim=(-0.03, 1.03))
        return {
            name: axes.plot(levels, statistics.profile(parts, levels), markevery=30, **look[name])[
                0
            ]
            for name, parts in scores.items()
        }

    look = looks(results)
    if scores := normalised_scores(results):
        yield [Panel("profiles", draw)]


def sensitivity(results: Results) -> Rows:
    """The return against each varied key. Each seed is first averaged over the other keys."""
    frame, look = results.search, styles(results.search["variant"])
    for (env, stage), own in frame.groupby(["env", "stage"], sort=False):
        column = "mean_return" if own["mean_return"].notna().any() else "area"
        own, possible = own.dropna(subset=column), results.by_env[env][0].possible("mean_return")
        keys = [key for key in own if key not in SEARCH_COLUMNS and own[key].nunique() > 1]
        title = f"{env}, on validation seeds" if stage == "search" else env
        for _, settings in own.groupby("variant"):
            varied = settings[keys].dropna(axis=1, how="all")
            if len(varied.drop_duplicates()) < varied.nunique().prod():  # it is no whole grid
                title = f"{env}; the other keys differ between points"
        draw = partial(_against_key, own, column, look, possible, title)
        yield from in_rows([Panel(f"{env}-{stage}-{key}", partial(draw, key)) for key in keys])


def _against_key(
    frame: pd.DataFrame, column: str, look: Styles, possible: Any, title: str, key: str, axes: Axes
) -> Lines:
    frame, lines = frame.dropna(subset=key), {}
    values = frame[key].unique().tolist()
    is_numeric = all(type(value) in (int, float) for value in values)
    for name, own in frame.groupby("variant", sort=False):
        x = own[key] if is_numeric else own[key].map(values.index)
        by_seed = own.assign(x=x).pivot_table(column, "seed", "x")
        x, means = by_seed.columns.to_numpy(float), by_seed.mean().to_numpy()
        margin = statistics.t_margin(by_seed.std().to_numpy(), by_seed.count().to_numpy())
        reach = np.abs(np.clip([means - margin, means + margin], *possible) - means)
        lines[name] = axes.errorbar(x, means, reach, capsize=2, elinewidth=0.7, **look[name]).lines[
            0
        ]
    if not is_numeric:
        axes.set_xticks(range(len(values)), list(map(str, values)))
    elif min(values) > 0 and max(values) >= 8 * min(values):
        axes.set_xscale("log")
        locator = LogLocator(subs=(1, 3) if max(values) < 300 * min(values) else (1,))
        axes.xaxis.set(major_locator=locator, minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=ROUND_STEPS))
    axes.set(xlabel=key, ylabel="final return" if column == "mean_return" else "area under curve")
    axes.set_title(title, loc="left")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=ROUND_STEPS))
    return lines
