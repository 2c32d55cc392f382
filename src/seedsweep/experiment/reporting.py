"""The last step of a run. pandas and Matplotlib take a second to import, so that starts early."""

import importlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from seedsweep.sweep.progress import say

if TYPE_CHECKING:
    from seedsweep.report.results import Results


def import_report_meanwhile() -> Callable[[], None]:
    """For the time in which the workers start. Return a function that waits for the import."""
    thread = threading.Thread(target=importlib.import_module, args=["seedsweep.report.publish"])
    thread.start()
    return thread.join


def report(root: Path) -> Results:
    from seedsweep.report.publish import publish

    results = publish(root, owner=True)
    for entry in results.entries:
        for cause in dict.fromkeys(seed.eager for seed in entry.seeds.values() if seed.eager):
            say(f"{entry.name} in {entry.env} ran in eager torch, and not traced, {cause}.")
    return results
