"""Numbers as text, and a table of them for the terminal, Markdown or LaTeX."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

from seedsweep.report import escape
from seedsweep.report.statistics import Interval

# The table is set in a box, so that it can be measured.
LATEX_OPENING = (
    r"% Needs \usepackage{booktabs}. With graphicx too, it shrinks to fit the line.",
    r"\par\noindent\begingroup\setbox0=\hbox{%",
)
LATEX_CLOSING = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth"
    r"\setbox0=\hbox{\resizebox{\linewidth}{!}{\copy0}}\fi\fi\box0\endgroup"
)


@dataclass
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: int = 2  # leading columns that hold text, not numbers
    ranked: str | None = None  # the column whose best cells are bold in LaTeX
    scores: dict[object, dict[int, float]] = field(default_factory=dict)  # by group, then row

    def add(self, *cells: str, score: float = math.nan, group: object = None) -> None:
        """A row with a score competes with the others of its group to be the best."""
        if not math.isnan(score):
            self.scores.setdefault(group, {})[len(self.rows)] = score
        self.rows.append(list(cells))

    def best_cells(self) -> set[tuple[int, int]]:
        """Each group's highest score, and any that is shown as the same number."""
        if self.ranked is None:
            return set()
        column, best = self.headers.index(self.ranked), set()
        for scores in self.scores.values():
            if len(scores) > 1:
                shown = {row: self.rows[row][column].split()[0] for row in scores}
                highest = shown[max(scores, key=scores.__getitem__)]
                best |= {(row, column) for row in scores if shown[row] == highest}
        return best

    def _laid_out(self, style: str, headers: list[str], rows: list[list[str]]) -> str:
        align = ["left"] * self.labels + ["right"] * (len(headers) - self.labels)
        return str(tabulate(rows, headers, style, disable_numparse=True, colalign=align))

    def text(self) -> str:
        notes = [textwrap.fill(note, 100, subsequent_indent="  ") for note in self.notes]
        return "\n".join([self._laid_out("simple", self.headers, self.rows), "", *notes]).rstrip()

    def markdown(self) -> str:
        headers, *rows = (list(map(escape.markdown, row)) for row in (self.headers, *self.rows))
        body = self._laid_out("pipe", headers, rows)
        notes = "\n".join(f"- {escape.markdown(note)}" for note in self.notes)
        return f"## {escape.markdown(self.title)}\n\n{body}\n\n{notes}\n"

    def latex(self) -> str:
        headers, *rows = (list(map(escape.latex, row)) for row in (self.headers, *self.rows))
        for row, column in self.best_cells():
            rows[row][column] = rf"\textbf{{\boldmath {rows[row][column]}}}"
        head, *body = (" & ".join(row) + r" \\" for row in (headers, *rows))
        align = "l" * self.labels + "r" * (len(headers) - self.labels)
        lines = [*LATEX_OPENING, rf"\begin{{tabular}}{{{align}}}", r"\toprule", head, r"\midrule"]
        lines += [*body, r"\bottomrule", r"\end{tabular}}%", LATEX_CLOSING]
        for note in map(escape.latex, self.notes):
            lines.append(rf"\par\noindent{{\footnotesize\raggedright {note}\par}}")
        return "\n".join(lines) + "\n"


def setting(value: Any) -> str:
    """A config's value, as YAML spells it."""
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def number(value: float | None, decimals: int | None = None) -> str:
    if value is None or math.isnan(value):
        return ""
    if abs(value) >= 1e12:
        return f"{value:.3e}"
    if decimals is None:
        decimals = _decimals_for(abs(value))
    return f"{value:z,.{decimals}f}"


def _decimals_for(size: float) -> int:
    """Enough for about four figures."""
    if 0 < size < 0.1:
        return min(2 - math.floor(math.log10(size)), 8)
    for limit, decimals in ((2, 3), (100, 2), (10_000, 1)):
        if size < limit:
            return decimals
    return 0


def column_decimals(groups: Iterable[Iterable[float]]) -> int:
    """One precision that serves each group of a column's rows. Rounding noise does not count."""
    sizes = [max(filter(math.isfinite, map(abs, group)), default=0) for group in groups]
    largest = max(sizes, default=0)
    return max((_decimals_for(size) for size in sizes if size > 1e-6 * largest), default=3)


def interval(value: Interval, decimals: int) -> str:
    centre, low, high = (number(part, decimals) for part in value)
    return f"{centre} [{low}, {high}]" if low else centre
