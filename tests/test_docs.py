"""The examples in docs/extending.md run as written."""

import re
import shlex
import subprocess
import sys

import pytest
from helpers import ROOT, sweep, write

PAGE = (ROOT / "docs/extending.md").read_text("utf-8")
COMMANDS = re.findall(r"^seedsweep run (.*)", PAGE, re.MULTILINE)


@pytest.fixture(autouse=True)
def examples(empty_working_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL):
        assert len(code.splitlines()) < 40
        write(name, code)


@pytest.mark.parametrize("overrides", COMMANDS, ids=["environment", "network", "loss", "algorithm"])
def test_an_example_solves_its_task(overrides):
    results = sweep(shlex.join(overrides.split()))
    assert results.summary["success_rate"].item() == 1
    assert results.entries[0].seeds[0].eager is None


def test_the_api_works_from_a_script_with_no_main_guard():
    done = subprocess.run([sys.executable, "study.py"], capture_output=True, text=True)
    assert done.stdout.endswith("Ended at 6\n"), done.stderr
