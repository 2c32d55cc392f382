"""Only what changed is trained, and nothing stale is ever reused."""

import json
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import (
    brisk,
    command,
    csv_bytes,
    in_this_process,
    planned,
    probe,
    snapshot,
    sweep,
    trainer_of,
    write,
)

import seedsweep
from seedsweep.compose.request import load
from seedsweep.envs.copies import Copy
from seedsweep.errors import UserError
from seedsweep.experiment.run import run
from seedsweep.store import modules, snapshots
from seedsweep.store.folder import FORMAT
from seedsweep.store.seeds import SeedFolder

QUICK = "algo=tabular_q episodes=20 seeds=3"
LOSS = """from seedsweep.agents import Dqn
from . import shared


class Scaled(Dqn):
    def loss(self, batch):
        return super().loss(batch) * shared.SCALE * {factor}
"""
THREE = """seeds: 2
base: {episodes: 5}
variants:
  plain: {algo.lr: 0.01}
  first: {algo.agent: 'lab.first:Scaled'}
  second: {algo.agent: 'lab.second:Scaled'}
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path.cwd())])


def trained(text):
    return [int(count) for count in re.findall(r"Training (\d+) of", text)]


def test_a_finished_seed_is_reused_by_any_command_and_each_folder_stays_whole(capsys):
    first = sweep(QUICK).path
    write(
        "both.yaml",
        "seeds: 4\nbase: {episodes: 20}\nvariants: {q: {algo: tabular_q}, r: {algo: random}}",
    )
    second = sweep("experiment=both").path
    assert "Training 5 of 8 seeds (3 reused from other folders)" in capsys.readouterr().err
    shutil.rmtree(first)
    assert csv_bytes(sweep("experiment=both").path) == csv_bytes(
        sweep("experiment=both reuse=false out=new").path
    )
    assert trained(capsys.readouterr().err) == [0, 8]
    assert seedsweep.load_policy(second, variant="q").act(5) == 1


def test_a_reference_check_never_passes_on_another_folders_seeds(capsys):
    sweep(QUICK)
    write("mine.yaml", "seeds: 3\nvariants: {q: {algo: tabular_q, episodes: 20}}")
    write("reference/mine.csv", "")
    for overrides in ("", "reference=check", "reference=check", "reference=check out=other"):
        with in_this_process():
            run(load(["experiment=mine", *overrides.split()]), "")
    assert trained(capsys.readouterr().err) == [3, 0, 3, 0, 3]


@pytest.mark.parametrize("fault", ["code", "policy", "input"])
def test_a_stale_or_damaged_seed_is_not_reused(capsys, fault):
    write("prize.txt", "1")
    overrides = f"{probe('Outside')} algo=random steps=400 eval.every=400 seeds=1"
    [result] = sweep(overrides).path.rglob("result.json")
    if fault == "code":
        result.write_text(re.sub(r'source": "\w+', 'source": "older', result.read_text()))
    else:
        write("prize.txt" if fault == "input" else result.with_name("policy.npz"), "2")
    sweep(f"{overrides} out=second")
    assert trained(capsys.readouterr().err) == [1, 1]


def test_a_comment_trains_nothing_and_an_edit_trains_its_own_variant_alone(capsys):
    write("lab/__init__.py", "")
    write("lab/shared.py", "SCALE = 1")
    for name, factor in (("first", 2), ("second", 3), ("unused", 4)):
        write(f"lab/{name}.py", LOSS.format(factor=factor))
    write("three.yaml", THREE)

    def run_again():
        sweep("experiment=three")
        return trained(capsys.readouterr().err)

    # By the command, as one worker would have imported every variant's modules.
    assert trained(command("run experiment=three workers=1").stderr) == [6]
    write("lab/first.py", '"""Words."""\n# More.\n' + LOSS.format(factor="(2)  # twice"))
    write("lab/unused.py", "raise SystemExit")
    assert run_again() == [0]
    write("three.yaml", THREE.replace("0.01", "0.02"))
    assert run_again() == [2]
    write("lab/first.py", LOSS.format(factor=5))
    assert run_again() == [2]
    copy = Path(
        "outputs/three-3", json.loads(Path("outputs/three-3/manifest.json").read_text())["own_code"]
    )
    assert sorted(path.name for path in copy.glob("lab/*")) == [
        "__init__.py",
        "first.py",
        "second.py",
        "shared.py",
    ]
    shutil.rmtree("lab")
    assert f"PYTHONPATH={copy}" in command("evaluate outputs/three-3", status=2).stderr


@pytest.mark.parametrize(
    ("before", "after", "is_same"),
    [
        ("x = 1", "x = (\n  1  # one\n)\r\n", True),
        ("def f():\n  'Words.'", "def f():\n  pass", True),
        ("x = 'a'", 'x = "a"', True),
        ("x = 1", "x = 1.0", False),
        ("x = '# a'", "x = '# b'", False),
        ("if a:\n  b\nc", "if a:\n  b\n  c", False),
        ("'S.G'\nmaze = __doc__", "'S#G'\nmaze = __doc__", False),
    ],
)
def test_what_counts_as_an_edit(before, after, is_same):
    write("before.py", before)
    write("after.py", after)
    assert (modules.digest(["before.py"]) == modules.digest(["after.py"])) == is_same


def test_every_way_of_importing_is_followed():
    write("kit/__init__.py", "from .base import *")
    write("kit/main.py", "import kit.deep.leaf\ndef f():\n  from .deep import late\n  import lone")
    write("kit/deep/leaf.py", "from ..up import name")
    names = ["kit/base.py", "kit/deep/late.py", "kit/up.py", "lone.py"]
    for name in (*names, "kit/never.py"):
        write(name, "")
    found = {str(Path(name).relative_to(Path.cwd())) for name in modules.source_files(["kit.main"])}
    assert found == {"kit/__init__.py", "kit/main.py", "kit/deep/leaf.py", *names}


STEADY = "algo.final_lr_scale=1 eval.every=100 eval.episodes=2 eval.final_episodes=3 seeds=1"


@pytest.mark.parametrize(
    "setup",
    [
        f"env=cartpole {brisk('dqn')} algo.epsilon_steps=50",
        f"env=cartpole {brisk('ppo')}",
        f"env=pendulum env.compiled=false env.max_steps=30 {brisk('sac')} algo.num_envs=2",
        f"{probe('Film')} {brisk('dqn')} algo.epsilon_steps=50 algo.train_every=50 device=cpu",
    ],
)
def test_a_larger_budget_continues_a_kept_checkpoint_to_the_same_bytes(capsys, setup):
    sweep(f"{setup} {STEADY} steps=250 keep_checkpoint=true")
    longer = sweep(f"{setup} {STEADY} steps=420").path
    assert "1 continued from a smaller budget" in capsys.readouterr().err
    fresh = sweep(f"{setup} {STEADY} steps=420 reuse=false out=fresh").path
    assert csv_bytes(longer) == csv_bytes(fresh)
    assert len({next(f.rglob("policy.npz")).read_bytes() for f in (longer, fresh)}) == 1


def test_a_continued_run_takes_only_the_new_steps():
    overrides = f"{probe('Clock')} algo=random eval.every=900 eval.episodes=1 seeds=1"
    sweep(f"{overrides} steps=900 keep_checkpoint=true")
    with mock.patch.object(Copy, "step", autospec=True, side_effect=Copy.step) as step:
        sweep(f"{overrides} steps=990")
    assert step.call_count == 90 + 2 * 3  # and two evaluations of one episode


def test_a_checkpoint_is_not_kept_where_it_could_not_be_continued():
    with pytest.raises(
        UserError, match=r"needs: eval\.every; algo\.final_lr_scale=1; algo\.epsilon_st"
    ):
        planned("env=cartpole keep_checkpoint=true")


@pytest.mark.parametrize(
    "setup",
    [
        "env=cartpole algo=tabular_q",
        f"env=cartpole {brisk('dqn')}",
        f"env=pendulum env.max_steps=20 {brisk('ppo')}",
        f"env=pendulum env.max_steps=20 {brisk('sac')}",
    ],
)
def test_each_seed_starts_from_its_own_saved_policy(setup):
    common = f"{setup} eval.episodes=3 seeds=2"
    source = sweep(f"{common} steps=600 out=source")
    before = snapshot("source")
    further = sweep(f"{common} steps=64 algo.init_from=source algo.lr=1e-9")
    ended = source.evaluations.groupby("seed").last()
    started, last = (
        getattr(further.evaluations.groupby("seed"), end)() for end in ("first", "last")
    )
    for column in ("mean_return", "predicted_value"):
        assert started[column].tolist() == ended[column].tolist()
    # Any normaliser goes on from where it was.
    np.testing.assert_allclose(last["predicted_value"], ended["predicted_value"], rtol=0.2)
    assert snapshot("source") == before
    assert "began from the policies in source" in (further.path / "table.md").read_text("utf-8")
    shutil.rmtree("source")
    assert seedsweep.load_policy(further.path, seed=1) is not None


def test_the_target_network_starts_from_the_saved_policy_too():
    source = sweep("episodes=30 seeds=1 out=source").path
    agent = trainer_of("").agent
    snapshots.start_from(agent, SeedFolder(source, next(source.glob("seeds/*")).name, 0), FORMAT)
    saved = np.load(next(source.rglob("policy.npz")))
    assert (agent.target[0].weight.detach().numpy() == saved["0.weight"]).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("seeds=3", "has no policy for seed 2"),
        ("seeds=2 algo.activation=tanh", r"has algo\.activation=relu, and this has tanh"),
        ("seeds=2 env.size=9", "is not a policy for this config"),
        ("seeds=2 algo.init_from=nowhere", "nowhere is not a seedsweep output folder"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(overrides, message):
    sweep("episodes=2 seeds=2 out=source")
    with pytest.raises(UserError, match=message):
        planned(f"algo.init_from=source {overrides}")


def test_another_source_under_the_same_name_is_another_result():
    paths = []
    for lr in (0.1, 0.2):
        shutil.rmtree("source", ignore_errors=True)
        sweep(f"{QUICK} algo.lr={lr} out=source")
        paths.append(sweep(f"{QUICK} algo.init_from=source").path)
    assert paths[0] != paths[1]
