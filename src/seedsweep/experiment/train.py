"""Training whichever of the wanted seeds a folder does not hold yet."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from seedsweep.config.experiment import Variant
from seedsweep.errors import UserError
from seedsweep.experiment.plan import Plan
from seedsweep.store import provenance
from seedsweep.store.work import WorkFolder
from seedsweep.sweep import local, slurm, squeue
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.progress import Progress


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
    options = provenance.code(), settings.checkpoint_seconds, settings.tensorboard
    wanted = [Job(root.absolute(), v, seed, *options) for v in variants for seed in seeds]
    jobs = [job for job in wanted if _is_to_do(job)]
    count, total = len(jobs), len(wanted)
    saved = f" ({total - count} already finished)" if count < total else ""
    say(f"Training {count} of {total} seeds{saved} in {root}")
    if not jobs or signals:
        return
    work = WorkFolder(root)
    work.open()
    import seedsweep.report.publish  # noqa: F401 - while the fork server imports torch

    progress = Progress(work, count)
    try:
        if settings.executor == "slurm":
            slurm.run_slurm(jobs, settings.slurm, signals, progress.refresh)
        else:
            local.run_local(
                jobs, plan.gpus or [None] * plan.workers, context, signals, progress.refresh
            )
        work.close()
    finally:
        progress.close()


def _is_to_do(job: Job) -> bool:
    """Failed seeds are tried again, from their last checkpoint."""
    result = job.folder.result()
    if result.status == "finished":
        job.folder.discard_checkpoint()
    elif result.status == "failed":
        job.folder.write_result(replace(result, status="unfinished", failure=None))
    return result.status != "finished"
