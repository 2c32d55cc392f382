"""Training whichever of the wanted seeds a folder does not hold yet."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from seedsweep.config.experiment import Variant
from seedsweep.config.run import Settings
from seedsweep.errors import UserError
from seedsweep.experiment import reuse
from seedsweep.experiment.plan import Plan
from seedsweep.store import provenance
from seedsweep.store.work import WorkFolder
from seedsweep.sweep import local, slurm, squeue
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.progress import Progress
from seedsweep.sweep.weights_and_biases import WandbLog


def say(message: str) -> None:
    """Standard output is kept for the table."""
    if message:
        print(message, file=sys.stderr, flush=True)


def await_earlier_jobs(root: Path, plan: Plan, signals: list[int]) -> None:
    if not squeue.queued(root):
        return
    if plan.experiment.settings.executor != "slurm":
        raise UserError(
            f"Slurm jobs are still writing {root}. Add executor=slurm to wait for them."
        )
    say("This folder's jobs are still on Slurm. Waiting for them, and submitting no more.")
    squeue.wait(root, signals, lambda: None)


def train(
    root: Path,
    plan: Plan,
    variants: list[Variant],
    seeds: list[int],
    context: Any,
    signals: list[int],
) -> None:
    settings = plan.experiment.settings
    options = settings.checkpoint_seconds, settings.tensorboard, settings.keep_checkpoint
    wanted = [
        Job(root.absolute(), v, s, provenance.code(), *options) for v in variants for s in seeds
    ]
    log = WandbLog(root, plan.experiment.name, wanted) if settings.wandb else None
    for variant in variants if settings.keep_checkpoint else ():
        reuse.mark_as_kept(root, variant)
    jobs = _to_do(root, wanted, settings)
    if jobs and not signals:
        # A few seeds of each variant go first, so that its pace and its curve are soon known.
        early = set(seeds[: 2 * plan.workers])
        _run(sorted(jobs, key=lambda job: job.seed not in early), plan, context, signals, log)
    if log:
        log.close()


def _to_do(root: Path, wanted: list[Job], settings: Settings) -> list[Job]:
    may_reuse = settings.reuse and not settings.reference  # a reviewer's check must really train
    for job in () if may_reuse else wanted:
        if job.folder.copied_from.exists():
            job.folder.clear()
    missing, donors = [job for job in wanted if _is_to_do(job)], reuse.Donors(root)
    supplied = {id(job): job.is_unfinished for job in missing if may_reuse and donors.supply(job)}
    jobs = [job for job in missing if supplied.get(id(job), True)]
    counts = {
        "already finished": len(wanted) - len(missing),
        "reused from other folders": len(missing) - len(jobs),
        "continued from a smaller budget": sum(supplied.values()),
    }
    notes = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    say(f"Training {len(jobs)} of {len(wanted)} seeds{f' ({notes})' if notes else ''} in {root}")
    return jobs


def _is_to_do(job: Job) -> bool:
    """Failed seeds are tried again, from their last checkpoint."""
    result = job.folder.result()
    if result.status == "finished":
        job.folder.discard_checkpoint()
    elif result.status == "failed":
        job.folder.write_result(replace(result, status="unfinished", failure=None))
    return result.status != "finished"


def _run(
    jobs: list[Job], plan: Plan, context: Any, signals: list[int], log: WandbLog | None
) -> None:
    settings, work = plan.experiment.settings, WorkFolder(jobs[0].root)
    work.open()
    import seedsweep.report.publish  # noqa: F401 - while the fork server imports torch

    progress = Progress(work, [job.variant.key for job in jobs], plan.workers)

    def refresh() -> None:
        progress.refresh()
        if log:
            log.refresh()

    try:
        if settings.executor == "slurm":
            slurm.run_slurm(jobs, settings.slurm, signals, refresh)
        else:
            local.run_local(jobs, plan.gpus or [None] * plan.workers, context, signals, refresh)
        work.close()
    finally:
        progress.close()
