"""Folders, reuse and failures."""

import functools
import json
import re
import shutil
import sys
import traceback
from pathlib import Path

import loky
import pandas as pd
import pytest
from helpers import (
    command,
    csv_bytes,
    planned,
    printed_by,
    probe,
    snapshot,
    sweep,
    train,
    trainer_of,
    write,
)

import seedsweep
from seedsweep.core.streams import Purpose
from seedsweep.envs.python_envs import reset_seed
from seedsweep.errors import UserError
from seedsweep.planning import memory_limit
from seedsweep.report.publish import publish
from seedsweep.store import inputs, provenance
from seedsweep.store.folder import file_name
from seedsweep.sweep import local

QUICK = "algo=tabular_q episodes=20"


def test_the_folder_holds_the_promised_files_and_columns():
    folder = sweep(f"{QUICK} seeds=[7,3]", figures=True).path
    assert folder == Path("outputs/line_world-tabular_q")
    promised = {
        "episodes": "seed phase env_steps episode episode_return episode_length success truncated",
        "evaluations": "seed eval_at env_steps updates mean_return success_rate mean_length",
        "summary": "algo seeds failed_seeds env_steps mean_return mean_return_low mean_return_high",
    }
    frames = {name: pd.read_csv(folder / f"{name}.csv") for name in promised}
    for name, columns in promised.items():
        assert " ".join(frames[name].columns).startswith(f"env variant {columns}")
    final = frames["episodes"].query("phase == 'eval'").groupby("seed").tail(102)
    assert frames["summary"]["mean_return"].item() == pytest.approx(final["episode_return"].mean())
    trained = frames["episodes"].query("phase == 'train' and seed == 3")
    assert trained["env_steps"].tolist() == trained["episode_length"].cumsum().tolist()
    others = {"config.yaml", "table.md", "table.tex", "curves.png", "curves.pdf", "report.html"}
    assert others <= {path.name for path in folder.iterdir()}
    seeds = json.loads((folder / "manifest.json").read_text())["variants"][0]["seeds"]
    assert {seed: entry["status"] for seed, entry in seeds.items()} == dict.fromkeys(
        "37", "finished"
    )


def test_extending_trains_only_what_is_new(capsys):
    first = sweep(f"{QUICK} seeds=2")
    folder = sweep(f"{QUICK} seeds=5").path
    assert "Training 3 of 5 seeds" in capsys.readouterr().err
    assert csv_bytes(folder) == csv_bytes(sweep(f"{QUICK} seeds=5 out=fresh").path)
    assert sweep(f"{QUICK} seeds=1").summary["seeds"].item() == 1
    assert len(list(folder.rglob("policy.npz"))) == 5
    assert set(first.episodes["seed"]) == {0, 1}


def test_adding_a_variant_trains_only_that_variant(capsys):
    text = "seeds: 2\nbase: {algo: tabular_q, episodes: 9}\nvariants:\n  one: {}\n"
    write("grow.yaml", text)
    sweep("experiment=grow")
    write("grow.yaml", text + "  two: {algo.lr: 0.1}\n")
    assert sweep("experiment=grow").path == Path("outputs/grow")
    assert "Training 2 of 4 seeds" in capsys.readouterr().err


def test_a_changed_config_opens_a_new_folder_and_each_is_found_again(capsys):
    names = [sweep(f"{QUICK} seeds=1 algo.lr={lr}").path.name for lr in (0.1, 0.2, 0.1, 0.2)]
    assert names == ["line_world-tabular_q", "line_world-tabular_q-2"] * 2
    assert capsys.readouterr().err.count("algo.lr: 0.1 there, 0.2 now") == 1


@pytest.mark.parametrize("change", ["algo.lr=0.1", "algo=random", "code"])
def test_an_explicit_folder_that_holds_something_else_is_refused(monkeypatch, change):
    sweep(f"{QUICK} seeds=1 out=run")
    before = snapshot("run")
    if change == "code":
        edited, change = provenance.code() | {"seedsweep source": "edited"}, ""
        monkeypatch.setattr(provenance, "code", functools.cache(lambda: edited))
    with pytest.raises(UserError, match=r"holds something else(.|\n)* there, .* now"):
        sweep(f"{QUICK} seeds=1 out=run {change}")
    assert snapshot("run") == before


@pytest.mark.parametrize(
    ("text", "name"),
    [("a/b:c?", "a_b_c"), ("Aux", "_Aux"), ("nul.v2", "_nul.v2"), ("a" * 59 + ".b", "a" * 59)],
)
def test_a_file_name_suits_windows_too(text, name):
    assert file_name(text) == name


def test_a_run_waits_for_files_that_are_in_use(monkeypatch):
    """As Windows answers while another process has them open."""

    def refusing_once(action):
        refused = set()

        def act(path, *arguments):
            if ".json" in path.name and path not in refused:
                refused.add(path)
                raise PermissionError(path)
            return action(path, *arguments)

        return act

    for name in ("replace", "read_bytes"):
        monkeypatch.setattr(Path, name, refusing_once(getattr(Path, name)))
    assert sweep(f"{QUICK} seeds=1").is_complete


def test_only_a_missing_input_within_the_project_is_a_change():
    gone = [(name, "hash") for name in ("/home/a/maze.txt", "C:/Users/a/maze.txt", "maze.txt")]
    assert inputs.changed(gone) == ["maze.txt: hash there, None now"]


def test_someone_elses_folder_is_never_touched():
    write("thesis/manifest.json", "{}")
    with pytest.raises(UserError, match="did not make it"):
        sweep(f"{QUICK} out=thesis")
    with pytest.raises(UserError, match="not a seedsweep output folder"):
        publish(Path("thesis"))
    assert snapshot("thesis") == {Path("thesis/manifest.json"): b"{}"}


def test_a_report_never_empties_the_tables_of_a_folder_copied_in_part():
    sweep(f"{QUICK} seeds=1 out=run")
    before = csv_bytes("run")
    shutil.rmtree("run/seeds")
    with pytest.raises(UserError, match="lacks the files of seed 0"):
        publish(Path("run"))
    assert csv_bytes("run") == before


def test_an_edit_to_a_module_that_the_users_code_imports_gives_a_new_result(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(
        "paying.py",
        "import probes, prize\n@probes.register\nclass Paying(probes.Probe):\n"
        "    def outcome(self, action): return prize.SIZE, True, False\n",
    )
    for size in (1, 2):
        write("prize.py", f"SIZE = {size}")
        results = seedsweep.run(
            env="gym", algo="random", steps=5, seeds=1, **{"env.id": "paying:Paying-v0"}
        )
        assert results.summary["mean_return"].item() == size
    with pytest.warns(UserWarning, match="edited after training"):
        seedsweep.load_policy("outputs/Paying-v0-random")
    assert "edited after training" in printed_by("evaluate outputs/Paying-v0-random")


def test_failed_seeds_are_counted_and_their_companions_finish():
    streams = [trainer_of(probe("Bandit"), seed).loop.envs["random"].item() for seed in range(5)]
    first = [reset_seed(stream, Purpose.TRAIN) for stream in streams]
    overrides = (
        f"{probe('Faulty', raises=first[0], nan=first[2], dies=first[3])} algo=a2c steps=400"
    )
    done = command(f"run {overrides} seeds=5 workers=1 out=five", status=1)
    for text in ("2 of 5", "seed 0: the environment raised RuntimeError", "not finite", "died"):
        assert text in done.stdout and text in Path("five/report.html").read_text()
    assert pd.read_csv("five/summary.csv")[["seeds", "failed_seeds"]].to_numpy().tolist() == [
        [2, 3]
    ]
    sweep(f"{overrides} seeds=[1,4] out=two")
    assert csv_bytes("five")["episodes.csv"] == csv_bytes("two")["episodes.csv"]


def test_a_slip_in_a_loss_is_named_with_its_shapes_and_the_users_own_line():
    with pytest.raises(ValueError) as caught:
        train("algo.agent=own:Broadcasting")
    caught.value.__cause__ = Exception("".join(traceback.format_tb(caught.tb)))
    assert re.search(r"\[32\] and \[32, 32\].*tests/helpers\.py:\d+\)$", local._cause(caught.value))


def test_a_checkpoint_does_not_hide_a_failure():
    stream = trainer_of(probe("Bandit")).loop.envs["random"].item()
    env = probe("Faulty", nan=reset_seed(stream, Purpose.TRAIN))
    for _ in range(2):
        results = sweep(
            f"{env} algo=random steps=400 eval.every=400 seeds=1 checkpoint_seconds=1e-9"
        )
        assert results.entries[0].seeds[0].failure == "a reward was not finite"


def test_a_seed_whose_weights_explode_fails_alone():
    three = sweep("algo.agent=own:Exploding algo.name=dqn episodes=20 seeds=3 out=three")
    assert three.entries[0].seeds[1].failure == "the weights stopped being finite"
    sweep("episodes=20 seeds=[0,2] out=two")
    assert csv_bytes("three")["evaluations.csv"] == csv_bytes("two")["evaluations.csv"]


def test_threads_in_all_equal_the_usable_cores(monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 8)
    assert [planned(f"threads={threads}").workers for threads in (1, 4)] == [8, 2]


def test_fewer_seeds_run_at_once_where_memory_is_short(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 20e9}))
    monkeypatch.setattr(memory_limit, "OWN_GROUPS", Path("none"))
    plan = planned("env=atari algo.buffer_size=1e6 workers=8 device=cpu")
    assert plan.workers == 2 and 14.4e9 < plan.peak_bytes() < 18e9


def test_tensorboard_logs_hold_each_evaluation_once_even_of_a_reused_seed():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    sweep(f"{QUICK} seeds=1")  # which the next run reuses
    for _ in range(2):
        results = sweep(f"{QUICK} seeds=2 tensorboard=true out=outputs/logged")
    files = sorted(results.path.rglob("events.*"))
    events = [EventAccumulator(str(file)).Reload().Scalars("mean_return") for file in files]
    logged = [event.value for seed in events for event in seed]
    assert logged == pytest.approx(results.evaluations["mean_return"].tolist())


def test_text_that_looks_like_a_number_stays_text_in_a_saved_config():
    write("names.yaml", "threads: 1\nvariants: {'1e-3': {algo: random}}")
    first = sweep("experiment=names.yaml seeds=1 steps=10")
    again = sweep(f"experiment={first.path.as_posix()}/config.yaml out=again")
    assert [entry.name for entry in again.entries] == ["1e-3"]
