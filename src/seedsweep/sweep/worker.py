"""What a worker process does with a job."""

import contextlib
import functools
import gc
import os
import platform
import signal
import time
from collections import Counter
from pathlib import Path

import torch

from seedsweep import jit
from seedsweep.core.signals import catching
from seedsweep.envs import isolation
from seedsweep.errors import SeedFailed, UserError
from seedsweep.store import inputs, modules, provenance, snapshots
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Evaluation, Job, Training
from seedsweep.sweep.recorder import Recorder, new_trainer
from seedsweep.training.trainer import Trained, Trainer

REPORT_SECONDS = 0.25
CURVE_SECONDS = 2  # between writes of an unfinished seed's evaluations
CHECKPOINT_SHARE = 0.04  # of the run, at most: a slow save delays the next


class Worker:
    """This process's part in the sweep that writes a folder."""

    def __init__(self, job: Job) -> None:
        self.work, self.name = WorkFolder(job.root), f"{platform.node()}-{os.getpid()}"
        self._next_report, self._latest = 0.0, ""
        self._ended: Counter[str] = Counter()  # seeds, by variant key
        self._seconds: dict[str, float] = {}  # that the latest seed of each took, or will take
        self._first_sight: tuple[float, float] | None = None  # of this seed's progress, and when
        self._spare: Trainer | None = None

    def run(self, job: Job, signals: list[int]) -> bool:
        """Return False if it was told to stop first."""
        prepare_torch(job.variant.config.threads)
        if job.variant.runs_other_code:
            inputs.watcher().ignored |= {job.root, jit.CACHE}
        with isolation.process_kept() if job.variant.runs_other_code else contextlib.nullcontext():
            if isinstance(job, Evaluation):
                self._evaluate(job)
                return True
            assert isinstance(job, Training)
            return self._train(job, signals)

    def _train(self, job: Training, signals: list[int]) -> bool:
        if job.code != provenance.code() or job.variant.code != _own_code(*job.variant.sources):
            raise UserError("The code changed after this sweep began. Run the command again.")
        if not job.is_unfinished:
            return True
        started = time.monotonic()
        recorder = Recorder(job, self._trainer(job), started)
        try:
            if not self._record(job, recorder, signals):
                return False
            recorder.finish()
            self._spare = recorder.trainer if recorder.trainer.keeps_no_foreign_state else None
        except SeedFailed as failure:
            if signals:  # the same signal has ended the environment's own processes
                return False
            recorder.fail(str(failure))
        finally:
            recorder.close()
        self._count(recorder, started)
        return True

    def _evaluate(self, job: Evaluation) -> None:
        started = time.monotonic()
        trainer = new_trainer(job, job.variant.config.without_replay())
        with contextlib.closing(Recorder(job, trainer, started)) as recorder:
            snapshots.restore_policy(trainer.agent, job.trained, job.format)
            self._report(recorder)
            try:
                for event in trainer.evaluate_as_final(job.env_steps, job.updates):
                    recorder.take(event)
                recorder.finish()
            except SeedFailed as failure:
                recorder.fail(str(failure))
        self._count(recorder, started)

    def _count(self, recorder: Recorder, started: float) -> None:
        """A seed has ended."""
        key = recorder.job.variant.key
        self._ended[key] += 1
        if recorder.result.status == "finished":
            self._seconds[key] = time.monotonic() - started

    def _trainer(self, job: Job) -> Trainer:
        """The last seed's serves again where all of its state is known, and so can be reset."""
        spare, self._spare = self._spare, None
        if spare and spare.config == job.variant.config:
            snapshots.reuse(spare, job.seed)
            return spare
        del spare
        gc.collect()  # the last agent is full of cycles, and its replay may fill the memory
        return new_trainer(job, job.variant.config)

    def _record(self, job: Training, recorder: Recorder, signals: list[int]) -> bool:
        period = job.checkpoint_seconds
        next_checkpoint, next_curve = time.monotonic() + period, time.monotonic() + CURVE_SECONDS
        self._first_sight = None
        for event in recorder.trainer.run():
            if isinstance(event, Trained) and job.keeps_checkpoint:
                recorder.checkpoint(job.folder.kept)
            if event is not None:
                recorder.take(event)
                continue
            now, stopping = time.monotonic(), bool(signals)
            if now >= self._next_report:
                self._report(recorder)
                self._next_report = now + REPORT_SECONDS
                stopping = stopping or self.work.should_stop()
            if now >= next_curve:
                recorder.show_progress()
                next_curve = now + CURVE_SECONDS
            if stopping or (now >= next_checkpoint and not recorder.trainer.agent_before):
                recorder.checkpoint()
                cost = time.monotonic() - now
                next_checkpoint = now + max(period + cost, cost / CHECKPOINT_SHARE)
            if stopping:
                return False
        return True

    def _report(self, recorder: Recorder) -> None:
        if rows := recorder.result.evaluations:
            self._latest = f"{recorder.job.variant.name}: {rows[-1]['mean_return']:.4g}"
        key, progress = recorder.job.variant.key, float(recorder.trainer.loop.clock["progress"])
        # Timed from its first update on, which leaves out compiling and any warm-up.
        if self._first_sight is None and recorder.trainer.has_begun_to_learn:
            self._first_sight = progress, time.monotonic()
        elif self._first_sight and progress > self._first_sight[0] and not self._ended[key]:
            before, then = self._first_sight
            self._seconds[key] = (time.monotonic() - then) / (progress - before)
        status = {
            "done": {**self._ended, key: self._ended[key] + progress},
            "seconds": self._seconds,
            "running": [key, recorder.job.seed],
            "latest": self._latest,
            "time": time.time(),
        }
        self.work.report(self.name, status)


_workers: dict[Path, Worker] = {}


def run_job(job: Job) -> bool:
    """Return False if it was told to stop first."""
    worker = _workers.get(job.root) or _workers.setdefault(job.root, Worker(job))
    with catching(signal.SIGINT, signal.SIGTERM) as signals, worker.work.lock(worker.name):
        return worker.run(job, signals)


def prepare_torch(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Adam's moments decay into them, and many CPUs then crawl


@functools.cache
def _own_code(*sources: str) -> str:
    """As it was when this process first imported it."""
    return modules.digest(sources)
