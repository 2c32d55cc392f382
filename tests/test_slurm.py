"""On a real Slurm, which .ci/with-slurm starts around this file's `scenario`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, ROOT, command, csv_bytes, wait_for

AVAILABLE = all(map(shutil.which, ("slurmctld", "munged", "ip"))) and os.geteuid() == 0
SWEEP = "run env=cartpole algo=dqn steps=150000 seeds=2"
ON_SLURM = f"{SWEEP} executor=slurm slurm.max_jobs=2 out=on_slurm"


def slurm(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout


def scenario():
    submitter = subprocess.Popen(COMMAND + ON_SLURM.split())
    wait_for(lambda: list(Path("on_slurm").glob(".work/*-0.json")))
    submitter.kill()  # the terminal is lost
    array = slurm("squeue", "--noheader", "--format=%F").split()[0]
    slurm("scontrol", "requeue", f"{array}_0")
    wait_for(lambda: list(Path("on_slurm").glob("seeds/*/0/checkpoint.npz")))
    wait_for(lambda: "PENDING" in slurm("squeue", "--noheader", "--format=%T"))
    slurm("scontrol", "update", f"JobId={array}_0", "StartTime=now")
    assert "still on Slurm" in command(ON_SLURM).stderr
    jobs = slurm("scontrol", "--oneliner", "show", "jobs").splitlines()
    assert sorted("Restarts=1" in job for job in jobs) == [False, True]


@pytest.mark.skipif(
    not (AVAILABLE or os.environ.get("REQUIRE_SLURM")), reason="needs Slurm and root"
)
def test_a_requeued_sweep_gives_the_same_files_as_a_local_one():
    command(f"{SWEEP} out=local")
    inside = [sys.executable, "-c", "import test_slurm; test_slurm.scenario()"]
    subprocess.run(["bash", ROOT / ".ci/with-slurm", *inside], check=True, timeout=280)
    assert csv_bytes("on_slurm") == csv_bytes("local")
