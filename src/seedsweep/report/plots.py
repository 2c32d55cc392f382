"""Laying panels out: together on a sheet, or each by itself at the width of a paper's column."""

import io
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import matplotlib
import matplotlib.backends.backend_agg  # now, and not once the user is waiting for the table
import matplotlib.backends.backend_pdf
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.ticker import MaxNLocator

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
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed place spares measuring the axes
    "axes.titlesize": "medium",
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    # Text is drawn as outlines. Embedding a TrueType font would double the time that a PDF takes,
    # and publishers refuse Matplotlib's quicker Type 3 fonts.
    "path.effects": [Normal()],
}
PANEL_WIDTH = 4.2  # inches, on a sheet
COLUMN_WIDTH = 3.25  # inches, in a paper
MOST_ROWS = 60
MOST_IN_LEGEND = 40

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


def round_ticks() -> MaxNLocator:
    return MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])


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
    """Rows of panels, with one legend on their right."""
    rows = rows[:MOST_ROWS]
    heights = [PANEL_WIDTH * row[0].aspect for row in rows]
    columns = max(map(len, rows))
    figure, lines = Figure(), Lines()
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights, wspace=0.26, hspace=0.38)
    for down, row in enumerate(rows):
        for across, panel in enumerate(row):
            lines |= panel.draw(figure.add_subplot(grid[down, across]))
    letters = min(max(map(len, [note, *lines])), 60)
    legend_width = 1.1 + 0.075 * letters if lines else 0.2
    legend_height = 0.2 * min(len(lines) + 4, MOST_IN_LEGEND)
    figure.set_size_inches(columns * PANEL_WIDTH + legend_width, max(sum(heights), legend_height))
    _set_margins(figure, left=0.75, bottom=0.5, right=legend_width, top=0.35)
    _legend(figure, lines, note, longest=60, loc="center right")
    return figure


def alone(panel: Panel, note: str) -> Figure:
    """One panel, with its legend beneath it."""
    figure = Figure()
    lines = panel.draw(figure.add_subplot())
    columns = 2 if all(len(name) <= 22 for name in lines) else 1
    left, bottom, right, top = 0.05, 0.05, 0.15, 0.22
    if lines:  # room for the axes' labels and the legend, which a grid of states lacks
        legend_rows = math.ceil(min(len(lines), MOST_IN_LEGEND) / columns) + (1 if note else 0)
        left, bottom = 0.58, 0.47 + 0.135 * legend_rows
    height = (COLUMN_WIDTH - left - right) * panel.aspect + bottom + top
    figure.set_size_inches(COLUMN_WIDTH, height)
    _set_margins(figure, left, bottom, right, top)
    spacing = {"labelspacing": 0.3, "columnspacing": 0.8, "borderaxespad": 0.1, "fontsize": 7}
    _legend(figure, lines, note, longest=48, loc="lower center", ncols=columns, **spacing)
    return figure


def _set_margins(figure: Figure, left: float, bottom: float, right: float, top: float) -> None:
    """In inches, which is several times quicker than a layout engine."""
    width, height = figure.get_size_inches()
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)


def _legend(figure: Figure, lines: Lines, note: str, longest: int, **options: Any) -> None:
    if not (names := list(lines)[:MOST_IN_LEGEND]):
        return
    # Labels are set afterwards: Matplotlib drops those that start with an underscore.
    handles, blanks = [lines[name] for name in names], ["x"] * len(names)
    legend = figure.legend(handles, blanks, title=note, frameon=False, handlelength=3, **options)
    half = longest // 2 - 2
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name if len(name) <= longest else f"{name[:half]}...{name[-half:]}")
