"""Running a command on chosen cores, and reading its time and memory."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

CORES = sorted(os.sched_getaffinity(0))


class Timing(NamedTuple):
    rate: float  # steps per second of training and writing, without start-up
    seconds: float  # the whole command
    megabytes: float  # peak, over all its processes, with shared pages counted once
    busy: float = 0.0  # the seconds behind `rate`


def run(
    command: list[str], cores: int = 1, memory: bool = True, expected_status: int = 0
) -> tuple[str, float, float]:
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command,
            cwd=Path(__file__).parent,  # for brought.py
            stdout=output,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
        )
        while memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(1)  # reading memory stalls the process, so do it seldom
        status, seconds = process.wait(), time.perf_counter() - start
        output.seek(0)
        if status != expected_status:
            raise RuntimeError(f"{command} failed:\n{output.read()}")
        return output.read(), seconds, peak / 1e6


def peer(python: str, name: str) -> Timing:
    text, *usage = run([python, str(Path(__file__).with_name("peers.py")), name])
    return Timing(float(text.split()[-1]), *usage)


def ours(overrides: str, cores: int = 1, memory: bool = True) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "seedsweep", "run", *overrides.split(), f"out={out}"]
        _, *usage = run(command, cores, memory)
        manifest = json.loads(Path(out, "manifest.json").read_text())
        summary = pd.read_csv(Path(out, "summary.csv"))
    seeds = [seed for variant in manifest["variants"] for seed in variant["seeds"].values()]
    busy = sum(seed["seconds"] for seed in seeds) + manifest["csv_seconds"]
    return Timing((summary["env_steps"] * summary["seeds"]).sum() / busy, *usage, busy)


def median(timings: list[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))
