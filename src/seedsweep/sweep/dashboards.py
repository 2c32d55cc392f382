"""Each seed's evaluations, in TensorBoard or W&B.

The command's own process logs them from the saved results. So reused seeds are there too, a resumed
one is not logged twice, and a cluster's nodes need no network.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from seedsweep.config.trees import flattened
from seedsweep.errors import UserError
from seedsweep.store.folder import file_name
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Job


class Dashboard(ABC):
    def __init__(self, jobs: list[Job]) -> None:
        self._jobs = {(job.variant.key, job.seed): job for job in jobs}
        self._work = WorkFolder(jobs[0].root)
        self._runs: dict[tuple[str, int], Any] = {}  # those that are open

    def refresh(self) -> None:
        """Follow the seeds that are in training."""
        running = {tuple(report["running"]) for report in self._work.reports()}
        for name in running | self._runs.keys():
            self._catch_up(self._jobs[name])

    def close(self) -> None:
        """Also log the seeds that were reused, or that ended too quickly to be seen."""
        for job in self._jobs.values():
            self._catch_up(job, is_last=True)

    def _catch_up(self, job: Job, is_last: bool = False) -> None:
        result, name = job.folder.result(), (job.variant.key, job.seed)
        tally = self._tally(job)
        logged = int(tally.read_text("utf-8") or 0) if tally.exists() else 0
        if rows := result.evaluations[logged:]:
            if name not in self._runs:
                self._runs[name] = self._start(job)
            for row in rows:
                known = {column: value for column, value in row.items() if not math.isnan(value)}
                self._log(self._runs[name], known)
            tally.write_text(str(len(result.evaluations)), "utf-8")
        if name in self._runs and (is_last or result.status != "unfinished"):
            self._finish(self._runs.pop(name), has_finished=result.status == "finished")

    @abstractmethod
    def _tally(self, job: Job) -> Path:
        """The file that says how many of the seed's evaluations have been logged."""

    @abstractmethod
    def _start(self, job: Job) -> Any: ...

    @abstractmethod
    def _log(self, run: Any, row: dict[str, float]) -> None: ...

    @abstractmethod
    def _finish(self, run: Any, has_finished: bool) -> None: ...


class TensorBoard(Dashboard):
    def _tally(self, job: Job) -> Path:
        """Beside the seed's log, so that a deleted log is written again."""
        variant = job.variant
        name = f"{file_name(variant.env)}/{file_name(variant.name)}-{variant.key[:6]}/{job.seed}"
        return job.root / "tensorboard" / name / "rows.txt"

    def _start(self, job: Job) -> Any:
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self._tally(job).parent)

    def _log(self, run: Any, row: dict[str, float]) -> None:
        for column in row.keys() - {"eval_at", "env_steps"}:
            run.add_scalar(column, row[column], row["env_steps"])
        run.flush()

    def _finish(self, run: Any, has_finished: bool) -> None:
        run.close()


class WeightsAndBiases(Dashboard):
    def __init__(self, jobs: list[Job], experiment: str) -> None:
        import wandb

        super().__init__(jobs)
        self._wandb, self._experiment = wandb, experiment
        self._has_one_env = len({job.variant.env for job in jobs}) == 1
        remedy = "wandb=true needs `wandb login`, or WANDB_MODE=offline"
        try:
            is_ready = wandb.setup().settings.mode in ("offline", "disabled") or wandb.login()
        except wandb.Error as error:
            raise UserError(f"{remedy}: {error}") from None
        if not is_ready:
            raise UserError(f"{remedy}.")

    def _tally(self, job: Job) -> Path:
        return job.folder.path / "wandb_rows.txt"

    def _start(self, job: Job) -> Any:
        variant, config = job.variant, flattened(job.variant.config.model_dump(mode="json"))
        labels = {"experiment": self._experiment, "variant": variant.name, "seed": job.seed}
        run = self._wandb.init(
            project=self._wandb.setup().settings.project or "seedsweep",
            id=hashlib.sha256(str(job.folder.path).encode()).hexdigest()[:16],
            resume="allow",
            reinit="create_new",
            name=f"{variant.name} seed {job.seed}",
            group=variant.name if self._has_one_env else f"{variant.env}: {variant.name}",
            config=config | labels,
            dir=job.root,
            settings=self._wandb.Settings(silent=True, console="off", x_disable_stats=True),
        )
        run.define_metric("*", step_metric="env_steps")
        return run

    def _log(self, run: Any, row: dict[str, float]) -> None:
        run.log(row)

    def _finish(self, run: Any, has_finished: bool) -> None:
        run.finish(exit_code=0 if has_finished else 1)
