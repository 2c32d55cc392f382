"""`seedsweep run`."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

from seedsweep.compose.request import load
from seedsweep.config.experiment import Experiment, reference_path
from seedsweep.config.trees import as_yaml
from seedsweep.errors import UserError, suggestion
from seedsweep.sweep.start import start_fork_server


def main(arguments: argparse.Namespace) -> int:
    options = arguments.multirun, arguments.config_dir, arguments.config_name
    experiment = load(arguments.overrides, *options)
    if arguments.cfg:
        print(_config_text(experiment, arguments.package), end="")
        return 0
    settings = experiment.settings
    trains_here = settings.executor == "local" and not settings.dry_run
    fork_server = start_fork_server() if trains_here else None

    # Imported only now, so that a mistake in the config is answered without waiting for it.
    from seedsweep.experiment.run import dry_run, run

    if settings.dry_run:
        print(dry_run(experiment))
        return 0
    command = shlex.join(["seedsweep", *sys.argv[1:]])
    outcome = run(experiment, command, fork_server)

    from seedsweep.report.publish import terminal_text

    results = outcome.results
    print(terminal_text(results), f"\nResults: {results.path}", sep="\n")
    if outcome.stopped_by:
        print(f"Stopped and saved. To continue, run it again: {command}", file=sys.stderr)
        return 128 + outcome.stopped_by
    if settings.reference and experiment.file:
        return _against_reference(results, experiment.file, settings.reference)
    return int(not results.is_complete)


def _config_text(experiment: Experiment, package: str | None) -> str:
    tree: Any = experiment.resolved() | {"out": experiment.settings.out}
    for key in package.split(".") if package else ():
        if not isinstance(tree, dict) or key not in tree:
            known = tree if isinstance(tree, dict) else ()
            raise UserError(f"--package {package} is not a section. {suggestion(key, known)}")
        tree = tree[key]
    return as_yaml(tree)


def _against_reference(results: Any, experiment: Path, mode: str) -> int:
    from seedsweep.report import reference

    path = reference_path(experiment)
    if not results.is_complete:
        return 1
    if mode == "update":
        reference.update(results, path)
        print(f"Wrote the reference table {path}")
        return 0
    verdicts = reference.check(results, path)
    print(f"\nAgainst {path}:\n\n{reference.text(verdicts)}")
    return int(any(row.verdict == reference.DIFFERENT for row in verdicts))
