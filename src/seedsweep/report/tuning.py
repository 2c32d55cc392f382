"""How the score depends on the keys that a search or a grid varied: tables and panels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from seedsweep.report.entry import UNBOUNDED
from seedsweep.report.formats import Table, interval, number, setting
from seedsweep.report.plots import Lines, Panel, Styles, in_rows, round_ticks, styles
from seedsweep.report.results import SEARCH_COLUMNS, Results
from seedsweep.report.statistics import mean_band, mean_interval

BAR_GAP, WIDEST_BARS = 5, 24  # in points: between variants' bars at one value, and across them all


def _possible_return(results: Results, env: str, keys: Iterable[str]) -> tuple[float, float]:
    """A range that holds for every variant, whatever the values of these keys."""
    if any(key.partition(".")[0] in ("env", "eval") for key in keys):
        return UNBOUNDED
    ranges = [entry.possible("mean_return") for entry in results.by_env[env]]
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def tables(results: Results) -> list[Table]:
    search = results.stated("search")
    return [_search_table(results, search), _sensitivity_table(results, search)] if search else []


def _search_table(results: Results, search: dict[str, Any]) -> Table:
    note = (
        f"By {search['metric']} return on {search['seeds']} validation seeds from "
        f"{search['first_seed']}. A best score is biased upward, so the results use other seeds."
    )
    headers = ["env", "variant", "settings", "score", "winner"]
    table = Table("Search", headers, notes=[note], labels=3, ranked="score")
    winners = {entry.saved["key"] for entry in results.entries}
    decimals = results.decimals("mean_return")
    for tried in search["candidates"]:
        names = tried["env"], tried["variant"]
        settings = " ".join(f"{key}={setting(value)}" for key, value in tried["settings"].items())
        if tried["mean"] is None:
            table.add(*names, settings, "failed", "")
            continue
        possible = _possible_return(results, tried["env"], tried["settings"])
        score = interval(mean_interval(np.array(tried["scores"]), *possible), decimals)
        winner = "yes" if tried["key"] in winners else ""
        table.add(*names, settings, score, winner, score=tried["mean"], group=names)
    return table


def _sensitivity_table(results: Results, search: dict[str, Any]) -> Table:
    means = defaultdict(list)
    for tried in search["candidates"]:
        if tried["mean"] is not None:
            for key, value in tried["settings"].items():
                means[tried["env"], tried["variant"], key, setting(value)].append(tried["mean"])
    table = Table("Sensitivity", ["env", "variant", "key", "value", "mean score", "best"], labels=4)
    decimals = results.decimals("mean_return")
    for row in sorted(means, key=lambda row: (row[:-1], _numerically(row[-1]))):
        table.add(*row, number(fmean(means[row]), decimals), number(max(means[row]), decimals))
    return table


def _numerically(value: str) -> tuple[float, str]:
    try:
        return float(value), ""
    except ValueError:
        return 0.0, value


def sensitivity(results: Results) -> Iterator[list[Panel]]:
    """The return against each varied key. Each seed is first averaged over the other keys."""
    looks = styles(results.search["variant"])
    for (env, stage), rows in results.search.groupby(["env", "stage"], sort=False):
        column = "mean_return" if rows["mean_return"].notna().any() else "area"
        rows = rows.dropna(subset=column)
        keys = [key for key in rows if key not in SEARCH_COLUMNS and rows[key].nunique() > 1]
        title = f"{env}, on validation seeds" if stage == "search" else env
        if not all(_is_whole_grid(own[keys]) for _, own in rows.groupby("variant")):
            title = f"{env}; the other keys differ between points"
        possible = _possible_return(results, env, keys)
        draw = partial(_against_key, rows, column, looks, possible, title)
        yield from in_rows([Panel(f"{env}-{stage}-{key}", partial(draw, key)) for key in keys])


def _is_whole_grid(settings: pd.DataFrame) -> bool:
    varied = settings.dropna(axis="columns", how="all")
    return bool(len(varied.drop_duplicates()) >= varied.nunique().prod())


def _against_key(
    rows: pd.DataFrame,
    column: str,
    looks: Styles,
    possible: tuple[float, float],
    title: str,
    key: str,
    axes: Axes,
) -> Lines:
    rows, lines = rows.dropna(subset=key), {}
    values = rows[key].unique().tolist()
    is_numeric = all(type(value) in (int, float) for value in values)
    rows = rows.assign(x=rows[key] if is_numeric else rows[key].map(values.index))
    variants = rows.groupby("variant", sort=False)
    reach = min(BAR_GAP * (len(variants) - 1), WIDEST_BARS) / 2
    for (name, own), shift in zip(variants, np.linspace(-reach, reach, len(variants)), strict=True):
        by_seed = own.pivot_table(column, index="seed", columns="x")
        means, lower, upper = mean_band(by_seed, *possible)
        x, errors = by_seed.columns.to_numpy(float), [means - lower, upper - means]
        bars = axes.errorbar(x, means, errors, capsize=2, elinewidth=0.7, **looks[name])
        aside = ScaledTranslation(shift / 72, 0, axes.figure.dpi_scale_trans)
        for artist in bars.get_children():
            artist.set_transform(axes.transData + aside)
        lines[name] = bars.lines[0]
    if is_numeric:
        _numeric_axis(axes, min(values), max(values))
    else:
        axes.set_xticks(range(len(values)), list(map(setting, values)))
    axes.set(xlabel=key, ylabel="final return" if column == "mean_return" else "area under curve")
    axes.set(title=title, xmargin=0.1)
    axes.yaxis.set_major_locator(round_ticks())
    return lines


def _numeric_axis(axes: Axes, low: float, high: float) -> None:
    """Logarithmic where the values span about a power of ten or more."""
    if low > 0 and high >= 8 * low:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(round_ticks())
