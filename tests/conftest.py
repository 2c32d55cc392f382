import gc
import os

import pytest
from hypothesis import settings

from seedsweep.sweep.start import WORKER_ENVIRONMENT

gc.set_threshold(100_000)  # as the command does: importing and compiling make many objects
os.environ.update(WORKER_ENVIRONMENT)
os.environ["PYTHONPATH"] = os.path.dirname(__file__)  # so that workers find the probes

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def quick_collections():
    gc.freeze()  # as a worker does, or each seed's collection walks all of torch


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that the others run beside it."""
    items.sort(key=lambda item: item.path.name != "test_slurm.py")
