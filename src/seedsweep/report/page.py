"""report.html: one self-contained page that is also the model card."""

import base64
import shlex
from typing import Any

import jinja2
import numpy as np

from seedsweep.report import card
from seedsweep.report.curves import variant_styles
from seedsweep.report.entry import Entry
from seedsweep.report.formats import Table, number
from seedsweep.report.plots import Styles, round_ticks
from seedsweep.report.results import Results
from seedsweep.report.summary import warnings

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("seedsweep.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
GOLDEN_RATIO = 0.618  # spreads the dots evenly, and the same way every time


def _dot_chart(entries: list[Entry], looks: Styles) -> dict[str, Any]:
    """Each seed's final return in one environment, as a position in percent."""
    pooled = np.concatenate([entry.final("mean_return") for entry in entries])
    low, high = pooled.min(), pooled.max()
    if np.isclose(low, high):
        margin = max(1, abs(low) * 1e-3)  # 1 is lost on a huge return
        low, high = low - margin, high + margin
    ticks = round_ticks().tick_values(low, high)
    rows = []
    for entry in entries:
        returns = entry.final("mean_return")
        across = np.round(100 * (returns - ticks[0]) / (ticks[-1] - ticks[0]), 2)
        down = np.round(20 + 60 * ((0.5 + np.arange(len(returns)) * GOLDEN_RATIO) % 1))
        dots = zip(across, down, entry.finished, map(number, returns), strict=True)
        colour, mean = looks[entry.name]["color"], round(float(across.mean()), 2)
        rows.append({"name": entry.name, "colour": colour, "dots": dots, "mean": mean})
    return {"env": entries[0].env, "rows": rows, "ticks": [f"{tick:z,.10g}" for tick in ticks]}


def page(results: Results, tables: list[Table], images: dict[str, bytes], states: Table) -> str:
    finished = ([entry for entry in group if entry.finished] for group in results.by_env.values())
    return TEMPLATES.get_template("page.html.jinja").render(
        title=results.stated("name") or "Comparison",
        question=results.stated("question"),
        warnings=list(warnings(results)),
        protocol=card.protocol_table(results),
        tables=tables,
        images={name: base64.b64encode(image).decode() for name, image in images.items()},
        dots=[_dot_chart(entries, variant_styles(results)) for entries in finished if entries],
        details=[card.trouble_table(results), *card.difference_tables(results)],
        shared=[table for table in (states, *card.shared_tables(results)) if table.rows],
        cost=card.cost_table(results),
        folders=[
            manifest | {"rerun": shlex.quote(f"experiment={path / 'config.yaml'}")}
            for path, manifest in results.manifests.items()
        ],
    )
