"""Laying panels out: together on a sheet, or each by itself at the width of a paper's column."""

import io
import logging
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import matplotlib
import matplotlib.backends.backend_agg  # now, and not once the user is waiting for the table
import matplotlib.backends.backend_pdf
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colour-blind safe palette, without its yellow. In grey, markers and dashes differ.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "os^Dv<>PX*dh"
DASHES = ["-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1.5, 1))]
STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,
    "axes.titlesize": "medium",
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
}
PANEL_WIDTH, COLUMN_WIDTH = 4.2, 3.25  # inches
MOST_ROWS, MOST_IN_LEGEND = 60, 40

logging.getLogger("fontTools").setLevel(logging.WARNING)  # or it lists every glyph of a PDF

Lines = dict[str, Any]  # by their names in the legend
Styles = dict[str, dict[str, Any]]


class Panel(NamedTuple):
    name: str
    draw: Callable[[Axes], Lines]
    aspect: float = 0.74  # its height over its width


def styles(names: Iterable[str]) -> Styles:
    return {
        name: {
            "color": COLOURS[at % len(COLOURS)],
            "marker": MARKERS[at % len(MARKERS)],
            "linestyle": DASHES[at % len(DASHES)],
        }
        for at, name in enumerate(dict.fromkeys(names))
    }


def in_rows(panels: list[Panel]) -> list[list[Panel]]:
    return [panels[at : at + 3] for at in range(0, len(panels), 3)]


def render(lay_out: Callable[[], Figure], *kinds: str, small: bool = False) -> list[bytes]:
    """The figure in each file format."""
    style: Any = STYLE | {"font.size": 8 if small else 9}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, files = lay_out(), []
        for kind in kinds:
            file = io.BytesIO()
            undated = {"CreationDate": None} if kind == "pdf" else None
            figure.savefig(file, format=kind, dpi=120, metadata=undated)
            files.append(file.getvalue())
    return files


def sheet(rows: list[list[Panel]], note: str) -> Figure:
    """Laid out in inches, which is several times quicker than a layout engine."""
    rows, figure, lines = rows[:MOST_ROWS], Figure(), Lines()
    heights, columns = [PANEL_WIDTH * row[0].aspect for row in rows], max(map(len, rows))
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights, wspace=0.26, hspace=0.38)
    for down, row in enumerate(rows):
        for across, panel in enumerate(row):
            lines |= panel.draw(figure.add_subplot(grid[down, across]))
    legend_width = 1.1 + 0.075 * min(max(map(len, [note, *lines])), 60) if lines else 0.2
    width = columns * PANEL_WIDTH + legend_width
    height = max(sum(heights), 0.2 * min(len(lines) + 4, MOST_IN_LEGEND))
    figure.set_size_inches(width, height)
    figure.subplots_adjust(0.75 / width, 0.5 / height, 1 - legend_width / width, 1 - 0.35 / height)
    _legend(figure, lines, note, 60, loc="center right")
    return figure


def alone(panel: Panel, note: str) -> Figure:
    """With its legend beneath it."""
    figure = Figure()
    lines = panel.draw(figure.add_subplot())
    columns = 2 if all(len(name) <= 22 for name in lines) else 1
    legend_rows = -(-min(len(lines), MOST_IN_LEGEND) // columns) + bool(note and lines)
    below, left = (0.47 + 0.135 * legend_rows, 0.58) if lines else (0.05, 0.05)
    height = (COLUMN_WIDTH - left - 0.15) * panel.aspect + below + 0.22
    figure.set_size_inches(COLUMN_WIDTH, height)
    figure.subplots_adjust(left / COLUMN_WIDTH, below / height, 0.955, 1 - 0.22 / height)
    spacing = {"labelspacing": 0.3, "columnspacing": 0.8, "borderaxespad": 0.1, "fontsize": 7}
    _legend(figure, lines, note, 48, loc="lower center", ncols=columns, **spacing)
    return figure


def _legend(figure: Figure, lines: Lines, note: str, longest: int, **place: Any) -> None:
    if not (names := list(lines)[:MOST_IN_LEGEND]):
        return
    # Labels are set afterwards: Matplotlib drops those that start with an underscore.
    handles, half = [lines[name] for name in names], longest // 2 - 2
    legend = figure.legend(handles, ["x"] * len(names), frameon=False, handlelength=3, **place)
    legend.set_title(note)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name if len(name) <= longest else f"{name[:half]}...{name[-half:]}")
