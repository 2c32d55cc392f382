"""`seedsweep list`. It reads two small files of each folder, and imports nothing heavy."""

import argparse
import csv
from datetime import datetime
from pathlib import Path

from tabulate import tabulate

from seedsweep.errors import UserError
from seedsweep.store import folder

MOST_NAMES = 3


def main(arguments: argparse.Namespace) -> int:
    root = arguments.folder or folder.OUTPUTS
    if arguments.folder and not root.is_dir():
        raise UserError(f"{root} is not a folder.")
    rows = sorted(map(_row, folder.find(root)))
    headers = ["when", "folder", "env", "variants", "budget", "seeds finished", "best return"]
    print(tabulate(rows, headers, disable_numparse=True) if rows else f"No runs under {root}.")
    return 0


def _row(path: Path) -> list[str]:
    written = datetime.fromtimestamp((path / "manifest.json").stat().st_mtime)
    try:
        manifest = folder.read_manifest(path)
    except UserError:
        return [f"{written:%Y-%m-%d %H:%M}", str(path), "", "", "", "cannot be read", ""]
    when = datetime.fromisoformat(manifest["date"]).astimezone() if "date" in manifest else written
    variants, seeds = manifest["variants"], manifest["seeds"]
    if all("seeds" in variant for variant in variants):  # the run has ended
        statuses = [seed["status"] for variant in variants for seed in variant["seeds"].values()]
        done, failed, best = statuses.count("finished"), statuses.count("failed"), _best(path)
    else:
        policies = (
            path / f"seeds/{v['key']}/{seed}/policy.npz" for v in variants for seed in seeds
        )
        done, failed, best = sum(map(Path.exists, policies)), 0, ""
    state = f"{done} of {len(variants) * len(seeds)}" + (f", {failed} failed" if failed else "")
    envs, names = (_some([variant[field] for variant in variants]) for field in ("env", "name"))
    return [f"{when:%Y-%m-%d %H:%M}", str(path), envs, names, _budget(manifest), state, best]


def _budget(manifest: folder.Manifest) -> str:
    configs = [variant["config"] for variant in manifest["variants"]]
    if "evaluated" in manifest:
        return "evaluation"
    if configs[0]["smoke"]:
        return "smoke"
    budgets = {
        f"{c['steps']:,} steps" if c["steps"] else f"{c['episodes']:,} episodes" for c in configs
    }
    return budgets.pop() if len(budgets) == 1 else "several"


def _some(names: list[str]) -> str:
    names = [name if len(name) <= 24 else f"{name[:21]}..." for name in dict.fromkeys(names)]
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more


def _best(path: Path) -> str:
    """In the first environment."""
    if not (path / "summary.csv").exists():
        return ""
    with (path / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.get("mean_return")]
    if not (rivals := [row for row in rows if row["env"] == rows[0]["env"]]):
        return ""
    best = max(rivals, key=lambda row: float(row["mean_return"]))
    whose = f" ({best['variant']})" if len(rivals) > 1 else ""
    where = f" in {best['env']}" if len(rivals) < len(rows) else ""
    return f"{float(best['mean_return']):,.5g}{whose}{where}"
