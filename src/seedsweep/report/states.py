"""Each state's learned value and greedy action, beside the exact ones."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import IdentityTransform

from seedsweep.core.records import Array
from seedsweep.report.entry import Entry
from seedsweep.report.formats import Table, column_decimals, number
from seedsweep.report.plots import COLOURS, Lines, Panel, in_rows
from seedsweep.report.results import Results

MOST_LISTED = 1000  # rows of the table
MOST_DRAWN = 12  # variants in an environment
MOST_LABELLED = 17  # cells across a panel
LINE_ACTIONS = [("left", "<", COLOURS[1]), ("right", ">", COLOURS[0])]  # with marker and colour


def _learned(entry: Entry) -> pd.DataFrame:
    """The value is the mean over seeds, and the action the most common."""
    seeds = [result.states for result in entry.finished.values() if result.states]
    if not (seeds and entry.saved.get("exact_states")):
        return pd.DataFrame()
    values, actions = (np.array([seed[name] for seed in seeds]) for name in ("values", "actions"))
    return pd.DataFrame(
        {
            "env": entry.env,
            "variant": entry.name,
            "state": state,
            "learned_value": values[:, state].mean(),
            "exact_value": value,
            "greedy_action": np.bincount(actions[:, state]).argmax(),
            "optimal_actions": " ".join(map(str, best)),
            "optimal_share": np.isin(actions[:, state], best).mean(),
        }
        for state, value, best in entry.saved["exact_states"]
    )


def frame(results: Results) -> pd.DataFrame:
    return pd.concat(map(_learned, results.entries), ignore_index=True)


def table(states: pd.DataFrame) -> Table:
    headers = ["env", "variant", "state", "learned value", "exact value", "greedy action"]
    note = (
        "Exact values are the optimal policy's, with the learner's discount and no time limit. A "
        "learned value is the mean over seeds, and the action the most common. states.csv has all."
    )
    listed = Table("State by state", [*headers, "optimal actions", "seeds with one"], notes=[note])
    if states.empty:
        return listed
    decimals = column_decimals(own["exact_value"] for _, own in states.groupby("env"))
    for row in states.head(MOST_LISTED).itertuples():
        values = number(row.learned_value, decimals), number(row.exact_value, decimals)
        actions = str(row.greedy_action), row.optimal_actions, f"{row.optimal_share:.0%}"
        listed.add(row.env, row.variant, str(row.state), *values, *actions)
    return listed


def panels(results: Results, states: pd.DataFrame) -> Iterator[list[Panel]]:
    """One for each variant whose states lie on a line or a grid."""
    if states.empty:
        return
    by_entry = dict(list(states.groupby(["env", "variant"])))
    for env, entries in results.by_env.items():
        drawn = [e for e in entries if e.saved.get("grid") and (env, e.name) in by_entry]
        yield from in_rows([_panel(e, by_entry[env, e.name]) for e in drawn[:MOST_DRAWN]])


def _panel(entry: Entry, states: pd.DataFrame) -> Panel:
    name, title = f"{entry.env}-{entry.name}-values", f"{entry.name} in {entry.env}"
    width, arrows = entry.saved["grid"]
    height = states["state"].max() // width + 1
    if height == 1:
        return Panel(name, partial(_draw_line, states, title))
    draw = partial(_draw_grids, states, width, arrows, title)
    return Panel(name, draw) if width >= 2 * height else Panel(name, draw, aspect=0.55)


def _draw_line(states: pd.DataFrame, title: str, axes: Axes) -> Lines:
    [exact] = axes.plot(states["state"], states["exact_value"], "--", color="0.45")
    lines = {"exact value": exact}
    for action, (way, marker, colour) in enumerate(LINE_ACTIONS):
        own = states[states["greedy_action"] == action]
        if len(own):
            [line] = axes.plot(own["state"], own["learned_value"], marker, color=colour, ms=6)
            lines[f"learned; goes {way}"] = line
    axes.set(title=title, xlabel="position", ylabel="value")
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True))
    return lines


def _draw_grids(states: pd.DataFrame, width: int, arrows: str, title: str, axes: Axes) -> Lines:
    """The learned and the exact: side by side or, if they are wide, one above the other."""
    rows, columns = np.divmod(states["state"].to_numpy(), width)
    height = rows.max() + 1
    down, across = (height + 1, 0) if width >= 2 * height else (0, width + 1)
    cells = np.full((height + down, width + across), np.nan)
    low, high = states["exact_value"].min(), states["exact_value"].max()
    decimals, font_size = 2 if max(-low, high) < 10 else 1, min(8, 58 / cells.shape[1])
    halves = [("learned", "greedy_action", 0, 0), ("exact", "optimal_actions", down, across)]
    for half, actions, top, left in halves:
        values = states[f"{half}_value"]
        cells[rows + top, columns + left] = values
        axes.text(left - 0.5, top - 0.6, half, size=7)
        if cells.shape[1] <= MOST_LABELLED:
            centres = np.column_stack([columns + left, rows + top])
            moves = ["".join(arrows[int(a)] for a in str(own).split()) for own in states[actions]]
            _label(axes, centres, moves, font_size, baseline=0.2)
            _label(axes, centres, [number(x, decimals) for x in values], font_size, baseline=-0.9)
    margin = 0.2 * (high - low or 1)  # so that the lowest shows, and the highest stays pale
    axes.imshow(cells, "Blues", vmin=low - margin, vmax=high + 5 * margin, interpolation="none")
    axes.set_axis_off()
    axes.set_ylim(top=-1.2)  # room for the halves' names
    axes.set_title(title)
    return {}


def _label(axes: Axes, centres: Array, texts: list[str], size: float, baseline: float) -> None:
    """One collection of outlines, which is many times quicker to draw than a text for each cell."""
    labels = PathCollection(
        [_outline(text, baseline) for text in texts],
        sizes=[size**2],
        offsets=centres,
        offset_transform=axes.transData,
        transform=IdentityTransform(),
        facecolor="black",
        linewidth=0,
    )
    axes.add_collection(labels, autolim=False)


@lru_cache(maxsize=1024)
def _outline(text: str, baseline: float) -> Path:
    """Centred on x = 0, in units of the font's size."""
    outline = TextPath((0, baseline), text or "-", size=1)
    vertices = np.asarray(outline.vertices)
    return Path(vertices - [vertices[:, 0].max() / 2, 0], outline.codes)
