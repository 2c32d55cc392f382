"""Training what a plan asks for and its folder lacks: first any search, then the table's seeds."""

from pathlib import Path

from seedsweep.config.experiment import Experiment
from seedsweep.config.run import Settings
from seedsweep.errors import UserError
from seedsweep.experiment import describe, search
from seedsweep.experiment.dispatch import dispatch
from seedsweep.planning.plan import Plan
from seedsweep.store import provenance, record, reuse
from seedsweep.sweep import squeue
from seedsweep.sweep.dashboards import Dashboard, TensorBoard, WeightsAndBiases
from seedsweep.sweep.jobs import Job, Training
from seedsweep.sweep.progress import say


def train(plan: Plan, root: Path, command: str, signals: list[int]) -> None:
    """It returns early once `signals` holds one."""
    experiment, asked, facts = plan.experiment, plan.experiment.variants, describe.facts(plan)
    _await_earlier_jobs(root, experiment.settings, signals)
    notes = {}
    if any(variant.candidate_of for variant in asked):
        validation = search.validation(experiment)
        record.write(root, validation, asked, facts, command=command, searching=True)
        _sweep(validation, plan, root, signals)
        if signals:
            return
        experiment, notes["search"] = search.conclude(experiment, root)
    record.write(root, experiment, asked, facts, command=command, **notes)
    if not signals:
        _sweep(experiment, plan, root, signals)


def _await_earlier_jobs(root: Path, settings: Settings, signals: list[int]) -> None:
    if not squeue.queued(root):
        return
    if settings.executor != "slurm":
        raise UserError(
            f"Slurm jobs are still writing {root}. Add executor=slurm to wait for them."
        )
    say("This folder's jobs are still on Slurm. Waiting for them, and submitting no more.")
    squeue.wait(root, signals, lambda: None)


def _sweep(experiment: Experiment, plan: Plan, root: Path, signals: list[int]) -> None:
    settings, seeds = experiment.settings, experiment.settings.seed_list
    options = settings.checkpoint_seconds, settings.keep_checkpoint
    wanted: list[Job] = [
        Training(root.absolute(), variant, seed, provenance.code(), *options)
        for variant in experiment.variants
        for seed in seeds
    ]
    dashboards: list[Dashboard] = [TensorBoard(wanted)] if settings.tensorboard else []
    if settings.wandb:
        dashboards.append(WeightsAndBiases(wanted, experiment.name))
    if settings.keep_checkpoint:
        for variant in experiment.variants:
            reuse.mark_as_kept(root, variant)
    jobs = _left_to_train(wanted, root, settings)
    if jobs and not signals:
        # A few seeds of each variant go first, so that its pace and its curve are soon known.
        early = set(seeds[: 2 * plan.workers])
        dispatch(sorted(jobs, key=lambda job: job.seed not in early), plan, signals, dashboards)
    for dashboard in dashboards:
        dashboard.close()


def _left_to_train(wanted: list[Job], root: Path, settings: Settings) -> list[Job]:
    """Other folders first supply what they can."""
    may_reuse = settings.reuse and not settings.reference  # a reference check must really train
    donors = reuse.Donors(root, settings.keep_checkpoint)
    jobs, finished, reused, continued = [], 0, 0, 0
    for job in wanted:
        if not may_reuse:
            job.folder.clear_if_copied()
        if job.folder.reopen() == "finished":
            finished += 1
        elif not (may_reuse and donors.supply(job.variant, job.seed)):
            jobs.append(job)
        elif job.is_unfinished:
            continued += 1
            jobs.append(job)
        else:
            reused += 1
    counts = {
        "already finished": finished,
        "reused from other folders": reused,
        "continued from a smaller budget": continued,
    }
    notes = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    say(f"Training {len(jobs)} of {len(wanted)} seeds{f' ({notes})' if notes else ''} in {root}")
    return jobs
