"""The examples in the pages on your own code run as written."""

import re
import runpy
import shlex
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ROOT, config_of, in_this_process, sweep, trainer_of, write

PAGE = "".join(
    (ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("environments", "extending")
)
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


def test_the_zoos_block_is_a_valid_experiment():
    page = (ROOT / "docs/from-sb3.md").read_text("utf-8")
    write("zoo.yaml", re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    algo = config_of("experiment=zoo.yaml").algo
    assert (algo.first_update, algo.gradient_steps, algo.gamma) == (1024, 128, 0.99)
    assert (algo.scale_inputs, algo.max_grad_norm, algo.random_steps) == (False, 10, 1000)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_exported_network_gives_the_policys_q_values():
    from onnx.reference import ReferenceEvaluator

    with in_this_process():
        policy = runpy.run_path("inside.py")["policy"]
    [q] = ReferenceEvaluator("policy.onnx").run(None, {"x": np.eye(7, dtype=np.float32)[4:5]})
    assert q[0] == pytest.approx(policy.q_values(4), abs=1e-6)
