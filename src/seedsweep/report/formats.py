"""One table as terminal text, Markdown or LaTeX. Users' names stay text in each."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from tabulate import tabulate

from seedsweep.report.statistics import Interval

_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, [ and * would be read as its options
    "*": "{*}",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
}
# LaTeX has a command for each Greek letter, apart from those that look like Latin ones.
_AS_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
for _letter in map(chr, [*range(ord("Α"), ord("Ρ") + 1), *range(ord("Σ"), ord("Ω") + 1)]):
    _name = unicodedata.name(_letter).split()[-1].replace("LAMDA", "LAMBDA")
    _LATEX |= {_letter: f"$\\{_name.title()}$", _letter.lower(): f"$\\{_name.lower()}$"}
_LATEX |= _AS_LATIN | {
    "µ": r"$\mu$",
    "ς": r"$\varsigma$",
    "ϵ": r"$\epsilon$",
    "ϕ": r"$\phi$",
    "×": r"$\times$",
}
FITTED = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth"
    r"\setbox0=\hbox{\resizebox{\linewidth}{!}{\copy0}}\fi\fi\box0\endgroup"
)


@dataclass
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    labels: int = 2  # leading columns that hold text, not numbers
    best: set[tuple[int, int]] = field(default_factory=set)  # rows and columns, for bold in LaTeX

    def mark_best(self, column: int, scores: dict[int, tuple[str, float]]) -> "Table":
        """`scores` has a group and a score for each row that competes. Ties are all marked."""
        for group in {group for group, _ in scores.values()}:
            own = {row: x for row, (g, x) in scores.items() if g == group and not math.isnan(x)}
            if len(own) > 1:
                shown = self.rows[max(own, key=own.__getitem__)][column].split()[0]
                self.best |= {(r, column) for r in own if self.rows[r][column].split()[0] == shown}
        return self

    def _laid_out(self, style: str, headers: list[str], rows: list[list[str]]) -> str:
        align = ["left"] * self.labels + ["right"] * (len(headers) - self.labels)
        return str(tabulate(rows, headers, style, disable_numparse=True, colalign=align))

    def text(self) -> str:
        notes = [textwrap.fill(note, 100, subsequent_indent="  ") for note in self.notes]
        return "\n".join([self._laid_out("simple", self.headers, self.rows), "", *notes]).rstrip()

    def markdown(self) -> str:
        headers, *rows = ([markdown(cell) for cell in row] for row in (self.headers, *self.rows))
        notes = "\n".join(f"- {markdown(note)}" for note in self.notes)
        return f"## {markdown(self.title)}\n\n{self._laid_out('pipe', headers, rows)}\n\n{notes}\n"

    def latex(self) -> str:
        cells = [list(map(latex, row)) for row in self.rows]
        for row, column in self.best:
            cells[row][column] = rf"\textbf{{\boldmath {cells[row][column]}}}"
        head, *rows = (" & ".join(row) + r" \\" for row in (map(latex, self.headers), *cells))
        columns = "l" * self.labels + "r" * (len(self.headers) - self.labels)
        needs = r"% Needs \usepackage{booktabs}. With graphicx too, it shrinks to fit the line."
        opening = [
            needs,
            r"\par\noindent\begingroup\setbox0=\hbox{%",
            rf"\begin{{tabular}}{{{columns}}}",
        ]
        body = [r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}%", FITTED]
        notes = [
            rf"\par\noindent{{\footnotesize\raggedright {latex(note)}\par}}" for note in self.notes
        ]
        return "\n".join([*opening, *body, *notes, ""])


def markdown(text: str) -> str:
    """Underscores within a word and brackets that make no link are harmless as they are."""
    special = r"[\\`*|<>&$~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]|^#"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def latex(text: str) -> str:
    """A letter that pdfLaTeX has no glyph for is written as its code point."""
    letters = (_LATEX.get(c, c if ord(c) < 0x180 else f"U+{ord(c):04X}") for c in text)
    return re.sub(
        r"(?<![\w=])-(?=\d)|(?<=-)(?=-)", lambda m: "$-$" if m[0] else "{}", "".join(letters)
    )


def number(value: float | None, decimals: int | None = None) -> str:
    if value is None or math.isnan(value):
        return ""
    if abs(value) >= 1e12:
        return f"{value:.3e}"
    if decimals is None:
        decimals = decimals_for(value)
    return f"{value:z,.{decimals}f}"


def decimals_for(*values: float) -> int:
    """Enough for about four figures of the largest value."""
    size = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if 0 < size < 0.1:
        return min(2 - math.floor(math.log10(size)), 8)
    return 3 if size < 2 else 2 if size < 100 else 1 if size < 10_000 else 0


def column_decimals(groups: Iterable[Iterable[float]]) -> int:
    """One precision that serves each group of a column's rows. Rounding noise does not count."""
    sizes = [max(filter(math.isfinite, map(abs, group)), default=0) for group in groups]
    largest = max(sizes, default=0)
    return max((decimals_for(size) for size in sizes if size > 1e-6 * largest), default=3)


def interval(value: Interval, decimals: int | None = None) -> str:
    if decimals is None:
        decimals = decimals_for(value.centre, value.high - value.low)
    centre, low, high = (number(part, decimals) for part in value)
    return f"{centre} [{low}, {high}]" if low else centre
