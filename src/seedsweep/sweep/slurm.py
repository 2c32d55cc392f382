"""Jobs as a Slurm array, through submitit.

The jobs carry a name made from the folder's path, so the queue itself says whether an earlier
submission is still running. That holds without accounting, and after the terminal is lost.
"""

import getpass
import hashlib
import importlib
import math
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seedsweep.config.run import SlurmConfig
from seedsweep.errors import UserError
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.signals import STOP_SIGNALS, catching
from seedsweep.sweep.start import WORKER_ENVIRONMENT

LONGEST_POLL = 15  # seconds between questions to the scheduler
PATIENCE = 600  # seconds for which the scheduler may fail to answer
WARNING_SECONDS = 120  # before the time limit, to save in


def _name(root: Path) -> str:
    return "seedsweep-" + hashlib.sha256(bytes(root.resolve())).hexdigest()[:12]


def is_queued(root: Path) -> bool:
    """Whether any of this folder's jobs is waiting or running."""
    if not ((root / "slurm").exists() and shutil.which("squeue")):
        return False
    command = ["squeue", "--noheader", "--format=%i", f"--name={_name(root)}"]
    deadline = time.monotonic() + PATIENCE
    while (answer := subprocess.run(command, capture_output=True, text=True)).returncode:
        if time.monotonic() > deadline:
            raise UserError(f"squeue failed: {answer.stderr.strip()}")
        time.sleep(LONGEST_POLL)
    return bool(answer.stdout.strip())


def wait(root: Path, signals: list[int], on_poll: Callable[[], None]) -> None:
    pause, cancelled = 0.5, False
    while is_queued(root):
        until = time.monotonic() + pause
        while time.monotonic() < until:
            if signals and not cancelled:  # Slurm sends SIGTERM, and the jobs save
                subprocess.run(["scancel", f"--name={_name(root)}", f"--user={getpass.getuser()}"])
                cancelled, pause, until = True, 0.5, 0
            on_poll()
            time.sleep(0.25)
        pause = min(pause * 1.2, LONGEST_POLL)


def _run(job: Job, max_requeues: int) -> bool:
    work = WorkFolder(job.root)
    with catching(*STOP_SIGNALS, signal.SIGUSR2) as signals, work.lock(job.name):
        finished = importlib.import_module("seedsweep.sweep.worker").train(job, work, signals)
    # SIGUSR2 warns of the time limit. After preemption, Slurm requeues the job itself.
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    if not finished and signal.SIGUSR2 in signals and restarts < max_requeues:
        task = os.environ.get("SLURM_ARRAY_TASK_ID")
        own = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}" if task else os.environ["SLURM_JOB_ID"]
        subprocess.run(["scontrol", "requeue", own], check=True)
    return bool(finished)


def _executor(root: Path, config: SlurmConfig) -> Any:
    import submitit

    executor = submitit.SlurmExecutor(root / "slurm")
    executor.update_parameters(
        job_name=_name(root),
        partition=config.partition,
        time=config.minutes,
        mem=f"{math.ceil(config.memory_gb * 1024)}M",
        cpus_per_task=config.cpus,
        gpus_per_node=config.gpus or None,
        array_parallelism=config.max_jobs,
        signal_delay_s=min(WARNING_SECONDS, config.minutes * 15),
        setup=[f"export {name}={value}" for name, value in WORKER_ENVIRONMENT.items()],
        additional_parameters={"requeue": True, **config.extra},
        stderr_to_stdout=True,
    )
    return executor


def run_slurm(
    jobs: list[Job], config: SlurmConfig, signals: list[int], on_poll: Callable[[], None]
) -> None:
    from submitit.core.utils import FailedJobError

    root = jobs[0].root
    while jobs and not signals:
        try:
            submitted = _executor(root, config).map_array(
                _run, jobs, [config.max_requeues] * len(jobs)
            )
        except FailedJobError as error:
            raise UserError(f"Slurm refused the jobs: {error}") from None
        wait(root, signals, on_poll)
        crashes = [(job, _crash(handle)) for job, handle in zip(jobs, submitted, strict=True)]
        jobs = [
            half
            for job, cause in crashes
            if cause and not signals
            for half in job.after_crash(cause)
        ]


def _crash(handle: Any) -> str | None:
    """Why a job that has left the queue did not return. A cancelled one is not tried again."""
    if not handle.paths.stdout.exists():
        return None  # it never started
    if not handle.paths.result_pickle.exists():
        return f"its Slurm job died; see {handle.paths.stdout}"
    if error := handle.exception():
        raised = re.findall(r"^[\w.]*(?:Error|Exception): .*", str(error), re.MULTILINE)
        return f"{raised[-1] if raised else 'its Slurm job failed'}; see {handle.paths.stdout}"
    return None
