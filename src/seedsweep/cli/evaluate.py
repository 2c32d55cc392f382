"""`seedsweep evaluate`."""

import argparse
import shlex
import sys

from seedsweep.compose.saved import load_for_evaluation
from seedsweep.sweep.start import start_fork_server


def main(arguments: argparse.Namespace) -> int:
    experiment, options = load_for_evaluation(arguments.folder, arguments.overrides)
    fork_server = start_fork_server()

    # Imported only now, so that a mistake in the command is answered without waiting for it.
    from seedsweep.experiment.evaluate import evaluate

    command = shlex.join(["seedsweep", *sys.argv[1:]])
    results, paths = evaluate(
        arguments.folder, experiment, command, options["trajectories"], options["gif"], fork_server
    )

    from seedsweep.report.publish import terminal_text

    print(terminal_text(results), *paths, f"\nResults: {results.path}", sep="\n")
    return int(not results.is_complete)
