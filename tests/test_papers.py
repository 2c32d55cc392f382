"""What goes into a paper: searches, figures and LaTeX."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from helpers import sweep, write
from matplotlib.figure import Figure

import seedsweep
from seedsweep.report import analysis, plots, statistics, tuning
from seedsweep.report.escape import latex
from seedsweep.report.formats import Table, column_decimals
from seedsweep.report.results import combined

TUNED = """seeds: 3
search: {seeds: 2}
base: {algo: tabular_q, episodes: 12}
variants:
  Q(λ) Ωφ: {search: {algo.lr: [0.01, 0.1, 1], algo.double: [true, false]}}
  swept: {grid: {algo.gamma: [0, 0.5]}}
"""


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    write(folder / "tuned.yaml", TUNED)
    return sweep(f"experiment={folder}/tuned.yaml out={folder}/run", figures=True)


def test_search_csv_has_a_row_per_setting_and_seed_and_a_column_per_key(tuned):
    rows = pd.read_csv(tuned.path / "search.csv")
    assert list(rows)[3:] == ["algo.lr", "algo.double", "algo.gamma", "seed", "mean_return", "area"]
    assert rows.groupby("stage").size().to_dict() == {"search": 6 * 2, "grid": 2 * 3}
    assert rows["mean_return"].tolist() == pytest.approx(tuned.search["mean_return"].tolist())
    by_gamma = rows.groupby("algo.gamma")["mean_return"].mean()
    assert by_gamma.tolist() == pytest.approx(tuned.summary["mean_return"].tolist()[1:])


def test_the_search_table_marks_one_winner(tuned):
    searched, _ = tuning.tables(tuned)
    [winner] = [at for at, row in enumerate(searched.rows) if row[-1] == "yes"]
    assert (winner, 3) in searched.best_cells()


def test_a_sensitivity_curve_has_an_interval_over_seeds(tuned):
    panels = {panel.name: panel for row in tuning.sensitivity(tuned) for panel in row}
    panels["line_world-search-algo.lr"].draw(axes := Figure().add_subplot())
    by_seed = tuned.search.groupby(["algo.lr", "seed"])["mean_return"].mean().unstack().to_numpy()
    possible = tuned.entries[0].possible("mean_return")
    expected = np.array([statistics.mean_interval(scores, *possible) for scores in by_seed])
    [(line, _, [bars])] = axes.containers
    assert line.get_xdata().tolist() == [0.01, 0.1, 1] and axes.get_xscale() == "log"
    np.testing.assert_allclose(line.get_ydata().astype(float), expected[:, 0])
    np.testing.assert_allclose(np.array(bars.get_segments())[..., 1], expected[:, 1:])


def test_two_variants_bars_stand_side_by_side():
    variants = "{a: {grid: {algo.lr: [0.1, 1]}}, b: {algo.gamma: 0.5, grid: {algo.lr: [0.1, 1]}}}"
    write("two.yaml", f"seeds: 2\nbase: {{algo: tabular_q, steps: 9}}\nvariants: {variants}")
    [[panel]] = tuning.sensitivity(sweep("experiment=two"))
    panel.draw(axes := Figure(dpi=72).add_subplot())
    a, b = (bars.get_transform().transform([1, 0]) for _, _, [bars] in axes.containers)
    assert b - a == pytest.approx([tuning.BAR_GAP, 0])


def test_a_null_setting_is_a_point_of_its_own():
    results = sweep("algo.max_grad_norm=1,null steps=9 seeds=1", multirun=True)
    [[panel]] = tuning.sensitivity(results)
    panel.draw(axes := Figure().add_subplot())
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1", "null"]


def test_a_settings_interval_is_not_cut_to_another_settings_range():
    variants = "{plain: {}, tuned: {env.goal_reward: 9, search: {algo.lr: [0.1, 1]}}}"
    base = "{algo: tabular_q, episodes: 1}"
    write("rich.yaml", f"seeds: 1\nsearch: {{seeds: 6}}\nbase: {base}\nvariants: {variants}")
    results = sweep("experiment=rich")
    scores = np.array(results.manifest["search"]["candidates"][0]["scores"])
    expected = statistics.mean_interval(scores, *results.entries[1].possible("mean_return"))
    assert expected.high > expected.centre > 1  # the most that `plain` can earn
    assert tuning.tables(results)[0].rows[0][3].endswith(f" {expected.high:.2f}]")


def test_more_seeds_from_the_saved_config_keep_the_search(tuned):
    shutil.copytree(tuned.path, "run")
    assert Path("run/experiment.yaml").read_text("utf-8") == TUNED
    more = sweep("experiment=run/config.yaml out=run seeds=4")
    assert more.search.groupby("stage").size().to_dict() == {"search": 6 * 2, "grid": 2 * 4}


def test_two_folders_grids_are_never_pooled(tuned):
    shutil.copytree(tuned.path, "copy")
    both = combined([tuned, seedsweep.load("copy")]).search
    assert both.groupby("variant").size().to_dict() == {"run: swept": 6, "copy: swept": 6}


def test_each_figure_is_a_pdf_of_a_columns_width(tuned):
    names = {path.stem for path in tuned.path.glob("figures/*.pdf")}
    assert {"line_world-mean_return", "line_world-loss", "line_world-grid-algo.gamma"} <= names
    for path in tuned.path.glob("figures/*.pdf"):
        assert re.search(rb"/MediaBox \[ 0 0 234 ", path.read_bytes())


def test_twelve_variants_differ_without_colour():
    looks = plots.styles(map(str, range(12))).values()
    assert len({look["marker"] for look in looks}) == 12


def test_a_report_removes_its_own_stale_figures_and_no_others(tuned):
    shutil.copytree(tuned.path, "run")
    write("run/figures/mine.pdf", "")
    assert Path("run/figures/line_world-loss.pdf").exists()
    sweep("experiment=run/config.yaml out=run")  # which draws nothing
    assert [path.name for path in Path("run/figures").glob("*.pdf")] == ["mine.pdf"]


def test_the_best_is_bold_in_each_group_with_its_ties():
    table = Table("", ["env", "return"], ranked="return")
    for score in (1, 2, 2.01):
        table.add("a", f"{score:.1f} [0, {2 * score}]", score=score, group="a")
    table.add("b", "-1.0", score=-1, group="b")
    table.add("b", "", group="b")
    assert table.best_cells() == {(1, 1), (2, 1)}


def test_every_greek_letter_is_mathematics():
    assert latex("λ Ω φ Α") == r"$\lambda$ $\Omega$ $\phi$ A"
    assert "U+" not in latex("".join(map(chr, range(ord("α"), ord("ω") + 1))))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_every_table_and_figure_compiles(tuned):
    shutil.copytree(tuned.path, "run")
    body = [rf"\input{{{path}}}\par" for path in Path("run").glob("tables/*.tex")]
    body += [rf"\includegraphics{{{path}}}\par" for path in Path("run").glob("figures/*.pdf")]
    letters = [*range(ord("α"), ord("ω") + 1), *range(ord("Α"), ord("Ω") + 1)]
    body.append(latex(" ".join(map(chr, letters))))
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    write("paper.tex", "\n".join([head, *body, r"\end{document}"]))
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    assert "Overfull \\hbox" not in Path("paper.log").read_text("latin-1")
    assert Path("paper.pdf").read_bytes().startswith(b"%PDF")
    assert r"\textbf" in Path("run/tables/final_evaluation.tex").read_text("utf-8")


def test_the_seeds_needed_find_the_difference_four_times_in_five():
    sample = scipy.stats.zscore(np.arange(5.0), ddof=1)
    count = int(statistics.seeds_needed(sample + 0.5, sample, 0.05))
    assert count == 64  # Cohen's textbook figure for half a deviation
    draws = np.random.default_rng(0).normal(size=(2, count, 4000))
    found = scipy.stats.ttest_ind(draws[0] + 0.5, draws[1], equal_var=False).pvalue < 0.05
    assert found.mean() == pytest.approx(0.8, abs=0.02)


def test_only_a_cannot_tell_says_how_many_seeds_it_would_need(tuned):
    for *_, needed, verdict in analysis.comparison_table(tuned).rows:
        assert bool(re.fullmatch(r"(about|over) [\d,]+", needed)) <= verdict.startswith(
            "cannot tell"
        )
    assert any(row[-2] for row in analysis.comparison_table(tuned).rows)


def test_a_column_has_one_precision_and_no_rounding_noise():
    assert column_decimals([[0.95, 0.2], [483.5, 21.9]]) == 3
    assert column_decimals([[483.5], [3e-8]]) == 1
    table = analysis.value_table(sweep("algo=tabular_q steps=2e4 seeds=3"))
    assert table.rows[0][2:5] == ["0.836 [0.836, 0.836]"] * 2 + ["0.000 [0.000, 0.000]"]
