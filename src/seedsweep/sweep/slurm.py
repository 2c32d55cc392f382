"""Jobs as one Slurm array, through submitit. Each task of the array works through its share."""

import math
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seedsweep.config.run import SlurmConfig
from seedsweep.core.signals import STOP_SIGNALS, catching
from seedsweep.errors import UserError
from seedsweep.store.folder import file_name
from seedsweep.sweep import squeue
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.start import WORKER_ENVIRONMENT

WARNING_SECONDS = 120  # before the time limit, to save in
# How sbatch refuses an array past MaxArraySize, MaxJobCount or a user's submit limit.
TOO_MANY = re.compile(r"job array|MaxSubmit|submit limit|temporarily unavailable", re.IGNORECASE)
THIS_TASK = '"${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"'


def _run(share: list[Job], max_requeues: int) -> bool:
    from seedsweep.sweep.worker import Worker

    worker = Worker(share[0])
    with catching(*STOP_SIGNALS, signal.SIGUSR2) as signals, worker.work.lock(worker.name):
        finished = all(worker.run(job, signals) for job in share)
    # SIGUSR2 warns of the time limit. After preemption, Slurm requeues the job itself.
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    if not finished and signal.SIGUSR2 in signals and restarts < max_requeues * len(share):
        subprocess.run(f"scontrol requeue {THIS_TASK}", shell=True, check=True)
    return finished


def _executor(root: Path, config: SlurmConfig, threads: int) -> Any:
    import submitit

    extra, logs = config.options, root / "slurm"
    requeue = "requeue" if extra.get("requeue", not extra.get("no_requeue")) else "no_requeue"
    executor = submitit.SlurmExecutor(logs)
    executor.update_parameters(
        job_name=f"seedsweep-{file_name(root.name)}",
        partition=config.partition,
        time=config.minutes,
        mem=None if config.has_own_memory else f"{math.ceil(config.memory_gb * 1024)}M",
        cpus_per_task=max(config.cpus, threads),
        gpus_per_node=config.gpus or None,
        array_parallelism=config.max_jobs,
        signal_delay_s=min(WARNING_SECONDS, config.minutes * 15),
        setup=[
            *(f"export {name}={value}" for name, value in WORKER_ENVIRONMENT.items()),
            "export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK",  # Slurm 22.05 does not pass it on
            # The result from before a requeue would hide a later crash.
            f"rm -f {shlex.quote(str(logs))}/{THIS_TASK}_0_result.pkl",
        ],
        additional_parameters={requeue: True} | {k: v for k, v in extra.items() if v is not False},
        stderr_to_stdout=True,
    )
    return executor


def _submit(jobs: list[Job], config: SlurmConfig) -> list[tuple[list[Job], Any]]:
    """Each share of the jobs, with its task. The array shrinks until the cluster takes it."""
    from submitit.core.utils import FailedJobError

    threads = max(job.variant.config.threads for job in jobs)
    count = min(len(jobs), config.max_jobs)
    while True:
        shares = [jobs[first::count] for first in range(count)]
        executor = _executor(jobs[0].root, config, threads)
        try:
            tasks = executor.map_array(_run, shares, [config.max_requeues] * count)
            return list(zip(shares, tasks, strict=True))
        except FailedJobError as error:
            if count == 1 or not TOO_MANY.search(str(error)):
                raise UserError(f"Slurm refused the jobs: {error}") from None
            count //= 2


def run_slurm(
    jobs: list[Job], config: SlurmConfig, signals: list[int], on_poll: Callable[[], None]
) -> None:
    while jobs and not signals:
        submitted = _submit(jobs, config)
        squeue.wait(jobs[0].root, signals, on_poll)
        jobs = []
        for share, task in submitted if not signals else ():
            if (cause := _crash(task)) and (left := [job for job in share if job.is_unfinished]):
                left[0].fail(cause)
                jobs += left[1:]


def _crash(task: Any) -> str | None:
    """Why a task that has left the queue did not return. A cancelled one is not tried again."""
    if not task.paths.stdout.exists():
        return None  # it never started
    if not task.paths.result_pickle.exists():
        return f"its Slurm job died; see {task.paths.stdout}"
    if error := task.exception():
        raised = re.findall(r"^[\w.]*(?:Error|Exception): .*", str(error), re.MULTILINE)
        return f"{raised[-1] if raised else 'its Slurm job failed'}; see {task.paths.stdout}"
    return None
