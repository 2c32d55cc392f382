"""Ways to train in a test: in this process, through the sweep, or by the command."""

import contextlib
import gc
import io
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import seedsweep
from seedsweep.cli.main import main
from seedsweep.compose.request import load
from seedsweep.compose.saved import load_for_evaluation
from seedsweep.envs.fingerprint import fingerprint
from seedsweep.experiment.evaluate import evaluate
from seedsweep.planning import fingerprints
from seedsweep.planning.plan import make_plan
from seedsweep.report import plots
from seedsweep.store import inputs, provenance, snapshots
from seedsweep.sweep import local, worker
from seedsweep.training.trainer import Episodes, Trainer

ROOT = Path(__file__).parents[1]
NEURAL = ["dqn", "double_dqn", "dueling_dqn", "reinforce", "a2c"]
LEARNERS = ["tabular_q", *NEURAL]
ALGOS = [*LEARNERS, "random"]
RECURRENT = "ppo algo.recurrent=true algo.sequence_length=4 algo.memory_size=8"
# Each with an environment that it serves.
FURTHER = [
    *(("cartpole", algo) for algo in ("ppo", RECURRENT, "pqn", "rainbow")),
    *(("pendulum", algo) for algo in ("ppo", "sac", "td3 algo.noise_correlation=0.5")),
]
CSV_FILES = ["episodes.csv", "evaluations.csv", "summary.csv"]
COMMAND = [sys.executable, str(Path(__file__).with_name("without_figures.py"))]


def planned(overrides, **options):
    """Without the rollouts that identify a Python environment, as they need a process."""
    with mock.patch.object(fingerprints, "_fingerprints", lambda envs, _: dict.fromkeys(envs, "")):
        return make_plan(load(shlex.split(overrides), **options))


def config_of(overrides):
    return planned(overrides).experiment.variants[0].config


def trainer_of(overrides, seed=0):
    worker.prepare_torch(1)
    return Trainer(config_of(overrides), seed)


def probe(name, **kwargs):
    keys = " ".join(f"env.kwargs.{key}={value}" for key, value in kwargs.items())
    return f"env=gym env.id=probes:{name}-v0 {keys}"


def brisk(algo):
    """Settings under which each algorithm updates early and often."""
    name, replay = algo.split()[0], "algo.learning_starts=16 algo.batch_size=16"
    if "dqn" in name or name == "rainbow":
        return f"algo={algo} {replay} algo.target_every=10"
    if name in ("sac", "td3"):
        return f"algo={algo} {replay} algo.hidden=[16,16]"
    if name in ("ppo", "pqn"):
        return f"algo={algo} algo.num_envs=2 algo.rollout_steps=16 algo.batch_size=16"
    return f"algo={algo}" + " algo.num_envs=2" * (algo == "a2c")


def train(overrides, seeds=(0,)):
    worker.prepare_torch(1)
    config = config_of(overrides)
    return finish(Trainer(config, seed) for seed in seeds)


def finish(trainers):
    """Everything that they yield, by seed. Each is made only when the one before has ended."""
    parts, rows, ended = defaultdict(list), defaultdict(list), {}
    for trainer in trainers:
        for event in trainer.run():
            if isinstance(event, Episodes):
                parts[event.phase, trainer.seed].append(event)
            elif isinstance(event, dict):
                rows[trainer.seed].append(event)
        ended[trainer.seed] = trainer
    return SimpleNamespace(
        trainer=trainer,
        trainers=ended,
        rows=rows,
        episodes=lambda phase, seed=0: np.concatenate([e.records for e in parts[phase, seed]]),
        successes=lambda phase, seed=0: [e.success for e in parts[phase, seed]],
        final=lambda column: np.array([own[-1][column] for own in rows.values()]),
        weights=lambda seed=0: [a.tobytes() for a in snapshots.policy(ended[seed].agent).values()],
    )


def _in_this_process(jobs, gpus, fork_server, signals, on_poll):
    for job in jobs:
        worker.run_job(job)
        on_poll()


def _fingerprints_here(envs, _):
    found = dict.fromkeys(envs, "")
    for text, env in envs.items():
        with contextlib.suppress(Exception):
            found[text] = fingerprint(env)
    return found


@contextlib.contextmanager
def in_this_process(figures=False):
    """Sparing the seconds that workers and figures take."""
    for seen in (inputs.watcher()._read, inputs.watcher()._written, inputs.watcher()._hashes):
        seen.clear()  # as in a new worker
    inputs.watcher()._earlier_modules = set(sys.modules)
    inputs.watcher().ignored = {provenance.PACKAGE}
    gc.freeze()  # or each seed's collection walks what every earlier test has left
    with (
        mock.patch.object(local, "run_local", _in_this_process),
        mock.patch.object(plots, "render", plots.render if figures else lambda *_, **__: []),
        mock.patch.object(fingerprints, "_fingerprints", _fingerprints_here),
    ):
        yield


def sweep(overrides, figures=False, **options):
    """A whole run with its folder."""
    with in_this_process(figures):
        return seedsweep.run(*shlex.split(overrides), **options)


def evaluated(folder, *overrides):
    """The results of `seedsweep evaluate`, and its lines on behaviour."""
    experiment, switches = load_for_evaluation(Path(folder), list(overrides))
    with in_this_process():
        return evaluate(Path(folder), experiment, "", **switches)


def command(arguments, status=0, figures=False, **options):
    program = [sys.executable, "-m", "seedsweep"] if figures else COMMAND
    done = subprocess.run(
        program + shlex.split(arguments), capture_output=True, text=True, timeout=280, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def printed_by(arguments, status=0):
    """The command's output, without the seconds that new processes take."""
    with (
        in_this_process(),
        mock.patch.object(sys, "argv", ["seedsweep", *shlex.split(arguments)]),
        mock.patch(f"seedsweep.cli.{arguments.split()[0]}.start_fork_server", lambda: None),
        contextlib.redirect_stdout(io.StringIO()) as output,
        pytest.raises(SystemExit, check=lambda stop: stop.code == status),
    ):
        main()
    return output.getvalue()


def csv_bytes(folder):
    return {name: Path(folder, name).read_bytes() for name in CSV_FILES}


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found
