"""seedsweep: reinforcement-learning experiments over many seeds."""

import importlib
from typing import TYPE_CHECKING, Any

from seedsweep.errors import UserError

if TYPE_CHECKING:
    from seedsweep.api import load, load_policy, run
    from seedsweep.report.results import Results

__all__ = ["Results", "UserError", "load", "load_policy", "run"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'seedsweep' has no attribute {name!r}")
    module = "seedsweep.report.results" if name == "Results" else "seedsweep.api"
    return getattr(importlib.import_module(module), name)
