"""One run, from a plan to a published folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

from seedsweep.config.experiment import Experiment
from seedsweep.config.run import flattened
from seedsweep.errors import UserError
from seedsweep.experiment import search
from seedsweep.experiment.describe import record
from seedsweep.experiment.plan import Plan
from seedsweep.experiment.train import await_earlier_jobs, say, train
from seedsweep.store import folder
from seedsweep.sweep.signals import STOP_SIGNALS, catching

if TYPE_CHECKING:  # pandas and Matplotlib are imported later, while the workers start
    from seedsweep.report.results import Results


@dataclass(frozen=True)
class Outcome:
    results: "Results"
    stopped_by: int | None  # a signal's number


def locate(plan: Plan) -> Path:
    experiment = plan.experiment
    root, note = folder.choose(experiment.settings.out, experiment.name, experiment.variants)
    if experiment.settings.executor == "slurm" and "%" in str(root.absolute()):
        raise UserError(f"Slurm would expand the % in {root.absolute()}. Give another out=.")
    for source, values in _tuned(experiment).items():
        say(
            f"Applied {source}: " + " ".join(f"{k}={v}".replace(" ", "") for k, v in values.items())
        )
    say(note)
    return root


def _tuned(experiment: Experiment) -> dict[str, dict[str, Any]]:
    applied: dict[str, dict[str, Any]] = {}
    for variant in experiment.variants:
        for source, values in variant.tuned.items():
            applied.setdefault(source, {}).update(flattened(values))
    return applied


def plan_text(plan: Plan, root: Path) -> str:
    experiment, rows = plan.experiment, []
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


def run(plan: Plan, command: str, context: Any = None) -> Outcome:
    experiment, root = plan.experiment, locate(plan)
    asked, extra = experiment.variants, {"command": command}
    with folder.owning(root, asked), catching(*STOP_SIGNALS) as signals:
        await_earlier_jobs(root, plan, signals)
        if candidates := [variant for variant in asked if variant.candidate_of]:
            settings = experiment.settings.model_copy(update={"seeds": experiment.search.seed_list})
            searching = {"variants": candidates, "settings": settings, "baseline": None}
            record(root, experiment.model_copy(update=searching), asked, searching=True, **extra)
            train(root, plan, candidates, settings.seed_list, context, signals)
            rows = search.scores(root, experiment)
            if not signals:
                winners = search.winners(experiment, rows)
                experiment = experiment.model_copy(update={"variants": winners})
                found = {"search": experiment.search.model_dump() | {"candidates": rows}}
                record(root, experiment, asked, **extra, **found)
        else:
            record(root, experiment, asked, **extra)
        if not signals:
            train(root, plan, experiment.variants, experiment.settings.seed_list, context, signals)
        from seedsweep.report.publish import publish

        results = publish(root, owner=True)
    for entry in results.entries:
        for cause in dict.fromkeys(seed.eager for seed in entry.seeds.values() if seed.eager):
            say(f"{entry.name} in {entry.env} ran in eager torch, and not traced, {cause}.")
    return Outcome(results, signals[0] if signals else None)
