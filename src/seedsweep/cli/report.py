"""`seedsweep report`."""

import argparse
from pathlib import Path

from seedsweep.errors import UserError
from seedsweep.report import analysis, publish, results
from seedsweep.store import atomic, folder

MARKER = "compared.txt"  # lists the folders, and marks this one as ours to rewrite


def main(arguments: argparse.Namespace) -> int:
    roots = [Path(name) for name in arguments.folders]
    if len({root.resolve() for root in roots}) < len(roots):
        raise UserError("A folder is listed twice.")
    if len(roots) == 1 and arguments.out is None:
        out, found = roots[0], publish.publish(roots[0], baseline=arguments.baseline)
    else:
        parts = [results.read(root) for root in roots]
        found = results.combined(parts) if len(parts) > 1 else parts[0]
        baseline = arguments.baseline or analysis.baseline_name(found)
        found = publish.with_baseline(found, baseline)
        name = "-vs-".join(root.resolve().name for root in roots)
        out = arguments.out or folder.OUTPUTS / folder.file_name(f"compare-{name}")
        _write_comparison(found, out)
    print(publish.terminal_text(found), f"\nReport: {out / 'report.html'}", sep="\n")
    return int(not found.is_complete)


def _write_comparison(found: results.Results, out: Path) -> None:
    if not (folder.is_unused(out) or (out / MARKER).exists()):
        raise UserError(f"{out} holds something else, and was left as it is. Give another --out.")
    out.mkdir(parents=True, exist_ok=True)
    atomic.write(out / MARKER, "".join(f"{root}\n" for root in found.manifests))
    publish.write_tables(found, out)
    publish.write_report(found, out)
