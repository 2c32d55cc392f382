"""An interrupted run ends with the bytes of an unbroken one."""

import contextlib
import errno
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import (
    ALGOS,
    COMMAND,
    FURTHER,
    brisk,
    command,
    csv_bytes,
    probe,
    sweep,
    wait_for,
    write,
)

from seedsweep.store import atomic
from seedsweep.training import loop
from seedsweep.training.trainer import Trainer

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


class Killed(BaseException):
    pass


def policies(folder):
    return [path.read_bytes() for path in sorted(Path(folder).rglob("policy.npz"))]


def interrupted(monkeypatch, overrides, pauses=(7, 12), then=None):
    """Checkpoint at the given pauses, and die a little after each."""
    run = Trainer.run
    for pause in pauses:

        def dying(trainer, pause=pause):
            seen = 0
            for event in run(trainer):
                if event is None and trainer.agent_before:
                    continue  # no checkpoint is taken here, unless the run stops
                seen += event is None
                if seen == pause + 3:
                    raise Killed
                if event is not None or seen == pause:
                    yield event

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(Trainer, "run", dying)
            patch.setattr(loop, "MOST_SECONDS", -1)  # pause at every chance
            sweep(f"{overrides} checkpoint_seconds=1e-9 out=broken")
        assert any(Path("broken").rglob("checkpoint.npz")) == ("Opaque" not in overrides)
    if then:
        then()
    return sweep(f"{overrides} out=broken")


@pytest.mark.parametrize(
    "overrides",
    [
        *(f"env=cartpole {brisk(algo)} steps=1500 eval.every=100" for algo in ALGOS),
        *(
            f"env=acrobot env.compiled=false env.max_steps=30 {brisk(algo)} steps=400"
            for algo in ("dqn", "a2c")
        ),
        *(f"env={env} {brisk(algo)} steps=400 env.max_steps=30" for env, algo in FURTHER),
        f"env=hopper {brisk('sac')} steps=100 eval.max_steps=5",
        "algo=dqn algo.network=own:Noisy episodes=10",
        "algo.agent=own:Jittered algo.network=own:Dropping episodes=10",
        *(
            f"algo.agent=own:{agent} steps=150 eval.every=10"
            for agent in (
                "Counting",
                "GloballyCounting",
                "Annealing",
                "Hoarding",
                "Restless",
                "Opaque",
                "OwnBuffer",
                "Cooling",
                "Tallying",
            )
        ),
        f"{probe('Film')} {brisk('dqn')} algo.buffer_size=17 algo.n_step=2 steps=120 device=cpu",
    ],
)
def test_resuming_gives_the_same_bytes(monkeypatch, overrides):
    overrides += " seeds=2 eval.episodes=2"
    sweep(f"{overrides} out=whole")
    interrupted(monkeypatch, overrides)
    assert csv_bytes("broken") == csv_bytes("whole")
    assert policies("broken") == policies("whole")
    assert not list(Path("broken").rglob("checkpoint.npz"))


def test_atari_resumes_with_its_replay(monkeypatch):
    overrides = (
        f"env=atari env.game=breakout env.noop_max=5 env.max_frames=150 {brisk('dqn')} steps=120 "
        "algo.buffer_size=40 seeds=1 eval.every=120 eval.episodes=1 device=cpu"
    )
    sweep(f"{overrides} out=whole")
    results = interrupted(monkeypatch, overrides, pauses=[12])
    assert results.entries[0].seeds[0].restarted_episodes == 0
    assert (csv_bytes("broken"), policies("broken")) == (csv_bytes("whole"), policies("whole"))


def test_an_episode_that_cannot_be_restored_begins_anew_and_says_so(monkeypatch):
    overrides = f"{probe('Unrepeatable')} {brisk('dqn')} steps=200 seeds=1 eval.every=200"
    results = interrupted(monkeypatch, overrides, pauses=[120])
    assert results.manifest["variants"][0]["seeds"][0]["restarted_episodes"] == 1
    assert "1 episodes began anew" in Path("broken/table.md").read_text()


def test_a_full_disk_at_any_write_loses_nothing(monkeypatch):
    overrides = "algo=tabular_q seeds=2 steps=300 eval.every=150 checkpoint_seconds=1e-9"
    sweep(f"{overrides} out=whole")
    replacing, left = atomic.replacing, [0]

    @contextlib.contextmanager
    def filling(path, durable=False):
        with replacing(path, durable) as stream:
            left[0] -= 1
            if left[0] < 0:
                stream.write(b"half")
                raise OSError(errno.ENOSPC, "No space left on device")
            yield stream

    with monkeypatch.context() as patch:
        patch.setattr(atomic, "replacing", filling)
        for writes in range(9):
            left[0] = writes
            with pytest.raises(OSError, match="No space"):
                sweep(f"{overrides} out=broken")
    sweep(f"{overrides} out=broken")
    assert csv_bytes("broken") == csv_bytes("whole")


def start(arguments):
    options = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL, "text": True}
    return subprocess.Popen(COMMAND + arguments.split(), start_new_session=True, **options)


def gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def saves():
    found = set()
    for path in Path("broken").glob("seeds/*/*/checkpoint.npz"):
        with contextlib.suppress(FileNotFoundError):  # its seed has just finished
            found.add((path, path.stat().st_mtime_ns))
    return found


def kill_at_random(overrides, moments):
    """SIGKILL a sweep soon after its next checkpoint. Say whether it was still training."""
    before = saves()
    arguments = [f"{overrides} checkpoint_seconds=0.005 out=broken"]
    process = multiprocessing.get_context("fork").Process(target=sweep, args=arguments)
    process.start()
    wait_for(lambda: not process.is_alive() or saves() - before)
    time.sleep(moments.uniform(0, 0.03))
    process.kill()
    process.join()
    return bool(saves())


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("algo", "steps"), [("tabular_q", 3_000_000), ("dqn", 10_000), ("a2c", 100_000)]
)
def test_a_sweep_survives_kills_at_random_moments(algo, steps):
    overrides, moments = f"env=cartpole algo={algo} steps={steps} seeds=2", random.Random(0)
    sweep(f"{overrides} out=whole")
    assert sum(kill_at_random(overrides, moments) for _ in range(3)) > 0
    sweep(f"{overrides} out=broken")
    assert (csv_bytes("broken"), policies("broken")) == (csv_bytes("whole"), policies("whole"))


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_saves_stops_and_leaves_no_workers(name):
    number = signal.Signals[name]
    send = os.killpg if name in ("SIGINT", "SIGHUP") else os.kill  # a terminal signals the group
    process = start("run env=cartpole steps=1e9 seeds=2 workers=2 out=broken")
    wait_for(lambda: len(list(Path("broken").glob(".work/[!.]*.json"))) == 2)
    if number == signal.SIGTERM:
        second = command("run env=cartpole steps=1e9 seeds=2 out=broken", status=2)
        assert "Another seedsweep is writing" in second.stderr
        assert "PARTIAL: 2 seeds" in command("report broken", status=1).stdout
    workers = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, number)
    message = process.communicate(timeout=120)[1]

    wait_for(lambda: all(map(gone, workers)), 60)
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert "To continue" in message and "Traceback" not in message
        assert len(list(Path("broken").rglob("checkpoint.npz"))) == 2
        assert pd.read_csv("broken/summary.csv")["unfinished_seeds"].item() == 2


@needs_signals
def test_a_second_signal_ends_a_hung_environment_and_its_child():
    process = start(f"run {probe('Hangs')} algo=random steps=1000 seeds=1 out=broken")
    wait_for(Path("hung").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    for _ in range(2):
        process.terminate()
        time.sleep(0.3)
    assert "To continue" in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGTERM
    wait_for(lambda: all(map(gone, family)), 60)


DAMAGE = {
    "cut short": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "zero-filled": lambda content: bytes(len(content)),
    "a zero-filled block": lambda c: c[: len(c) // 2] + bytes(20) + c[len(c) // 2 + 20 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_same_command_mends_any_damaged_file_and_redoes_no_more(capsys, damage):
    overrides = "algo=tabular_q episodes=20 seeds=2"
    folder = sweep(overrides).path
    expected = csv_bytes(folder), policies(folder)
    for path in [*folder.glob("seeds/*/1/*"), folder / "manifest.json"]:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
        capsys.readouterr()
        assert sweep(overrides).path == folder
        assert f"Training {int(path.parent != folder)} of 2" in capsys.readouterr().err
        assert (csv_bytes(folder), policies(folder)) == expected


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["checkpoint.npz", "episodes.rows"])
def test_a_damaged_checkpoint_is_not_resumed_from(monkeypatch, name, damage):
    def spoil():
        [path] = Path("broken").rglob(name)
        path.write_bytes(DAMAGE[damage](path.read_bytes()))

    overrides = f"env=cartpole {brisk('dqn')} steps=1500 eval.every=100 seeds=1"
    sweep(f"{overrides} out=whole")
    interrupted(monkeypatch, overrides, [12], then=spoil)
    assert csv_bytes("broken") == csv_bytes("whole")


def test_a_damaged_or_read_only_compile_cache_does_not_stop_a_run():
    write(
        "twice.py", "from seedsweep.jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    )

    def output(cache):
        check = [sys.executable, "-c", "import twice; print(twice.twice(21))"]
        env = os.environ | {"SEEDSWEEP_CACHE": cache}
        done = subprocess.run(check, env=env, capture_output=True, text=True)
        return done.stdout, "Compiling" in done.stderr

    assert [output("cache"), output("cache")] == [("42\n", True), ("42\n", False)]
    for ending, damage in (("nbi", "zero-filled"), ("nbc", "a zero-filled block")):
        [path] = Path("cache").rglob(f"*.{ending}")
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
        assert output("cache") == ("42\n", True)
    assert output("twice.py/cache") == ("42\n", True)  # a folder that even root cannot make
