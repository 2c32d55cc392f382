"""Writing a folder's tables, plots and page from its saved seeds."""

import itertools
import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import filelock
import pandas as pd

from seedsweep.errors import UserError, suggestion
from seedsweep.report import analysis, card, curves, plots, states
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
    texts = frame.select_dtypes(exclude=["number", "bool"])
    names = {
        name: texts[name].map(lambda x: as_text(x) if isinstance(x, str) else x) for name in texts
    }
    atomic.write(path, frame.assign(**names).to_csv(index=False, lineterminator="\n"))


def write_tables(results: Results, out: Path) -> None:
    write_csv(out / "evaluations.csv", results.evaluations)
    write_csv(out / "summary.csv", results.summary)
    _write_if_any(out / "search.csv", results.search)


def _write_if_any(path: Path, frame: pd.DataFrame) -> None:
    if len(frame):
        write_csv(path, frame)
    else:
        path.unlink(missing_ok=True)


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
    tables, by_state = all_tables(results), states.frame(results)
    atomic.write(out / "table.md", as_markdown(results, tables))
    atomic.write(out / "table.tex", tables[0].latex())
    _write_if_any(out / "states.csv", by_state)
    listed = states.table(by_state)
    texts = [
        (table.title.lower(), table.latex().encode()) for table in (*tables, listed) if table.rows
    ]
    _fill(out / "tables", "tex", texts)
    sheets = {
        ("curves", "Learning curves"): curves.curves(results),
        ("profiles", "Performance profiles"): curves.profiles(results),
        ("sensitivity", "Sensitivity"): curves.sensitivity(results),
        ("diagnostics", "Training"): curves.diagnostics(results),
        ("states", "Values and greedy actions"): states.panels(results, by_state),
    }
    images = _write_figures(results, {names: list(rows) for names, rows in sheets.items()}, out)
    atomic.write(out / "report.html", page(results, tables, images, listed))


def _write_figures(
    results: Results, sheets: dict[tuple[str, str], list[list[plots.Panel]]], out: Path
) -> dict[str, bytes]:
    """Return each sheet's picture, by its title."""
    images, singles = dict[str, bytes](), []
    note = f"Seeds not in the means: {results.missing_seeds}" if results.missing_seeds else ""
    for (name, title), rows in sheets.items():
        kinds = ("png", "pdf") if name in ("curves", "profiles") else ("png",)
        files = plots.render(partial(plots.sheet, rows, note), *kinds) if rows else []
        for kind, content in itertools.zip_longest(kinds, files):
            if content:
                atomic.write(out / f"{name}.{kind}", content)
            else:  # it would show other seeds than the tables do
                (out / f"{name}.{kind}").unlink(missing_ok=True)
        images |= {title: files[0]} if files else {}
        for panel in itertools.chain(*rows):
            drawn = plots.render(partial(plots.alone, panel, note), "pdf", small=True)
            singles += [(panel.name, content) for content in drawn]
    _fill(out / "figures", "pdf", singles)
    return images


def _fill(place: Path, kind: str, files: list[tuple[str, bytes]]) -> None:
    """The files that the last report wrote there go. Any others are the user's, and stay."""
    place.mkdir(exist_ok=True)
    written: list[str] = []
    for name, content in files:
        stems = (f"{folder.file_name(name)}{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
        written.append(next(f"{s}.{kind}" for s in stems if f"{s}.{kind}" not in written))
        atomic.write(place / written[-1], content)
    for name in set(atomic.read_json(place / ".written.json") or ()) - set(written):
        (place / Path(name).name).unlink(missing_ok=True)
    atomic.write(place / ".written.json", json.dumps(written))


def terminal_text(results: Results) -> str:
    """The main table, and the comparisons if a baseline was named."""
    tables = [summary_table(results)]
    if results.baseline:
        tables += [analysis.comparison_table(results), analysis.aggregate_table(results)]
    return "\n\n".join(table.text() for table in tables if table.rows)
