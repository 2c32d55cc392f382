"""On a real Slurm, which .ci/with-slurm starts around this file's `scenario`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, ROOT, csv_bytes, planned, probe, sweep, wait_for

from seedsweep.sweep import slurm as submission
from seedsweep.sweep import squeue

AVAILABLE = all(map(shutil.which, ("slurmctld", "munged", "ip"))) and os.geteuid() == 0
SWEEP = f"{probe('Dawdles')} algo=tabular_q steps=3000 eval.episodes=1 seeds=6"
# Six jobs would pass the cluster's MaxArraySize, so the array must shrink.
ON_SLURM = f"run {SWEEP} executor=slurm slurm.extra.mem_per_cpu=2G slurm.extra.exclusive=false"
NOBODY = 65534


def slurm(*arguments, **options):
    return subprocess.run(arguments, capture_output=True, text=True, check=True, **options).stdout


def requeued():
    Path("dawdle").touch()
    submitter = subprocess.Popen(again := [*COMMAND, *ON_SLURM.split(), "out=on_slurm"])
    wait_for(lambda: len(list(Path("on_slurm").glob(".work/[!.]*.json"))) == 2)
    submitter.kill()  # the terminal is lost
    array = slurm("squeue", "--noheader", "--format=%F").split()[0]
    slurm("scontrol", "requeuehold", f"{array}_0")  # held, so that the next command finds it
    result = Path(f"on_slurm/slurm/{array}_0_0_result.pkl")
    wait_for(result.exists)
    assert any(Path("on_slurm").glob("seeds/*/0/checkpoint.npz"))
    Path("dawdle").unlink()
    wait_for(lambda: "PENDING" in slurm("squeue", "--noheader", "--format=%T", f"-j{array}_0"))
    slurm("scontrol", "update", f"JobId={array}_0", "JobName=renamed")
    filtered = os.environ | {"SQUEUE_PARTITION": "other", "SQUEUE_STATES": "FAILED"}
    waiter = subprocess.Popen(again, env=filtered, stderr=subprocess.PIPE, text=True)
    assert any("still on Slurm" in line for line in waiter.stderr)
    slurm("scontrol", "update", f"JobId={array}_0", "StartTime=now")
    slurm("scontrol", "release", f"{array}_0")
    wait_for(lambda: not result.exists())  # or it would hide a later crash
    _, errors = waiter.communicate(timeout=280)
    assert waiter.returncode == 0 and "Traceback" not in errors, errors
    jobs = slurm("scontrol", "--oneliner", "show", "jobs").splitlines()
    assert sorted("Restarts=1" in job for job in jobs) == [False, False, True]


def hidden():
    """Root sees hidden partitions, so this asks as another user."""
    root = Path(os.environ["SLURM_CONF"]).with_name("hidden")
    (root / "slurm").mkdir(parents=True)
    (root / "slurm/job.sh").write_text("#!/bin/sh\nsleep 60\n")
    os.chdir(root)
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    job = slurm("sbatch", "--parsable", "--hold", "--partition=hidden", root / "slurm/job.sh")
    assert slurm("squeue", "--noheader") == ""
    assert squeue.queued(root) == {job.strip()}
    squeue.wait(root, [15], lambda: None)
    assert not squeue.queued(root)


def scenario():
    requeued()
    hidden()


@pytest.mark.skipif(
    not (AVAILABLE or os.environ.get("REQUIRE_SLURM")), reason="needs Slurm and root"
)
def test_a_requeued_sweep_gives_the_same_files_as_a_local_one():
    sweep(f"{SWEEP} out=local")
    inside = [sys.executable, "-c", "import test_slurm; test_slurm.scenario()"]
    subprocess.run(["bash", ROOT / ".ci/with-slurm", *inside], check=True, timeout=280)
    assert csv_bytes("on_slurm") == csv_bytes("local")


def test_the_batch_script_asks_for_what_the_config_says(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    extra = {"gres": "gpu:1", "mem-per-cpu": "2G", "exclusive": "false", "requeue": "false"}
    keys = " ".join(f"slurm.extra.{name}={value}" for name, value in extra.items())
    plan = planned(f"env=atari executor=slurm threads=3 {keys}")
    assert plan.experiment.variants[0].config.device == "cuda"
    executor = submission._executor(Path("out"), plan.experiment.settings.slurm, threads=3)
    lines = executor._make_submission_file_text("command", "").splitlines()
    options = {line.removeprefix("#SBATCH --") for line in lines}
    assert {"cpus-per-task=3", "gres=gpu:1", "mem-per-cpu=2G", "no-requeue"} <= options
    assert not any(option.startswith(("mem=", "exclusive", "requeue")) for option in options)
