"""The panels of learning curves, diagnostics and performance profiles."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from seedsweep.core.records import Array
from seedsweep.report import statistics
from seedsweep.report.analysis import normalised_scores
from seedsweep.report.entry import Entry
from seedsweep.report.plots import Lines, Panel, Styles, in_rows, round_ticks, styles
from seedsweep.report.results import EVALUATION_COLUMNS, Results
from seedsweep.report.summary import exact_rows

MOST_RUNNING = 16  # unfinished seeds drawn for a variant
RUNNING_STYLE: dict[str, Any] = {"linewidth": 0.6, "fillstyle": "none", "markevery": [-1]}
SHARE_LIMITS = (-0.03, 1.03)


def variant_styles(results: Results) -> Styles:
    return styles(entry.name for entry in results.entries)


def curves(results: Results) -> Iterator[list[Panel]]:
    """Return against steps, and success against the budget's unit."""
    for env, entries in results.by_env.items():
        if columns := _columns(entries):
            row = [_panel(results, env, "mean_return")]
            if "success_rate" in columns:
                unit = "episodes" if all(entry.unit == "episodes" for entry in entries) else "steps"
                row.append(_panel(results, env, "success_rate", unit))
            yield row


def diagnostics(results: Results) -> Iterator[list[Panel]]:
    """The training return, the loss, and whatever the agents log."""
    for env, entries in results.by_env.items():
        names = [n for n in _columns(entries) if n == "loss" or n not in EVALUATION_COLUMNS]
        yield from in_rows([_panel(results, env, name) for name in names])


def profiles(results: Results) -> Iterator[list[Panel]]:
    if scores := normalised_scores(results):
        yield [Panel("profiles", partial(_draw_profiles, scores, variant_styles(results)))]


def _columns(entries: list[Entry]) -> list[str]:
    """Those that hold some number. A seed or two of each variant is enough to tell."""
    seeds = [r for entry in entries for r in [*entry.finished.values()][:2] + entry.running[:2]]
    rows = [row for result in seeds for row in result.evaluations]
    return list(dict.fromkeys(name for row in rows for name, x in row.items() if not np.isnan(x)))


def _panel(results: Results, env: str, column: str, unit: str = "steps") -> Panel:
    draw = partial(_draw_curves, results.by_env[env], column, variant_styles(results), unit)
    return Panel(f"{env}-{column}", draw)


def _draw_curves(entries: list[Entry], column: str, looks: Styles, unit: str, axes: Axes) -> Lines:
    lines = {}
    for entry in entries:
        look, across = looks[entry.name], "eval_at" if entry.unit == unit else "env_steps"
        if not np.isnan(values := entry.curve(column)).all():
            x = entry.curve(across).mean(axis=0)
            lines[entry.name] = _draw_mean(axes, x, values, entry.possible(column), look)
        for result in entry.running[:MOST_RUNNING]:
            points = pd.DataFrame(result.evaluations, columns=[across, column]).to_numpy(float)
            [lines[f"{entry.name} (unfinished)"]] = axes.plot(*points.T, **look | RUNNING_STYLE)
    exact = exact_rows(entries)
    for name, dashes in (("optimal (exact)", "--"), ("random (exact)", ":")):
        if (level := exact.get(name, {}).get(column)) is not None:
            lines[name] = axes.axhline(level, color="0.45", linestyle=dashes, linewidth=1)
    is_running = any(entry.running for entry in entries)
    axes.set_title(entries[0].env + (" (unfinished)" if is_running else ""))
    axes.set_xlabel("environment steps" if unit == "steps" else "episodes")
    axes.set_ylabel(column.replace("_", " "))
    axes.set_xlim(left=0)
    if column == "success_rate":
        axes.set_ylim(SHARE_LIMITS)
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=round_ticks())
    axes.yaxis.set_major_locator(round_ticks())
    if np.abs(axes.get_ylim()).max() >= 1e4:  # so many digits would push the label off the figure
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    return lines


def _draw_mean(
    axes: Axes, x: Array, values: Array, possible: tuple[float, float], look: dict[str, Any]
) -> Line2D:
    """`values` is [seeds, points]. A point that some seed lacks is the mean of the others."""
    is_seen = ~np.isnan(values).all(axis=0)
    x, values = x[is_seen], values[:, is_seen]
    means, lower, upper = statistics.mean_band(pd.DataFrame(values), *possible)
    if len(values) == 2:  # their band is 13 times their gap, and would flatten the curve
        axes.plot(x, values.T, color=look["color"], alpha=0.5, linewidth=0.5)
    elif len(values) > 2:
        axes.fill_between(x, lower, upper, color=look["color"], alpha=0.15, linewidth=0)
    return axes.plot(x, means, markevery=max(1, len(x) // 10), **look)[0]


def _draw_profiles(scores: dict[str, list[Array]], looks: Styles, axes: Axes) -> Lines:
    pooled = np.concatenate([seeds for by_env in scores.values() for seeds in by_env])
    levels = np.linspace(min(pooled.min(), 0) - 0.02, max(pooled.max(), 1) + 0.02, 300)
    lines = {}
    for name, by_env in scores.items():
        shares = statistics.profile(by_env, levels)
        [lines[name]] = axes.plot(levels, shares, markevery=30, **looks[name])
    axes.set(xlabel="normalised return", ylabel="share of seeds above it", ylim=SHARE_LIMITS)
    return lines
