"""The manual's examples run as written, and its links lead somewhere."""

import re
import runpy
import shlex
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ROOT, config_of, in_this_process, planned, sweep, trainer_of, write

PAGE = "".join(
    (ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("environments", "extending")
)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = re.findall(r"^seedsweep run (.*)", PAGE, re.MULTILINE)


@pytest.fixture(autouse=True)
def examples(empty_working_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL):
        assert len(code.splitlines()) < 40
        write(name, code)


@pytest.mark.parametrize(
    "overrides",
    COMMANDS,
    ids=["environment", "minigrid", "compiled", "network", "loss", "algorithm"],
)
def test_an_example_solves_its_task(overrides):
    results = sweep(shlex.join(overrides.split()))
    assert results.summary["success_rate"].item() == 1
    assert results.entries[0].seeds[0].eager is None


def test_the_api_works_from_a_script_with_no_main_guard():
    done = subprocess.run([sys.executable, "study.py"], capture_output=True, text=True)
    assert done.stdout.endswith("Ended at 6\n"), done.stderr


def test_a_compiled_environment_is_a_gymnasium_one_too():
    sys.path.append(".")
    check_env(gymnasium.make("beacon:Beacon-v0").unwrapped, skip_render_check=True)
    assert trainer_of("env=gym env.id=beacon:Beacon-v0").loop.python_envs.copies == []


def saved_experiment(page):
    """Save the page's experiment file, and return the key that runs it."""
    text = (ROOT / f"docs/{page}.md").read_text("utf-8")
    content, name = re.search(r"```yaml\n(# (\w+\.yaml)\n.*?)```", text, re.DOTALL).groups()
    write(name, content)
    return f"experiment={name}"


@pytest.mark.parametrize(
    ("page", "variants"), [("first-ablation", 2), ("paper", 8), ("configuration", 6)]
)
def test_an_experiment_has_the_variants_that_its_page_says(page, variants):
    assert len(planned(saved_experiment(page)).experiment.variants) == variants


def test_the_zoos_block_is_a_valid_experiment():
    algo = config_of(saved_experiment("from-sb3")).algo
    assert (algo.first_update, algo.gradient_steps, algo.gamma) == (1024, 128, 0.99)
    assert (algo.scale_inputs, algo.max_grad_norm, algo.random_steps) == (False, 10, 1000)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_exported_network_gives_the_policys_q_values():
    from onnx.reference import ReferenceEvaluator

    with in_this_process():
        policy = runpy.run_path("inside.py")["policy"]
    [q] = ReferenceEvaluator("policy.onnx").run(None, {"x": np.eye(7, dtype=np.float32)[4:5]})
    assert q[0] == pytest.approx(policy.q_values(4), abs=1e-6)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {link}"
