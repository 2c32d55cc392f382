"""Logging each seed as a W&B run. The command's own process does it, so nodes need no network."""

import hashlib
import math
from pathlib import Path
from typing import Any

from seedsweep.config.run import flattened
from seedsweep.errors import UserError
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Job


class WandbLog:
    def __init__(self, root: Path, experiment: str, jobs: list[Job]) -> None:
        import wandb

        self._wandb, self._root, self._experiment = wandb, root, experiment
        self._jobs = {(job.variant.key, job.seed): job for job in jobs}
        self._has_one_env = len({job.variant.env for job in jobs}) == 1
        self._open: dict[tuple[str, int], Any] = {}
        try:
            is_ready = wandb.setup().settings.mode in ("offline", "disabled") or wandb.login()
        except wandb.Error as error:
            raise UserError(
                f"wandb=true needs `wandb login`, or WANDB_MODE=offline: {error}"
            ) from None
        if not is_ready:
            raise UserError("wandb=true needs `wandb login`, or WANDB_MODE=offline.")

    def refresh(self) -> None:
        """Follow the seeds that are in training."""
        running = {tuple(report["running"]) for report in WorkFolder(self._root).reports()}
        for name in running | self._open.keys():
            self._catch_up(self._jobs[name])

    def close(self) -> None:
        """Also log the seeds that were reused, or that ended too quickly to be seen."""
        for job in self._jobs.values():
            self._catch_up(job, is_last=True)

    def _catch_up(self, job: Job, is_last: bool = False) -> None:
        result, name = job.folder.result(), (job.variant.key, job.seed)
        tally = job.folder.path / "wandb_rows.txt"
        logged = int(tally.read_text("utf-8") or 0) if tally.exists() else 0
        if rows := result.evaluations[logged:]:
            if name not in self._open:
                self._open[name] = self._start(job)
            for row in rows:
                self._open[name].log({key: v for key, v in row.items() if not math.isnan(v)})
            tally.write_text(str(len(result.evaluations)), "utf-8")
        if name in self._open and (is_last or result.status != "unfinished"):
            self._open.pop(name).finish(exit_code=int(result.status != "finished"))

    def _start(self, job: Job) -> Any:
        variant, config = job.variant, flattened(job.variant.config.model_dump(mode="json"))
        run = self._wandb.init(
            project=self._wandb.setup().settings.project or "seedsweep",
            id=hashlib.sha256(str(job.folder.path).encode()).hexdigest()[:16],
            resume="allow",
            reinit="create_new",
            name=f"{variant.name} seed {job.seed}",
            group=variant.name if self._has_one_env else f"{variant.env}: {variant.name}",
            config=config
            | {"experiment": self._experiment, "variant": variant.name, "seed": job.seed},
            dir=self._root,
            settings=self._wandb.Settings(silent=True, console="off", x_disable_stats=True),
        )
        run.define_metric("*", step_metric="env_steps")
        return run
