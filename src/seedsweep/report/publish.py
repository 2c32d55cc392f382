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
from seedsweep.report import analysis, curves, escape, plots, states, tuning
from seedsweep.report.formats import Table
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
    names = {entry.name: entry.name for entry in results.entries}
    names |= {repeat.name: original for repeat, original in results.repeats}
    if baseline is not None and baseline not in names:
        raise UserError(
            f"The baseline '{baseline}' is not a variant. {suggestion(baseline, names)}"
        )
    return replace(results, baseline=names[baseline] if baseline else results.baseline)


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
    texts = texts.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    atomic.write(path, frame.assign(**texts).to_csv(index=False, lineterminator="\n"))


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
    further = [
        analysis.comparison_table(results),
        analysis.aggregate_table(results),
        analysis.efficiency_table(results),
        analysis.spread_table(results),
        analysis.value_table(results),
        *tuning.tables(results),
    ]
    if missing := results.missing_seeds:
        for table in further:
            table.notes.append(f"PARTIAL: {missing} failed or unfinished seeds are left out.")
    return [summary_table(results), *(table for table in further if table.rows)]


def as_markdown(results: Results, tables: list[Table]) -> str:
    question = results.stated("question")
    opening = f"{escape.markdown(question)}\n\n" if question else ""
    return opening + "\n".join(table.markdown() for table in tables)


def write_report(results: Results, out: Path) -> None:
    tables, by_state = all_tables(results), states.frame(results)
    state_table = states.table(by_state)
    atomic.write(out / "table.md", as_markdown(results, tables))
    atomic.write(out / "table.tex", tables[0].latex())
    _write_if_any(out / "states.csv", by_state)
    latex = [(t.title.lower(), t.latex().encode()) for t in (*tables, state_table) if t.rows]
    _fill(out / "tables", "tex", latex)
    images = _write_figures(results, by_state, out)
    atomic.write(out / "report.html", page(results, tables, images, state_table))


def _write_figures(results: Results, by_state: pd.DataFrame, out: Path) -> dict[str, bytes]:
    """Write each sheet, and each of its panels alone. Return the sheets' PNGs by their titles."""
    sheets = [
        ("curves", "Learning curves", ("png", "pdf"), curves.curves(results)),
        ("profiles", "Performance profiles", ("png", "pdf"), curves.profiles(results)),
        ("sensitivity", "Sensitivity", ("png",), tuning.sensitivity(results)),
        ("diagnostics", "Training", ("png",), curves.diagnostics(results)),
        ("states", "Values and greedy actions", ("png",), states.panels(results, by_state)),
    ]
    note = f"Seeds not in the means: {results.missing_seeds}" if results.missing_seeds else ""
    images, singles = {}, []
    for name, title, kinds, panels in sheets:
        rows = list(panels)
        if rows and (files := plots.render(partial(plots.sheet, rows, note), *kinds)):
            images[title] = files[0]
            for kind, content in zip(kinds, files, strict=True):
                atomic.write(out / f"{name}.{kind}", content)
        else:
            for kind in kinds:  # an earlier report's would show other seeds than the tables do
                (out / f"{name}.{kind}").unlink(missing_ok=True)
        for panel in itertools.chain(*rows):
            for content in plots.render(partial(plots.alone, panel, note), "pdf", small=True):
                singles.append((panel.name, content))
    _fill(out / "figures", "pdf", singles)
    return images


def _fill(place: Path, kind: str, files: list[tuple[str, bytes]]) -> None:
    """Replace the files that the last report wrote there. Any others are the user's, and stay."""
    place.mkdir(exist_ok=True)
    written: list[str] = []
    for title, content in files:
        stem = folder.file_name(title)
        name, copies = f"{stem}.{kind}", 1
        while name.lower() in map(str.lower, written):  # one name on macOS and Windows
            copies += 1
            name = f"{stem}-{copies}.{kind}"
        atomic.write(place / name, content)
        written.append(name)
    for name in set(atomic.read_json(place / ".written.json") or ()) - set(written):
        (place / Path(name).name).unlink(missing_ok=True)
    atomic.write(place / ".written.json", json.dumps(written))


def terminal_text(results: Results) -> str:
    """The main table, and the comparisons if a baseline was named."""
    tables = [summary_table(results)]
    if results.baseline:
        tables += [analysis.comparison_table(results), analysis.aggregate_table(results)]
    return "\n\n".join(table.text() for table in tables if table.rows)
