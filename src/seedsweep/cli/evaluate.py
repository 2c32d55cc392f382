"""`seedsweep evaluate`."""

import argparse
import shlex
import sys

from seedsweep.compose.saved import load_for_evaluation


def main(arguments: argparse.Namespace) -> int:
    experiment, options = load_for_evaluation(arguments.folder, arguments.overrides)

    from seedsweep.experiment import evaluate
    from seedsweep.report.publish import terminal_text

    command = shlex.join(["seedsweep", *sys.argv[1:]])
    results, paths = evaluate.evaluate(arguments.folder, experiment, command, **options)
    print(terminal_text(results), *paths, f"\nResults: {results.path}", sep="\n")
    return int(not results.is_complete)
