"""Writing a folder's tables, plots and page from its saved seeds."""

import time
from dataclasses import replace
from pathlib import Path

import filelock
import pandas as pd

from seedsweep.errors import UserError, suggestion
from seedsweep.report import analysis, card, plots
from seedsweep.report.formats import Table, markdown
from seedsweep.report.page import page
from seedsweep.report.results import Results, read
from seedsweep.report.summary import summary_table
from seedsweep.store import atomic, folder
from seedsweep.store.rows import as_text


def publish(root: Path, owner: bool = False, baseline: str | None = None) -> Results:
    """Only the process that owns the folder may touch its manifest."""
    folder.read_manifest(root)  # before a lock file goes into someone else's folder
    with filelock.FileLock(root / ".report.lock"):
        results = with_baseline(read(root), baseline)
        started = time.perf_counter()
        with atomic.replacing(root / "episodes.csv") as out:
            results.write_episodes(out)
        write_tables(results, root)
        if owner:
            _record_seeds(results, time.perf_counter() - started)
        write_report(results, root)
    return results


def with_baseline(results: Results, baseline: str | None) -> Results:
    names = {entry.name for entry in results.entries}
    if baseline is not None and baseline not in names:
        raise UserError(
            f"The baseline '{baseline}' is not a variant. {suggestion(baseline, names)}"
        )
    return replace(results, baseline=baseline or results.baseline)


def _record_seeds(results: Results, csv_seconds: float) -> None:
    fields = ("status", "seconds", "failure", "restarted_episodes", "eager")
    for saved, entry in zip(results.manifest["variants"], results.entries, strict=True):
        saved["seeds"] = {
            seed: {name: getattr(result, name) for name in fields}
            for seed, result in entry.seeds.items()
        }
    folder.write_manifest(results.path, results.manifest | {"csv_seconds": csv_seconds})


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    names = {name: frame[name].map(as_text) for name in ("env", "variant", "algo") if name in frame}
    atomic.write(path, frame.assign(**names).to_csv(index=False, lineterminator="\n"))


def write_tables(results: Results, out: Path) -> None:
    write_csv(out / "evaluations.csv", results.evaluations)
    write_csv(out / "summary.csv", results.summary)


def all_tables(results: Results) -> list[Table]:
    makers = (
        *(summary_table, analysis.comparison_table, analysis.aggregate_table),
        *(analysis.efficiency_table, analysis.spread_table, analysis.value_table),
    )
    tables = [make(results) for make in makers] + card.search_tables(results)
    for table in tables[1:] if results.missing_seeds else ():
        table.notes.append(
            f"PARTIAL: {results.missing_seeds} failed or unfinished seeds are left out."
        )
    return [table for table in tables if table.rows]


def as_markdown(results: Results, tables: list[Table]) -> str:
    question = results.manifest["question"] if len(results.manifests) == 1 else ""
    return "\n".join([f"{markdown(question)}\n"] * bool(question) + [t.markdown() for t in tables])


def write_report(results: Results, out: Path) -> None:
    tables, images = all_tables(results), {}
    atomic.write(out / "table.md", as_markdown(results, tables))
    atomic.write(out / "table.tex", tables[0].latex())
    for title, draw in (
        ("Learning curves", plots.curves),
        ("Performance profiles", plots.profiles),
    ):
        files = plots.render(draw, results, "png", "pdf")
        for number, kind in enumerate(("png", "pdf")):
            path = out / f"{draw.__name__}.{kind}"
            if files:
                atomic.write(path, files[number])
                images[title] = files[0]
            else:
                path.unlink(missing_ok=True)  # it would show other seeds than the tables do
    atomic.write(out / "report.html", page(results, tables, images))


def terminal_text(results: Results) -> str:
    """The main table, and the comparisons if a baseline was named."""
    tables = [summary_table(results)]
    if results.baseline:
        tables += [analysis.comparison_table(results), analysis.aggregate_table(results)]
    return "\n\n".join(table.text() for table in tables if table.rows)
