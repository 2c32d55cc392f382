"""Arguments, errors and exit status. Each command imports only what it needs, when it needs it."""

import argparse
import gc
import importlib
import io
import os
import sys
from pathlib import Path

from seedsweep.cli import help as texts
from seedsweep.errors import UserError


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    layout = argparse.RawDescriptionHelpFormatter
    top = argparse.ArgumentParser("seedsweep", description=texts.ABOUT, formatter_class=layout)
    top.epilog = texts.run_epilog()
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, epilog: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose, epilog=epilog, formatter_class=layout
        )

    run = command("run", "Train seeds and print their table.", top.epilog)
    run.add_argument("overrides", nargs="*", metavar="key=value")
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over key=a,b,c")
    run.add_argument("-c", "--cfg", choices=["job"], help="print the config, and train nothing")
    run.add_argument("-p", "--package", help="with --cfg, print only this section")
    run.add_argument("--resolve", action="store_true", help="accepted; --cfg always resolves")
    folders = ("-cd", "--config-dir", "-cp", "--config-path")
    run.add_argument(*folders, type=Path, metavar="DIR", help="your own env/, algo/ and eval/")
    run.add_argument("-cn", "--config-name", default="config", metavar="NAME", help="primary file")

    report = command("report", "Rebuild tables and plots, or compare folders.", texts.REPORT)
    report.add_argument("folders", nargs="+", metavar="DIR")
    report.add_argument("--out", type=Path, metavar="DIR", help="where a comparison goes")
    report.add_argument("--baseline", metavar="VARIANT", help="compare the others with this one")

    evaluate = command("evaluate", "Run saved policies under another protocol.", texts.EVALUATE)
    evaluate.add_argument("folder", type=Path, metavar="DIR")
    evaluate.add_argument("overrides", nargs="*", metavar="key=value")

    listing = command("list", "List the runs under a folder, oldest first.", "")
    listing.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="by default, outputs")
    return top, {"run": run, "report": report, "evaluate": evaluate, "list": listing}


def main() -> None:
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal may lack the letters of a name
    top, commands = parsers()
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name not in commands:
        top.parse_args(sys.argv[1:] or ["--help"])  # prints the help or an error, and exits
    arguments = commands[name].parse_intermixed_args(sys.argv[2:])
    try:
        status = importlib.import_module(f"seedsweep.cli.{name}").main(arguments)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except OSError as error:
        print(f"Error: {error}\nFix that, then run the same command again.", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        print("Stopped. Run the same command to continue.", file=sys.stderr)
        status = 130
    gc.freeze()  # spares the interpreter a last, slow collection
    sys.exit(status)
