"""The command line's `key=value` words, read by Hydra's parser."""

import itertools
from collections.abc import Callable
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from seedsweep.compose.spelling import respelled
from seedsweep.compose.variants import MAX_VARIANTS
from seedsweep.config.run import Settings
from seedsweep.config.trees import dotted_items
from seedsweep.errors import UserError

# Taken as typed, since Hydra's grammar has no accents or brackets.
TEXT_KEYS = ("algo.init_from", "variant", "out", "experiment")


def parse(
    words: list[str], multirun: bool, choices: Callable[[str], list[str]]
) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The fixed values and the swept ones, by dotted key. `choices` lists a group's presets."""
    parser = OverridesParser.create()
    fixed: dict[str, Any] = {}
    swept: dict[str, list[Any]] = {}
    for word in words:
        key, text = _split(word)
        if key in TEXT_KEYS and text != "null":
            fixed[key] = _unquoted(text)
            continue
        try:
            override = parser.parse_override(word)
            if not override.is_sweep_override():
                fixed[key] = None if override.is_delete() else override.value()
                continue
            swept[key] = _swept_values(override, parser, choices(key))
        except HydraException:
            raise UserError(f"Cannot read {word!r}. Write key=value, and quote text.") from None
        if not swept[key]:
            raise UserError(f"{word} matches nothing.")
        if not multirun or key.split(".")[0] in Settings.model_fields:
            sweep = "" if multirun or key == "seeds" else "add -m to sweep over them, or "
            raise UserError(f"{word} gives several values: {sweep}write a list as {key}=[{text}].")
    return {respelled(key): value for key, value in dotted_items(fixed)}, swept


def _split(word: str) -> tuple[str, str]:
    """The key, without Hydra's + or ~, and the text of the value."""
    if "=" not in word and not word.startswith("~"):
        key, colon, text = word.partition(":")
        if colon and not word.lower().endswith((".yaml", ".yml")):
            remedy = f"On the command line, write {key}={text or 'VALUE'}."
        else:
            remedy = f"Write key=value, or experiment={word} for a file."
        raise UserError(f"Cannot read {word!r}. {remedy}")
    key, _, text = word.lstrip("+~").partition("=")
    if key == "hydra" or key.startswith(("hydra.", "hydra/")):
        raise UserError(
            f"{word}: seedsweep runs and stores sweeps itself. Use workers=N or "
            "executor=slurm in place of a Hydra launcher, and out=DIR for the folder."
        )
    return key, text


def _unquoted(text: str) -> str:
    is_quoted = text.startswith(("'", '"')) and text[0] == text[-1]
    return text[1:-1] if is_quoted else text


def _swept_values(override: Override, parser: OverridesParser, presets: list[str]) -> list[Any]:
    if isinstance(pattern := override.value(), Glob):
        return pattern.filter(presets)
    # Hydra gives each value as an override's text. One past the limit is enough to refuse.
    texts = itertools.islice(override.sweep_string_iterator(), MAX_VARIANTS + 1)
    return [parser.parse_override(f"key={text}").value() for text in texts]
