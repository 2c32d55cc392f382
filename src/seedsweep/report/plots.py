"""Learning curves with interval bands, and performance profiles."""

import io
import logging
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import matplotlib.backends.backend_agg  # now, and not once the user is waiting for the table
import matplotlib.backends.backend_pdf
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from seedsweep.core.records import Array
from seedsweep.report import statistics
from seedsweep.report.analysis import normalised_scores
from seedsweep.report.results import Entry, Results
from seedsweep.report.summary import exact_rows

# Okabe and Ito's colour-blind safe palette, without its yellow. Markers differ too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "os^Dv<>PX"
STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,
    "pdf.fonttype": 42,
}
PANEL_WIDTH, PANEL_HEIGHT = 4.2, 3.1  # inches
MOST_ROWS, MOST_IN_LEGEND = 60, 40

logging.getLogger("fontTools").setLevel(logging.WARNING)  # or it lists every glyph of a PDF

Styles = dict[str, dict[str, Any]]


def styles(results: Results) -> Styles:
    names = dict.fromkeys(entry.name for entry in results.entries)
    return {
        name: {"color": COLOURS[at % len(COLOURS)], "marker": MARKERS[at % len(MARKERS)]}
        for at, name in enumerate(names)
    }


def render(draw: Callable[[Results], Figure | None], results: Results, *kinds: str) -> list[bytes]:
    """The figure in each file format, or nothing if there is nothing to draw."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, files = draw(results), []
        for kind in kinds if figure else ():
            file = io.BytesIO()
            undated = {"CreationDate": None} if kind == "pdf" else None
            figure.savefig(file, format=kind, dpi=120, metadata=undated)  # type: ignore[union-attr]
            files.append(file.getvalue())
    return files


def _grid(rows: int, columns: int, legend: list[str]) -> tuple[Figure, Any]:
    """Laid out in inches, which is several times quicker than a layout engine."""
    legend_width = 0.9 + 0.075 * min(max(map(len, legend)), 60)
    width = columns * PANEL_WIDTH + legend_width
    height = max(rows * PANEL_HEIGHT, 0.2 * min(len(legend) + 4, MOST_IN_LEGEND))
    figure = Figure((width, height))
    margins = {"left": 0.75 / width, "right": 1 - legend_width / width, "wspace": 0.26}
    margins |= {"bottom": 0.5 / height, "top": 1 - 0.35 / height, "hspace": 0.38}
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins)


def _legend(figure: Figure, lines: dict[str, Any], missing_seeds: int) -> None:
    names = list(lines)[:MOST_IN_LEGEND]
    # Labels are set afterwards: Matplotlib drops those that start with an underscore.
    legend = figure.legend(
        [lines[n] for n in names], ["x"] * len(names), loc="center right", frameon=False
    )
    legend.set_title(f"{missing_seeds} seeds left out" if missing_seeds else "")
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name if len(name) <= 60 else f"{name[:28]}...{name[-29:]}")


def _band(axes: Axes, x: Array, values: Array, bounds: tuple[Any, Any], **style: Any) -> Any:
    mean = values.mean(0)
    if len(values) == 2:  # their band is 13 times their gap, and would flatten the curve
        axes.plot(x, values.T, color=style["color"], alpha=0.5, linewidth=0.7)
    elif len(values) > 2:
        margin = statistics.t_margin(values.std(0, ddof=1), len(values))
        low, high = np.clip([mean - margin, mean + margin], *bounds)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    return axes.plot(x, mean, markersize=3.5, markevery=max(1, len(x) // 10), **style)[0]


def _panel(
    axes: Axes, entries: list[Entry], column: str, look: Styles, unit: str
) -> dict[str, Any]:
    lines = {}
    for entry in entries:
        x = entry.curve("eval_at" if entry.unit == unit else "env_steps").mean(0)
        if not np.isnan(values := entry.curve(column)).all():
            lines[entry.name] = _band(axes, x, values, entry.possible(column), **look[entry.name])
    exact = exact_rows(entries)
    for name, dashes in (("optimal (exact)", "--"), ("random (exact)", ":")):
        if (level := exact.get(name, {}).get(column)) is not None:
            lines[name] = axes.axhline(level, color="0.45", linestyle=dashes, linewidth=1)
    axes.set_xlabel("environment steps" if unit == "steps" else "episodes")
    axes.set_ylabel(column.replace("_", " "))
    axes.set_title(entries[0].env, loc="left")
    axes.set_xlim(left=0)
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return lines


def _finished(results: Results) -> list[list[Entry]]:
    groups = ([entry for entry in entries if entry.finished] for entries in results.by_env.values())
    return [entries for entries in groups if entries][:MOST_ROWS]


def _unit(entries: list[Entry]) -> str:
    return "episodes" if all(entry.unit == "episodes" for entry in entries) else "steps"


def curves(results: Results) -> Figure | None:
    """Return against steps, and success against the budget's unit."""
    if not (groups := _finished(results)):
        return None
    look = styles(results)
    lines: dict[str, Any] = {}
    has_rule = [any(not np.isnan(e.final("success_rate")).any() for e in g) for g in groups]
    figure, grid = _grid(len(groups), 1 + any(has_rule), [*look, "optimal (exact)"])
    for entries, row, rule in zip(groups, grid, has_rule, strict=True):
        lines |= _panel(row[0], entries, "mean_return", look, "steps")
        if rule:
            _panel(row[1], entries, "success_rate", look, _unit(entries))
            row[1].set_ylim(-0.03, 1.03)
        elif len(row) > 1:
            row[1].set_axis_off()
    _legend(figure, lines, results.missing_seeds)
    return figure


def profiles(results: Results) -> Figure | None:
    if not (scores := normalised_scores(results)):
        return None
    pooled = np.concatenate([part for parts in scores.values() for part in parts])
    levels = np.linspace(min(pooled.min(), 0) - 0.02, max(pooled.max(), 1) + 0.02, 300)
    figure, [[axes]] = _grid(1, 1, list(scores))
    look, lines = styles(results), {}
    for name, parts in scores.items():
        shares = statistics.profile(parts, levels)
        [lines[name]] = axes.plot(levels, shares, markersize=3.5, markevery=30, **look[name])
    axes.set(xlabel="normalised return", ylabel="share of seeds above it", ylim=(-0.03, 1.03))
    _legend(figure, lines, results.missing_seeds)
    return figure
