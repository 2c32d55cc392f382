"""The way of a run: request, plan, train, report."""

from dataclasses import dataclass
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

from seedsweep.config.experiment import Experiment
from seedsweep.config.trees import flattened
from seedsweep.core.signals import STOP_SIGNALS, catching
from seedsweep.errors import UserError
from seedsweep.experiment.reporting import report
from seedsweep.experiment.train import train
from seedsweep.planning.plan import make_plan
from seedsweep.store import folder
from seedsweep.sweep.progress import say

if TYPE_CHECKING:
    from seedsweep.report.results import Results


@dataclass(frozen=True)
class Outcome:
    results: Results
    stopped_by: int | None  # a signal's number


def run(request: Experiment, command: str, fork_server: BaseContext | None = None) -> Outcome:
    """`request` is what `compose` made of the user's `command`."""
    plan = make_plan(request, fork_server)
    root = _choose_folder(plan.experiment)
    with folder.owning(root, plan.experiment.variants), catching(*STOP_SIGNALS) as signals:
        train(plan, root, command, signals)
        results = report(root)
    return Outcome(results, signals[0] if signals else None)


def dry_run(request: Experiment) -> str:
    """The plan, as text."""
    plan = make_plan(request)
    experiment, rows = plan.experiment, []
    root = _choose_folder(experiment)
    for variant in experiment.variants:
        config = variant.config
        seeds = (experiment.search if variant.candidate_of else experiment.settings).seed_list
        budget = f"{config.budget:,} {'steps' if config.steps else 'episodes'}"
        memory = f"{plan.seed_bytes(variant) / 1e6:,.0f} MB"
        rows.append([variant.env, variant.name, len(seeds), budget, config.device, memory])
    headers = ["env", "variant", "seeds", "budget", "device", "memory per seed"]
    return (
        f"{tabulate(rows, headers, disable_numparse=True)}\n\n"
        f"Up to {plan.workers} workers, needing about {plan.peak_bytes() / 1e9:.1f} GB of memory, "
        f"would write {root}. Nothing was trained."
    )


def _choose_folder(experiment: Experiment) -> Path:
    root, note = folder.choose(experiment.settings.out, experiment.name, experiment.variants)
    if experiment.settings.executor == "slurm" and "%" in str(root.absolute()):
        raise UserError(f"Slurm would expand the % in {root.absolute()}. Give another out=.")
    _say_tuned(experiment)
    if note:
        say(note)
    return root


def _say_tuned(experiment: Experiment) -> None:
    applied: dict[str, dict[str, Any]] = {}
    for variant in experiment.variants:
        for source, values in variant.tuned.items():
            applied.setdefault(source, {}).update(flattened(values))
    for source, values in applied.items():
        overrides = [f"{key}={value}".replace(" ", "") for key, value in values.items()]
        say(f"Applied {source}: {' '.join(overrides)}")
