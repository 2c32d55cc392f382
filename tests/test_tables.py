"""Figures that would be believable, and wrong."""

import cProfile
import json
import pstats
import re
from pathlib import Path

import pytest
import yaml
from helpers import command, evaluated, in_this_process, planned, probe, sweep, write

import seedsweep
from seedsweep.errors import UserError
from seedsweep.planning import memory_limit
from seedsweep.report import analysis, curves, plots
from seedsweep.report.publish import publish

PERFECT = "algo=random env.angle_limit_degrees=1e9 env.position_limit=1e9 steps=1 seeds=2"


def table_of(results):
    return (results.path / "table.md").read_text("utf-8")


def test_the_default_run_prints_the_optimum():
    printed = command("run").stdout
    assert re.search(r"dqn +10 of 10 +[\d,]+ +0\.950 \S+ \S+ +1\.000 \S+ \S+ +3\.50 ", printed)


def test_evaluate_and_load_policy_read_the_record_and_not_the_copy():
    write("two.yaml", "seeds: 1\nvariants: {good: {algo: tabular_q}, bad: {algo: random}}")
    sweep("experiment=two out=run")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    first, second = config["resolved"]
    first["name"], second["name"] = second["name"], first["name"]
    write("run/config.yaml", yaml.safe_dump(config))
    evaluated("run", "out=again")
    scores = seedsweep.load("again").summary.set_index("variant")["mean_return"]
    assert scores["good"] == pytest.approx(0.95) and scores["bad"] < 0.6
    policy = seedsweep.load_policy("run", variant="good")
    assert [policy.act(position) for position in range(6)] == [1] * 6


def test_the_random_agent_is_uniform_under_any_protocol():
    results = sweep("env=cartpole algo=random eval=sampled steps=1 eval.episodes=2000 seeds=2")
    assert results.summary["mean_return"].item() == pytest.approx(22.2, abs=0.7)


def test_exact_rows_stand_once_for_each_form_of_the_environment():
    variants = "{a: {}, b: {algo.lr: 0.1}, long: {env.size: 9}}"
    write("forms.yaml", f"seeds: 1\nbase: {{algo: tabular_q, episodes: 2}}\nvariants: {variants}")
    rows = re.findall(r"\| (optimal.*?) +\|", table_of(sweep("experiment=forms")))
    assert rows == ["optimal (exact)", "optimal (exact) for long"]


@pytest.mark.parametrize(
    ("env", "scores", "possible"),
    [
        ("env=cartpole", [500, 500, 20], (0, 500)),
        ("env=gym env.id=CartPole-v1", [500, 500, 20], (0, 500)),
        ("env=mountain_car", [-200, -200, -100], (-200, -1)),
        ("env=line_world", [0.95, 0.95, -0.4], (-0.4, 1)),
    ],
)
def test_intervals_and_bands_stay_within_the_possible_range(env, scores, possible):
    results = sweep(f"{env} algo=random steps=2 eval.episodes=1 seeds=3")
    limit = results.entries[0].possible("mean_length")[1]
    paths = sorted(results.path.rglob("result.json"))
    for path, score, length in zip(paths, scores, [limit, limit, 5], strict=True):
        result = json.loads(path.read_text())
        for row in result["evaluations"]:
            row |= {"mean_return": score, "mean_length": length}
        path.write_text(json.dumps(result))
    with in_this_process():
        results = publish(results.path)
    row = results.summary.iloc[0]
    assert row["mean_length_high"] == limit in (20, 200, 500)
    assert possible[0] - 1e-9 <= row["mean_return_low"] < row["mean_return_high"] <= possible[1]
    band = (
        plots.sheet(list(curves.curves(results)), "")
        .axes[0]
        .collections[0]
        .get_paths()[0]
        .vertices[:, 1]
    )
    assert (band.min(), band.max()) == pytest.approx(row[["mean_return_low", "mean_return_high"]])


@pytest.mark.parametrize("key", ["env.max_steps", "eval.env.max_steps", "eval.max_steps"])
def test_the_threshold_follows_the_time_limit(key):
    row = sweep(f"env=cartpole {PERFECT} {key}=200").summary.iloc[0]
    assert row[["mean_return", "success_rate", "solved_seeds"]].tolist() == [200, 1, 2]


def test_a_threshold_that_a_short_limit_makes_trivial_is_dropped():
    results = sweep("env=acrobot env.max_steps=20 algo=random steps=1 seeds=1")
    assert results.summary[["success_rate", "solved_seeds"]].to_numpy().tolist() == [[0, 0]]


def test_a_scale_does_not_depend_on_who_is_compared():
    text = "seeds: 3\nsteps: 600\nenvironments: [cartpole, line_world]\n"
    text += "variants:\n  a: {algo: random}\n"
    means = []
    for more in ("", "  b: {algo: a2c}\n  c: {algo: random, env.max_steps: 9}\n"):
        write("scale.yaml", text + more)
        means.append(analysis.aggregate_table(sweep("experiment=scale")).rows[0][:2])
    assert means[0] == means[1]


def test_with_no_scale_known_the_table_asks_for_one():
    envs = "{cartpole: {}, bandit: {env: gym, env.id: 'probes:Bandit-v0'}}"
    text = f"seeds: 2\nsteps: 1\nenvironments: {envs}\nvariants: {{a: {{algo: random}}}}\n"
    write("scale.yaml", text)
    table = table_of(sweep("experiment=scale"))
    assert "No scale is known for bandit" in table and "interquartile" not in table
    write("scale.yaml", text + "score_ranges: {bandit: [0, 1]}")
    assert "interquartile" in table_of(sweep("experiment=scale"))


@pytest.mark.parametrize(("gammas", "at_edge"), [("0, 0.9", True), ("0, 0.9, 1", False)])
def test_a_searched_winner_is_marked(gammas, at_edge):
    variants = f"{{plain: {{algo: random}}, tuned: {{search: {{algo.gamma: [{gammas}]}}}}}}"
    write("search.yaml", f"seeds: 5\nbase: {{algo: tabular_q}}\nvariants: {variants}")
    sweep("experiment=search out=run")
    for results in (seedsweep.load("run"), sweep("experiment=run/winners.yaml")):
        verdict = analysis.comparison_table(results).rows[0][-1]
        assert verdict.startswith("better (searched, but the baseline was not)")
        assert ("algo.gamma at the edge of the values tried" in verdict) == at_edge


def test_solved_counts_the_seeds_that_failed():
    results = sweep("algo.agent=own:Exploding seeds=3")
    assert "2/3" in table_of(results) and "2/2" not in table_of(results)


def test_a_result_goes_stale_with_a_setting_from_outside_or_a_file_that_it_opens(monkeypatch):
    def run(steps):
        results = sweep(f"{probe('Outside')} algo=random steps={steps} seeds=1")
        return results.path.name[-2:], results.episodes.query("phase == 'train'").iloc[-1, 6]

    for prize, folder in ((1, "om"), (2, "-2")):
        monkeypatch.setenv("PRIZE", str(prize))
        assert run(steps=5) == (folder, prize)
    for prize, folder in ((3, "-3"), (3, "-3"), (4, "-4")):  # its own log changes nothing
        write("prize.txt", str(prize))
        assert run(steps=400) == (folder, prize)


def test_a_rebuilt_extension_is_other_code():
    write("simulated/__init__.py", "import probes\n")
    keys = set()
    for build in ("one", "two"):
        write("simulated/physics.so", build)
        keys.add(planned("env=gym env.id=simulated:Bandit-v0").experiment.variants[0].key)
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("group", "file", "variable"),
    [
        ("0::/pod/task", "pod/memory.max", None),
        ("4:memory:/job", "memory/job/memory.limit_in_bytes", None),
        ("0::/", "unrelated", "SLURM_MEM_PER_NODE"),
    ],
)
def test_the_memory_plan_honours_a_container_or_a_slurm_job(monkeypatch, group, file, variable):
    write("cgroup", group)
    write(f"groups/{file}", str(2 * 2**30))
    monkeypatch.setattr(memory_limit, "OWN_GROUPS", Path("cgroup"))
    monkeypatch.setattr(memory_limit, "GROUPS", Path("groups"))
    if variable:
        monkeypatch.setenv(variable, "2048")
    assert planned("env=atari workers=8 device=cpu").workers == 1
    with pytest.raises(UserError, match=r"1\.9 GB is available"):
        planned("env=atari algo.buffer_size=1e6")


def test_evaluate_does_not_ask_for_a_replays_memory(monkeypatch):
    sweep("episodes=100 algo.buffer_size=5e7 seeds=1 out=run")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "800")
    assert evaluated("run")[0].summary["mean_return"].item() == pytest.approx(0.95, abs=5e-4)


def test_work_grows_no_faster_than_the_number_of_evaluations():
    def calls(steps):
        with cProfile.Profile() as profile:
            sweep(f"algo=random eval.every=10 eval.episodes=1 seeds=1 steps={steps}")
        return pstats.Stats(profile).total_calls

    calls(10)  # imports
    assert calls(20_000) < 4 * calls(5000)
