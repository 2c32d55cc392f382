"""The errors, of which users are meant to read `UserError`, and words for their messages."""

import difflib
import importlib.util
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can fix. The command prints it without a traceback."""


class CannotImport(UserError):
    """A module that the config names is missing, or raised as it ran."""


class SeedFailed(Exception):
    """One seed cannot go on. The others do."""


class BrokenContract(ValueError):
    """What an environment returned does not fit the Gymnasium API, or its own spaces."""


def suggestion(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """Name the choices nearest to a misspelled word, or all of them if none is near."""
    options = sorted(choices)
    near = difflib.get_close_matches(word.lower(), options, n=3)
    if near:
        return f"Did you mean {' or '.join(prefix + name for name in near)}?"
    shown = ", ".join(options[:30])
    return f"Choose from: {shown}{', ...' if len(options) > 30 else '.'}"


def require_extra(extra: str, who: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise UserError(
            f"{who} needs the extra seedsweep[{extra}]. In a checkout: pip install -e '.[{extra}]'"
        )
