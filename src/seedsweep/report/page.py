"""report.html: one self-contained page that is also the model card."""

import base64
import shlex
from typing import Any

import jinja2
import numpy as np
from matplotlib.ticker import MaxNLocator

from seedsweep.report import card
from seedsweep.report.curves import ROUND_STEPS, looks
from seedsweep.report.formats import Table, number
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


def _dots(results: Results) -> list[dict[str, Any]]:
    """Per environment, each seed's final return as a position in percent."""
    charts, look = [], looks(results)
    for env, entries in results.by_env.items():
        scores = {e.name: (e.finished, e.final("mean_return")) for e in entries if e.finished}
        if not scores:
            continue
        pooled = np.concatenate([values for _, values in scores.values()])
        low, high = pooled.min(), pooled.max()
        if np.isclose(low, high):
            margin = max(1, abs(low) * 1e-3)  # 1 is lost on a huge return
            low, high = low - margin, high + margin
        ticks = MaxNLocator(5, steps=ROUND_STEPS).tick_values(low, high)
        low, high, rows = ticks[0], ticks[-1], []
        for name, (seeds, values) in scores.items():
            across = np.round(100 * (values - low) / (high - low), 2)
            down = np.round(20 + 60 * ((0.5 + np.arange(len(values)) * GOLDEN_RATIO) % 1))
            dots = zip(across, down, seeds, map(number, values), strict=True)
            mean = round(float(across.mean()), 2)
            rows.append({"name": name, "colour": look[name]["color"], "dots": dots, "mean": mean})
        charts.append({"env": env, "rows": rows, "ticks": [f"{tick:z,.10g}" for tick in ticks]})
    return charts


def page(results: Results, tables: list[Table], images: dict[str, bytes], states: Table) -> str:
    single = len(results.manifests) == 1
    return TEMPLATES.get_template("page.html.jinja").render(
        title=results.manifest["name"] if single else "Comparison",
        question=results.manifest["question"] if single else "",
        warnings=list(warnings(results)),
        protocol=card.protocol_table(results),
        tables=tables,
        images={name: base64.b64encode(image).decode() for name, image in images.items()},
        dots=_dots(results),
        details=[card.trouble_table(results), *card.difference_tables(results)],
        shared=[table for table in (states, *card.shared_tables(results)) if table.rows],
        cost=card.cost_table(results),
        folders=[
            manifest | {"rerun": shlex.quote(f"experiment={path / 'config.yaml'}")}
            for path, manifest in results.manifests.items()
        ],
    )
