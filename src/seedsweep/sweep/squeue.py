"""Asking Slurm whether a folder's jobs are still there, and waiting for them.

A job is known by its batch script, which lies in the folder. That holds without accounting, after
the terminal is lost, and whatever the job is renamed to.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from seedsweep.errors import UserError

LONGEST_POLL = 15  # seconds between questions to the scheduler
PATIENCE = 600  # seconds for which the scheduler may fail to answer


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    """Without the variables by which users filter these commands."""
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(command, capture_output=True, text=True, errors="replace", env=plain)


def queued(root: Path) -> set[str]:
    """The ids of this folder's arrays that are waiting or running."""
    if not ((root / "slurm").exists() and shutil.which("squeue")):
        return set()
    # Without --all, squeue leaves out hidden partitions.
    command = "squeue", "--all", "--noheader", "--format=%F %o", f"--user={os.getuid()}"
    deadline = time.monotonic() + PATIENCE
    while (answer := _ask(*command)).returncode:
        if time.monotonic() > deadline:
            raise UserError(f"squeue failed: {answer.stderr.strip()}")
        time.sleep(LONGEST_POLL)
    jobs = [line.strip().partition(" ") for line in answer.stdout.splitlines()]
    scripts = {path.name for path in (root / "slurm").iterdir()}
    ours = (root / "slurm").resolve()
    return {
        number
        for number, _, script in jobs
        if Path(script).parent.resolve() == ours or f"{number}_submission.sh" in scripts
    }


def wait(root: Path, signals: list[int], on_poll: Callable[[], None]) -> None:
    """A signal cancels the jobs, which save on Slurm's SIGTERM. A second does not wait for that."""
    pause, cancelled = 0.5, False
    while len(signals) < 2 and (arrays := queued(root)):
        until = time.monotonic() + pause
        while time.monotonic() < until:
            if signals and not cancelled:
                _ask("scancel", *arrays)
                cancelled, pause, until = True, 0.5, 0
            on_poll()
            time.sleep(0.25)
        pause = min(pause * 1.2, LONGEST_POLL)
    if signals and not cancelled and (arrays := queued(root)):
        _ask("scancel", *arrays)
