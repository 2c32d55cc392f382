"""Folders that releases wrote still open whole. The fixtures never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, csv_bytes, evaluated, printed_by, probe, sweep
from torch import nn

import seedsweep
from seedsweep.report.publish import publish

FIXTURES = ROOT / "tests/fixtures"
FOLDERS = ["format_1_agents", "format_1_cnn"]
ACTIONS = json.loads((FIXTURES / "format_1_actions.json").read_text())  # as the release took them
OBSERVATIONS = {
    "cartpole": lambda draws: draws.uniform(-0.3, 0.3, 4),
    "taxi": lambda draws: draws.randint(500),
    "breakout": lambda draws: draws.randint(256, size=(36, 36)).astype(np.uint8),
}


@pytest.fixture(autouse=True)
def the_users_network(monkeypatch):
    monkeypatch.syspath_prepend(FIXTURES)


@pytest.mark.parametrize("name", ["format_1", *FOLDERS])
def test_a_report_gives_the_same_tables(name):
    shutil.copytree(FIXTURES / name, "old")
    saved = {name: pd.read_csv(f"old/{name}") for name in csv_bytes("old")}
    publish(Path("old"))
    for name, frame in saved.items():
        now = pd.read_csv(f"old/{name}")[frame.columns]
        pd.testing.assert_frame_equal(now, frame, check_dtype=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FOLDERS)
def test_policies_take_the_same_actions(name):
    for entry in seedsweep.load(FIXTURES / name).entries:
        policy = seedsweep.load_policy(FIXTURES / name, variant=entry.name, env=entry.env)
        draws = np.random.RandomState(0)
        actions = "".join(str(policy.act(OBSERVATIONS[entry.env](draws))) for _ in range(40))
        assert actions == ACTIONS[f"{entry.env} {entry.name}"], entry.name


@pytest.mark.parametrize("name", FOLDERS)
def test_evaluating_again_repeats_the_last_evaluation(name):
    shutil.copytree(FIXTURES / name, "old")
    evaluated("old", "out=again")
    columns = ["variant", "mean_return", "mean_length", "predicted_value"]
    if "cnn" in name:  # its episodes now start from more states of the console
        columns = ["variant", "predicted_value"]
    before, now = (seedsweep.load(folder).evaluations[columns] for folder in ("old", "again"))
    pd.testing.assert_frame_equal(now, before, rtol=1e-2 if "cnn" in name else 1e-5)


def test_another_protocol_works_by_the_command():
    shutil.copytree(FIXTURES / "format_1", "old")
    assert printed_by("evaluate old eval=all_starts").count("0.950 [0.950, 0.950]") == 2


def test_a_new_policy_is_a_state_dict():
    [path] = sweep("seeds=1").path.rglob("policy.npz")
    network = nn.Sequential(nn.Linear(7, 32), nn.ReLU(), nn.Linear(32, 2))
    network.load_state_dict({name: torch.tensor(array) for name, array in np.load(path).items()})
    assert network(torch.eye(7)[:6]).argmax(1).tolist() == [1] * 6


@pytest.mark.parametrize("steps", [5, 6])
def test_an_own_agents_policy_keeps_its_plain_numbers(steps):
    results = sweep(f"{probe('Bandit')} algo=own algo.agent=own:Fickle steps={steps} seeds=1")
    assert seedsweep.load_policy(results.path).act(0) == steps % 2


def test_a_loaded_policy_keeps_a_memory_until_it_is_reset():
    results = sweep(f"{probe('Clock')} algo=own algo.agent=own:Remembering steps=6 seeds=1")
    policy = seedsweep.load_policy(results.path)
    for _ in range(2):
        policy.reset()
        assert [policy.act(np.zeros(1)) for _ in range(3)] == [0, 0, 1]


@pytest.mark.parametrize("best", [0, 1])
def test_a_policy_keeps_a_global_network_and_loads_past_what_it_cannot(best):
    own = f"algo=own algo.agent=own:Untidy algo.params.best={best}"
    results = sweep(f"{probe('Bandit')} {own} steps=4 seeds=1")
    assert seedsweep.load_policy(results.path).act(0) == best
