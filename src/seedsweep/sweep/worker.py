"""What a worker process does with a job."""

import functools
import signal
import time

import torch

from seedsweep import jit
from seedsweep.errors import UserError
from seedsweep.store import inputs, provenance
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.recorder import Recorder
from seedsweep.sweep.signals import catching
from seedsweep.training.trainer import Trainer

REPORT_SECONDS = 0.25
CHECKPOINT_SHARE = 0.04  # of the run, at most: a slow save delays the next


def run_job(job: Job) -> bool:
    """Train the job's unfinished seeds. Return False if it was told to stop first."""
    work = WorkFolder(job.root)
    with catching(signal.SIGINT, signal.SIGTERM) as signals, work.lock(job.name):
        return train(job, work, signals)


def train(job: Job, work: WorkFolder, signals: list[int]) -> bool:
    if job.code != provenance.code() or job.variant.code != _own_code(*job.variant.sources):
        raise UserError("The code changed after this sweep began. Run the command again.")
    if not (seeds := job.unfinished()):
        return True
    prepare_torch(job.variant.config.threads)
    if job.variant.runs_other_code:
        inputs.watcher().ignored |= {job.root, jit.CACHE}
    recorder = Recorder(job, Trainer(job.variant.config, list(seeds)))
    next_report, next_checkpoint = 0.0, time.monotonic() + job.checkpoint_seconds
    try:
        for event in recorder.trainer.run():
            if event is not None:
                recorder.take(event)
                continue
            now, stopping = time.monotonic(), bool(signals)
            if now >= next_report:
                work.report(job.name, recorder.status())
                next_report, stopping = now + REPORT_SECONDS, stopping or work.should_stop()
            if stopping or now >= next_checkpoint:
                recorder.checkpoint()
                cost = time.monotonic() - now
                next_checkpoint = now + max(job.checkpoint_seconds + cost, cost / CHECKPOINT_SHARE)
            if stopping:
                return False
        work.report(job.name, recorder.status())
        return True
    finally:
        recorder.close()


def prepare_torch(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Adam's moments decay into them, and many CPUs then crawl


@functools.cache
def _own_code(*sources: str) -> str:
    """As it was when this process first imported it."""
    return provenance.digest(sources)
