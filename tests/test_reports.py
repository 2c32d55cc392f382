import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml
from helpers import ROOT, command, planned, printed_by, sweep, write

import seedsweep
from seedsweep.errors import UserError
from seedsweep.report import analysis, reference
from seedsweep.report.publish import publish, terminal_text, with_baseline
from seedsweep.report.results import combined

SEARCH = """\
seeds: 3
search: {seeds: 2}
base: {algo: tabular_q, episodes: 60, eval: all_starts}
variants:
  tuned:
    search: {algo.gamma: [0, 0.9]}
  random: {algo: random}
"""


def with_curves(curves):
    """A real folder whose seeds are given these returns."""
    folder = sweep(f"algo=random steps=30 eval.every=10 seeds={len(curves)} out=run").path
    for path, curve in zip(sorted(folder.rglob("result.json")), curves, strict=True):
        result = json.loads(path.read_text())
        for row, value in zip(result["evaluations"], [-1000, *curve], strict=True):
            row |= {"mean_return": value, "success_rate": float(value >= 100)}
        path.write_text(json.dumps(result))
    return folder


def test_the_result_is_the_last_point_and_not_the_best():
    results = publish(with_curves([[0, 100, 10], [0, 100, 10], [0, 0, 10]]))
    assert results.summary[["mean_return", "solved_seeds"]].to_numpy().tolist() == [[10, 0]]
    assert results.entries[0].areas == pytest.approx([110 / 3, 110 / 3, 10 / 3])
    assert analysis.efficiency_table(results).rows[0][-2:] == ["2/3", "20"]
    table = Path("run/table.md").read_text()
    assert "Zero width" in table and "0/3" in table


def test_seeds_that_never_solve_the_task_count_in_the_median():
    results = publish(with_curves([[100, 100, 100], [0, 0, 0], [0, 0, 0]]))
    assert analysis.efficiency_table(results).rows[0][-2:] == ["1/3", "never"]


def test_a_half_finished_seed_is_flagged_and_left_out():
    folder = sweep("algo=random steps=30 seeds=3 out=run").path
    expected = seedsweep.load(folder).entries[0].final("mean_return")[:2].mean()
    path = sorted(folder.rglob("result.json"))[2]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"status": "unfinished"}))
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["variants"][0]["seeds"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert publish(folder).summary["mean_return"].item() == pytest.approx(expected)
    for name in ("table.md", "table.tex", "report.html"):
        assert "PARTIAL" in (folder / name).read_text() and "2 of 3" in (folder / name).read_text()


def test_repeating_every_episode_changes_no_interval():
    # Untrained, so the seeds differ, and greedy in a deterministic task, so repeats are exact.
    few, many = (
        sweep(f"eval=all_starts eval.episodes={n} steps=1 seeds=6").summary for n in (1, 9)
    )
    assert few["mean_return_high"].item() > few["mean_return_low"].item()
    pd.testing.assert_frame_equal(few, many)


def test_folders_are_compared_and_never_pooled():
    for name, gamma in (("near", 0), ("far", 0.9)):
        sweep(f"algo=tabular_q algo.gamma={gamma} seeds=5 out={name}")
    printed = command("report near far --out both", figures=True).stdout
    summary = pd.read_csv("both/summary.csv")
    assert summary["variant"].tolist() == ["near: tabular_q", "far: tabular_q"]
    assert summary["seeds"].tolist() == [5, 5] and "better" in printed
    differing = (
        Path("both/report.html").read_text().split("Keys that differ")[1].split("</table>")[0]
    )
    assert re.findall("<td>(.*?)</td>", differing) == ["algo.gamma"]


def test_a_variant_that_two_folders_share_is_listed_once():
    first = sweep("algo=tabular_q,random steps=20 seeds=2 out=a", multirun=True)
    both = combined([first, sweep("algo=random steps=20 seeds=2 out=b")])
    assert both.summary["variant"].tolist() == ["a: tabular_q", "a: random"]
    assert "b: random has the same seeds and scores as a: random" in terminal_text(both)
    assert with_baseline(both, "b: random").baseline == "a: random"
    more_seeds = combined([first, sweep("algo=random steps=20 seeds=3 out=b")])
    assert more_seeds.summary["seeds"].tolist() == [2, 2, 3]


def test_folders_that_list_their_environments_in_another_order_are_paired_by_name():
    def folder(name, envs, rate):
        variants = f"{{q: {{algo: tabular_q, algo.lr: {rate}}}}}"
        write(f"{name}.yaml", f"seeds: 3\nsteps: 50\nenvironments: {envs}\nvariants: {variants}")
        return sweep(f"experiment={name}")

    first = folder("first", "[line_world, frozen_lake]", 0.5)
    second = folder("second", "[frozen_lake, line_world]", 0.1)
    both = combined([first, second])
    chances = [float(row[4]) for row in analysis.comparison_table(both).rows]
    overall = float(analysis.aggregate_table(both).rows[1][2])
    assert overall == pytest.approx(sum(chances) / 2, abs=0.01)
    scores = analysis.normalised_scores(both)["second: q"]
    assert scores[0].tolist() == analysis.normalised_scores(second)["q"][1].tolist()


def test_variant_names_stay_text_in_every_format():
    names = [
        "<script>alert(1)</script>",
        r"\input{x} $5 & 50%_#",
        '=1+1,"q"',
        "NA",
        "[a|b](c) ε 学",
        "_../x",
    ]
    variants = {name: {"algo.lr": (at + 1) / 10} for at, name in enumerate(names)}
    base = {"algo": "tabular_q", "episodes": 5}
    write(
        "names.yaml",
        yaml.safe_dump({"seeds": 2, "base": base, "variants": variants}, sort_keys=False),
    )
    results = sweep("experiment=names out=run", figures=True)
    for name in ("episodes", "evaluations", "summary"):
        found = pd.read_csv(f"run/{name}.csv")["variant"].unique().tolist()
        assert found == [*names[:2], "'" + names[2], "'NA", *names[4:]]
    assert results.episodes["variant"].unique().tolist() == names
    page = Path("run/report.html").read_text("utf-8")
    assert (
        "<script" not in page
        and "&lt;script&gt;" in page
        and "http" not in re.sub('src="data.*?"', "", page)
    )
    assert r"[a\|b]\(c)" in Path("run/table.md").read_text("utf-8")
    assert r"\textbackslash{}input\{x\} \$5 \& 50\%\_\#" in Path("run/table.tex").read_text("utf-8")
    if shutil.which("pdflatex"):
        body = r"\begin{document}\input{run/table}\end{document}"
        write("paper.tex", r"\documentclass{article}\usepackage{booktabs}" + body)
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
        assert Path("paper.pdf").read_bytes().startswith(b"%PDF")


def test_a_rerun_is_checked_against_its_reference():
    write(
        "mine.yaml",
        "seeds: 12\nbase: {episodes: 60}\nvariants:\n  dqn: {}\n  random: {algo: random}\n",
    )
    path = Path("reference/mine.csv")
    reference.update(sweep("experiment=mine", figures=True), path)

    def verdicts(overrides):
        return [row.verdict for row in reference.check(sweep(f"experiment=mine {overrides}"), path)]

    assert verdicts("out=again") == [reference.IDENTICAL] * 2
    assert verdicts("first_seed=100") == [reference.CONSISTENT] * 2
    write(
        "mine.yaml",
        Path("mine.yaml").read_text().replace("dqn: {}", "dqn: {algo.agent: 'own:Broken'}"),
    )
    printed = printed_by("run experiment=mine reference=check", status=1)
    assert re.search(r"dqn +different +final return went from", printed)
    assert re.search(r"random +identical", printed)


def test_the_atari_100k_experiment_plans_its_26_games_for_slurm(monkeypatch):
    """It takes a cluster, so it has no reference table."""
    monkeypatch.setattr(shutil, "which", lambda name: name)
    configs = [
        v.config for v in planned("experiment=atari_100k executor=slurm").experiment.variants
    ]
    assert len({config.env.game for config in configs}) == 26
    protocols = {(c.steps, c.env.sticky_probability, c.eval.final_episodes) for c in configs}
    assert protocols == {(100_000, 0, 100)}


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in ROOT.glob("experiments/*.yaml")} - {"atari_100k"})
)
def test_every_shipped_experiment_runs_and_has_its_reference(name):
    results = sweep(f"experiment={name} smoke=true seeds=1")
    assert results.is_complete
    learners = [entry for entry in results.entries if entry.config["algo"]["kind"] != "random"]
    assert all(entry.final("updates") > 0 for entry in learners)
    assert "checks execution, not convergence" in (results.path / "table.md").read_text()
    saved = pd.read_csv(ROOT / f"experiments/reference/{name}.csv").drop_duplicates(
        ["env", "variant"]
    )
    assert list(zip(saved["env"], saved["variant"], strict=True)) == [
        (e.env, e.name) for e in results.entries
    ]


def test_a_search_reports_its_winner_on_fresh_seeds(capsys):
    write("search.yaml", SEARCH)
    results = sweep("experiment=search out=run")
    assert [entry.name for entry in results.entries] == ["tuned", "random"]
    assert results.entries[0].config["algo"]["gamma"] == 0.9
    assert set(results.episodes["seed"]) == {0, 1, 2}
    assert "## Sensitivity" in Path("run/table.md").read_text()
    again = sweep("experiment=run/winners.yaml")
    assert again.path.name == "search-winners" and again.summary.equals(results.summary)
    capsys.readouterr()
    sweep("experiment=search out=run")
    assert re.findall(r"Training (\d+)", capsys.readouterr().err) == ["0", "0"]


def test_a_random_search_is_repeatable_and_within_its_range():
    space = "{algo.lr: {log_uniform: [1e-3, 1e-1]}, algo.double: [true, false]}"
    write(
        "search.yaml",
        SEARCH.replace("{algo.gamma: [0, 0.9]}", space).replace("2}", "2, samples: 20}"),
    )
    first, second = (planned("experiment=search").experiment.variants for _ in range(2))
    rates = sorted(variant.config.algo.lr for variant in first[:-1])
    assert first == second and len(rates) == 20
    assert 1e-3 <= rates[0] < 5e-3 and 2e-2 < rates[-1] <= 1e-1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{seeds: 2}", "{first_seed: 2}", "share seeds"),
        ("{algo: random}", "{search: {algo.lr: [0.1, 0.2, 0.3]}}", "different numbers of settings"),
    ],
)
def test_an_unfair_search_is_refused(old, new, message):
    write("search.yaml", SEARCH.replace(old, new))
    with pytest.raises(UserError, match=message):
        planned("experiment=search")
