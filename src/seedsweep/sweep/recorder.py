"""Writing down what a trainer yields, seed by seed."""

import time
from typing import Any

import numpy as np

from seedsweep.core.records import Array
from seedsweep.store import inputs, provenance
from seedsweep.store.folder import file_name
from seedsweep.store.rows import format_episodes
from seedsweep.store.seeds import SeedResult
from seedsweep.sweep.jobs import Job
from seedsweep.training import snapshots
from seedsweep.training.trainer import Ended, Episodes, Evaluated, Event, Trainer

BUFFERED_ROWS = 8192  # per seed


class Recorder:
    """Takes each seed up from its checkpoint, if it has one."""

    def __init__(self, job: Job, trainer: Trainer) -> None:
        self.job, self.trainer = job, trainer
        self.folders = [job.folder(seed) for seed in trainer.group.seeds]
        self.results = [self._resume(index) for index in range(len(self.folders))]
        self._buffers: list[list[tuple[str, Array, Array | None]]] = [[] for _ in self.folders]
        self._buffered = [0] * len(self.folders)
        self._counted_until = time.monotonic()
        self._boards: dict[int, Any] = {}

    def _resume(self, index: int) -> SeedResult:
        result, state = self.folders[index].resume()
        if state is not None:
            with state:
                result.restarted_episodes += snapshots.restore(self.trainer, index, state)
        return result

    def take(self, event: Event) -> None:
        match event:
            case Episodes(index, phase, records, success):
                self._buffers[index].append((phase, records, success))
                self._buffered[index] += len(records)
                if self._buffered[index] >= BUFFERED_ROWS:
                    self._flush(index)
            case Evaluated(index, row):
                self.results[index].evaluations.append(row)
                if self.job.tensorboard:
                    self._log_to_tensorboard(index, row)
            case Ended(index, failure):
                self._end(index, failure)

    def checkpoint(self) -> None:
        for event in self.trainer.settle():
            self.take(event)
        self._count_time()
        for index in np.flatnonzero(self.trainer.clocks["live"]).tolist():
            self._flush(index)
            state = snapshots.checkpoint(self.trainer, index)
            self.folders[index].save_checkpoint(self.results[index], state)

    def status(self) -> dict[str, Any]:
        clocks, variant = self.trainer.clocks, self.job.variant
        latest = [r.evaluations[-1]["mean_return"] for r in self.results if r.evaluations]
        return {
            "done": float(np.where(clocks["live"], clocks["progress"], 1).sum()),
            "latest": f"{variant.name}: {np.mean(latest):.4g}" if latest else "",
            "time": time.time(),
        }

    def _flush(self, index: int) -> None:
        if self._buffers[index]:
            self.folders[index].append_rows(format_episodes(self._buffers[index]))
            self._buffers[index], self._buffered[index] = [], 0
        self.results[index].code = provenance.code()
        if self.job.variant.runs_other_code:
            self.results[index].inputs |= inputs.watcher().hashes()

    def _count_time(self) -> None:
        now, running = time.monotonic(), [r for r in self.results if r.status == "unfinished"]
        for result in running:
            result.seconds += (now - self._counted_until) / len(running)
        self._counted_until = now

    def _end(self, index: int, failure: str | None) -> None:
        self._count_time()
        self._flush(index)
        folder, result = self.folders[index], self.results[index]
        if failure is None:
            folder.finish(result, snapshots.policy(self.trainer.agent, index))
        else:
            result.status, result.failure = "failed", failure
            folder.write_result(result)

    def _log_to_tensorboard(self, index: int, row: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        variant, seed = self.job.variant, self.trainer.group.seeds[index]
        name = f"{file_name(variant.env)}/{file_name(variant.name)}-{variant.key[:6]}/{seed}"
        if index not in self._boards:
            self._boards[index] = SummaryWriter(self.job.root / "tensorboard" / name)
        for column, value in row.items():
            if column not in ("eval_at", "env_steps") and np.isfinite(value):
                self._boards[index].add_scalar(column, value, row["env_steps"])
        self._boards[index].flush()

    def close(self) -> None:
        for board in self._boards.values():
            board.close()
        self.trainer.close()
