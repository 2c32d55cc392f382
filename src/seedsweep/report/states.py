"""Each state's learned value and greedy action, beside the exact ones."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from seedsweep.report.formats import Table, column_decimals, number
from seedsweep.report.plots import COLOURS, Lines, Panel, in_rows
from seedsweep.report.results import Entry, Results

MOST_LISTED, MOST_DRAWN, MOST_LABELLED_CELLS = 1000, 12, 17  # rows; variants; cells across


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
    places = (
        column_decimals(own["exact_value"] for _, own in states.groupby("env"))
        if len(states)
        else 0
    )
    rows = [
        [
            *(row.env, row.variant, str(row.state)),
            *(number(row.learned_value, places), number(row.exact_value, places)),
            *(str(row.greedy_action), row.optimal_actions, f"{row.optimal_share:.0%}"),
        ]
        for row in states.head(MOST_LISTED).itertuples()
    ]
    headers = ["env", "variant", "state", "learned value", "exact value", "greedy action"]
    notes = [
        "Exact values are the optimal policy's, with the learner's discount and no time limit. A "
        "learned value is the mean over seeds, and the action the most common. states.csv has all."
    ]
    return Table("State by state", [*headers, "optimal actions", "seeds with one"], rows, notes)


def panels(results: Results, states: pd.DataFrame) -> Iterator[list[Panel]]:
    """For each variant on a line or a grid."""
    for env, entries in results.by_env.items() if len(states) else ():
        found = []
        for entry in [entry for entry in entries if entry.saved.get("grid")][:MOST_DRAWN]:
            own = states[(states["env"] == env) & (states["variant"] == entry.name)]
            if len(own):
                width, arrows = entry.saved["grid"]
                height, title = own["state"].max() // width + 1, f"{entry.name} in {env}"
                draw = partial(_line, own) if height == 1 else partial(_grids, own, width, arrows)
                aspect = 0.55 if 1 < height > width / 2 else 0.74
                found.append(Panel(f"{env}-{entry.name}-values", partial(draw, title), aspect))
        yield from in_rows(found)


def _line(states: pd.DataFrame, title: str, axes: Axes) -> Lines:
    exact = axes.plot(states["state"], states["exact_value"], "--", color="0.45")[0]
    lines = {"exact value": exact}
    for action, (way, marker, colour) in enumerate(
        zip(("left", "right"), "<>", COLOURS[1::-1], strict=True)
    ):
        if len(own := states[states["greedy_action"] == action]):
            drawn = axes.plot(
                own["state"], own["learned_value"], marker, color=colour, markersize=6
            )
            [lines[f"learned; goes {way}"]] = drawn
    axes.set(xlabel="position", ylabel="value")
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True))
    axes.set_title(title, loc="left")
    return lines


def _grids(states: pd.DataFrame, width: int, arrows: str, title: str, axes: Axes) -> Lines:
    """The learned and the exact: side by side or, if they are wide, one above the other."""
    rows, columns = np.divmod(states["state"].to_numpy(), width)
    height = rows.max() + 1
    is_wide = width >= 2 * height
    down, across = (height + 1, 0) if is_wide else (0, width + 1)
    cells = np.full((height + down, width + across), np.nan)
    low, high = states["exact_value"].min(), states["exact_value"].max()
    style: Any = {"ha": "center", "va": "center", "fontsize": min(8, 58 / cells.shape[1])}
    halves = ("learned_value", "greedy_action"), ("exact_value", "optimal_actions")
    for half, (values, actions) in enumerate(halves):
        places = rows + half * down, columns + half * across
        cells[places] = states[values]
        axes.text(half * across - 0.5, half * down - 0.6, values.removesuffix("_value"), size=7)
        labelled = zip(*places, states[values], states[actions].astype(str), strict=True)
        for row, column, value, best in labelled if cells.shape[1] <= MOST_LABELLED_CELLS else ():
            shown = number(value, 2 if max(-low, high) < 10 else 1)
            axes.text(
                column, row, "".join(arrows[int(a)] for a in best.split()) + f"\n{shown}", **style
            )
    margin = 0.2 * (high - low or 1)  # so that the lowest shows, and the highest stays pale
    axes.imshow(cells, "Blues", vmin=low - margin, vmax=high + 5 * margin, interpolation="none")
    axes.set_axis_off()
    axes.set_ylim(top=-1.2)  # room for the labels
    axes.set_title(title, loc="left")
    return {}
