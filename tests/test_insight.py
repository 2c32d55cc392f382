"""Seeing what a run is doing, and what a policy has learned."""

import pickle
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    RECURRENT,
    brisk,
    command,
    evaluated,
    planned,
    probe,
    sweep,
    train,
    write,
)
from matplotlib.figure import Figure
from test_learning import V_STAR
from test_resume import interrupted

import seedsweep
from seedsweep.compose.saved import load_for_evaluation
from seedsweep.errors import UserError
from seedsweep.report import curves
from seedsweep.sweep import worker
from seedsweep.sweep.progress import time_left


def test_what_an_agent_logs_becomes_columns_and_curves():
    overrides = "algo.agent=own:Logging algo.learning_starts=4 steps=16 eval.every=8 seeds=1"
    results = sweep(f"{probe('Endless')} {overrides}")
    rows = results.evaluations
    assert rows["steps seen"].tolist()[1:] == [6, 14] and rows["reward"].tolist()[1:] == [1, 1]
    assert rows["training_return"].tolist()[1:] == [5, 5] and rows["eval_at"].tolist() == [0, 8, 16]
    assert results.entries[0].name == "Logging" and results.entries[0].seeds[0].eager is None
    drawn = {panel.name.split("-")[-1] for row in curves.diagnostics(results) for panel in row}
    assert drawn == {"training_return", "loss", "reward", "steps seen"}


def test_a_logged_name_cannot_take_a_columns_place():
    with pytest.raises(ValueError, match="Cannot log 'mean_return'"):
        train("steps=1").trainer.agent.log("mean_return", 1)


@pytest.mark.parametrize("algo", ["a2c", "reinforce"])
def test_the_entropy_of_a_uniform_policy_is_logged(algo):
    run = train(f"{probe('Endless')} env.kwargs.continuous=true algo={algo} algo.lr=1e-12 steps=80")
    assert run.final("entropy") == pytest.approx(np.log(0.5 * np.sqrt(2 * np.pi * np.e)))


@pytest.mark.parametrize(
    ("overrides", "name"),
    [("", "Logging"), ("algo=double_dqn", "Logging (double_dqn)"), ("algo.name=mine", "mine")],
)
def test_an_own_agent_goes_by_its_own_name(overrides, name):
    [variant] = planned(f"algo.agent=own:Logging {overrides}").experiment.variants
    assert variant.name == variant.config.algo.name == name


def test_a_report_draws_the_unfinished_seeds_and_keeps_them_out_of_the_means(monkeypatch):
    def look():
        results = seedsweep.load("broken")
        [[panel, *_]] = curves.curves(results)
        [(name, line)] = panel.draw(axes := Figure().add_subplot()).items()
        assert name == "dqn (unfinished)" and "unfinished" in axes.get_title()
        assert line.get_xdata().tolist()[:3] == [0, 10, 20] and line.get_xdata()[-1] < 400
        assert results.summary["seeds"].item() == 0
        assert "0 of 1" in command("list broken").stdout

    monkeypatch.setattr(worker, "CURVE_SECONDS", 0)
    overrides = f"env=cartpole {brisk('dqn')} steps=400 eval.every=10 eval.episodes=1 seeds=1"
    assert interrupted(monkeypatch, overrides, pauses=[30], then=look).is_complete


def test_the_time_left_follows_each_variants_own_pace():
    reports = [{"done": {"quick": 90, "slow": 0.5}, "seconds": {"quick": 1, "slow": 600}}]
    reports.append({"done": {"slow": 0.5}, "seconds": {"slow": 700}})
    assert time_left({"quick": 100, "slow": 5}, reports, 2) == "20:05 left"
    assert time_left({"quick": 100, "slow": 5, "new": 1}, reports, 2) == "over 20:05 left"


def test_wandb_gets_each_seed_as_a_run_grouped_by_variant(monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "CONFIG_DIR": "w"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    import wandb

    runs, logged, start = [], [], wandb.init

    def init(**options):
        runs.append(run := start(**options))
        log = run.log
        run.log = lambda row: (logged.append((run.group, run.config["seed"], row)), log(row))
        return run

    monkeypatch.setattr(wandb, "init", init)
    overrides = "algo=tabular_q,random steps=20 eval.every=10 seeds=2"
    sweep(overrides.replace(",random", ""))  # whose seeds are reused, and must be logged too
    for _ in range(2):
        results = sweep(f"{overrides} wandb=true", multirun=True)
    wandb.teardown()
    expected = (
        results.evaluations[["variant", "seed", "env_steps", "mean_return"]].to_numpy().tolist()
    )
    assert sorted(
        [*names, row["env_steps"], row["mean_return"]] for *names, row in logged
    ) == sorted(expected)
    assert len(runs) == len(list(results.path.glob("wandb/offline-run-*/*.wandb"))) == 4


def test_list_and_the_manifest_say_what_was_run_when_and_with_what():
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], [*identity, "commit", "--allow-empty", "-m", "Start"]):
        subprocess.run(["git", *arguments], check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    sweep("algo=tabular_q,random seeds=2 out=outputs/deep/pair", multirun=True)
    manifest = sweep("env=hopper algo=random steps=1 seeds=1 eval.episodes=1").manifest
    assert manifest["git_commit"] == commit and "mujoco" in manifest["versions"]
    write("outputs/other/manifest.json", "{}")
    _, _, *rows = command("list").stdout.splitlines()
    assert len(rows) == 2 and all(re.match(r"20\d\d-\d\d-\d\d ", row) for row in rows)
    assert re.search(
        r"deep/pair +line_world +tabular_q, random +250 episodes +4 of 4 +0\.95 \(tabular_q\)",
        rows[0],
    )


def test_a_student_gets_the_q_table_out():
    policy = seedsweep.load_policy(sweep("algo=tabular_q steps=2e4 seeds=1").path)
    table = np.array([policy.q_values(state) for state in range(6)])
    assert table[:, 1] == pytest.approx(V_STAR, abs=1e-5)
    assert policy.probabilities(3).tolist() == [0, 1] and policy.network is None


@pytest.mark.parametrize(
    "algo", ["dueling_dqn algo.layer_norm=true", "rainbow", "pqn", "ppo", "a2c"]
)
def test_the_network_takes_raw_inputs_and_agrees_with_the_policy(algo):
    policy = seedsweep.load_policy(sweep(f"env=cartpole {brisk(algo)} steps=200 seeds=1").path)
    network, seen = pickle.loads(pickle.dumps(policy.network)), np.float32([0.5, -1, 0.1, 2])
    [outputs] = network(torch.tensor(seen)[None]).detach()
    if algo in ("ppo", "a2c"):
        np.testing.assert_allclose(outputs.softmax(0), policy.probabilities(seen), rtol=1e-5)
        with pytest.raises(UserError, match="no Q-value"):
            policy.q_values(seen)
    else:
        np.testing.assert_allclose(outputs, policy.q_values(seen), rtol=1e-5)
    assert outputs.argmax() == policy.act(seen)


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3", RECURRENT])
def test_the_network_gives_a_continuous_action_in_the_environments_units(algo):
    policy = seedsweep.load_policy(sweep(f"{probe('Aim')} {brisk(algo)} steps=64 seeds=1").path)
    outputs = policy.network(torch.eye(2)[:1])
    actions = outputs[0] if algo == RECURRENT else outputs
    np.testing.assert_allclose(actions[0].detach(), policy.act(-7), rtol=1e-5)


def test_a_question_leaves_the_memory_alone_and_honours_legal_actions():
    overrides = f"{probe('Masked')} env.legal_actions=true {brisk(RECURRENT)} steps=64 seeds=1"
    policy, info = seedsweep.load_policy(sweep(overrides).path), {"action_mask": [1, 0, 1]}
    first = policy.probabilities(0, info)
    policy.act(0, info)
    second, third = (policy.probabilities(0, info).tolist() for _ in range(2))
    assert first.tolist() != second == third and first[1] == 0 and first.sum() == pytest.approx(1)


def test_questions_about_pictures_never_fill_the_store_of_frames():
    overrides = f"{probe('Match', space='picture')} {brisk('dqn')} steps=20 seeds=1 device=cpu"
    policy, picture = (
        seedsweep.load_policy(sweep(overrides).path),
        np.full((36, 36, 1), 255, np.uint8),
    )
    q = [policy.q_values(picture) for _ in range(100)][-1]
    np.testing.assert_allclose(policy.network(torch.ones(1, 1, 36, 36))[0].detach(), q, rtol=1e-4)
    assert policy._agent.setup.frames._used == 1


@pytest.mark.parametrize(
    ("env", "states", "start", "value", "best"),
    [
        ("line_world", 6, 0, 0.683293, "1"),
        ("frozen_lake", 11, 0, 0.542026, "0"),
        ("cliff_walking", 37, 36, -12.247898, "0"),
    ],
)
def test_learned_values_stand_beside_the_exact_ones(env, states, start, value, best):
    folder = sweep(
        f"env={env} algo=tabular_q steps=3e5 seeds=2 eval.every=3e5", figures=env == "cliff_walking"
    ).path
    table = pd.read_csv(folder / "states.csv", dtype={"optimal_actions": str}).set_index("state")
    assert len(table) == states and table.loc[start, "exact_value"] == value
    assert table.loc[start, "learned_value"] == pytest.approx(value, abs=0.03)
    assert table.loc[start, "optimal_actions"] == best == str(table.loc[start, "greedy_action"])
    assert "State by state" in (folder / "report.html").read_text("utf-8")
    assert (folder / f"figures/{env}-tabular_q-values.pdf").exists() == (env == "cliff_walking")


def test_evaluate_picks_an_environment_a_variant_and_seeds():
    text = "seeds: 3\nbaseline: a\nthreshold: {line_world: 0}\n"
    text += "environments: [line_world, frozen_lake]\n"
    write(
        "four.yaml",
        text + "base: {steps: 50}\nvariants: {a: {algo: random}, 'b, c': {algo: tabular_q}}",
    )
    whole = sweep("experiment=four")
    picked, _ = evaluated(whole.path, "env=frozen_lake", "variant=b, c", "seeds=[2]")
    [row] = picked.evaluations.itertuples()
    assert (row.env, row.variant, row.seed) == ("frozen_lake", "b, c", 2)
    assert row.mean_length == whole.evaluations["mean_length"].iloc[-1]
    with pytest.raises(UserError, match="variant=d is not a choice"):
        load_for_evaluation(whole.path, ["variant=d"])
