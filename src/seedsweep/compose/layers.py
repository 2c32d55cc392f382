"""A layer is one source's overrides. Later layers win, and each key remembers its source."""

import copy
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException

from seedsweep.config.run import Settings, flattened
from seedsweep.errors import UserError

COMMAND_LINE = "the command line"
GROUPS = ("env", "algo", "eval")
NAMING_KEYS = ("env", "env.id", "env.game")  # these say which environment a row is about
PATH_KEYS = (
    "algo.init_from",
    "variant",
    "out",
    "experiment",
)  # taken as typed: Hydra's grammar has no accents or brackets
MAX_VARIANTS = 1000
# Giving the first key clears an earlier layer's value for the second.
REPLACES = {
    "steps": "episodes",
    "episodes": "steps",
    "algo.epsilon_fraction": "algo.epsilon_steps",
    "eval.episodes": "eval.final_episodes",
}


@dataclass(frozen=True)
class Layer:
    source: str
    values: dict[str, Any] = field(default_factory=dict)  # with dotted keys

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", {_respelled(k): v for k, v in self.values.items()})

    @classmethod
    def of(cls, source: str, tree: object) -> "Layer":
        if not isinstance(tree, dict | None):
            raise UserError(f"In {source}: expected `key: value` lines, but found {tree!r}.")
        return cls(source, flattened(tree or {}))

    def without(self, keys: set[str]) -> "Layer":
        return Layer(self.source, {k: v for k, v in self.values.items() if k not in keys})


def _respelled(key: str) -> str:
    """`algo.optimizer` is `algo.optimiser`. The names of users' own parameters stay."""
    return re.sub(r"^(algo\.(?:normal|optim|priorit|standard))iz", r"\1is", key)


def latest(layers: list[Layer], key: str) -> Any:
    return next((layer.values[key] for layer in reversed(layers) if key in layer.values), None)


def apply(tree: dict[str, Any], layers: list[Layer]) -> tuple[dict[str, Any], dict[str, str]]:
    """The config after the layers, and the source of each key that they set."""
    tree, sources = copy.deepcopy(tree), {}
    for name in list(tree.get("algo", ())):  # a user's preset may spell them so too
        tree["algo"][_respelled(f"algo.{name}").removeprefix("algo.")] = tree["algo"].pop(name)
    for layer in layers:
        given = {key: value for key, value in layer.values.items() if key not in GROUPS}
        present = flattened(tree)
        cleared = [REPLACES[key] for key in given if key in REPLACES and given[key] is not None]
        for key, value in ({key: None for key in cleared if key in present} | given).items():
            *parents, leaf = key.split(".")
            section = tree
            for parent in parents:
                section = section.setdefault(parent, {})
                if not isinstance(section, dict):
                    raise UserError(f"In {layer.source}: {key} is unknown; {parent} has no keys.")
            section[leaf], sources[key] = copy.deepcopy(value), layer.source
    return tree, sources


def combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    rows = list(itertools.islice(itertools.product(*axes.values()), MAX_VARIANTS + 1))
    if len(rows) > MAX_VARIANTS:
        raise UserError(f"The grid over {', '.join(axes)} passes the limit of {MAX_VARIANTS:,}.")
    return [dict(zip(axes, row, strict=True)) for row in rows]


def parse(
    overrides: list[str], multirun: bool, choices: Callable[[str], list[str]]
) -> tuple[Layer, dict[str, list[Any]]]:
    """Hydra's override syntax, as the fixed values and the swept ones."""
    parser, swept = OverridesParser.create(), {}
    fixed: dict[str, Any] = {}
    for text in overrides:
        _check_form(text)
        key, _, raw = text.lstrip("+~").partition("=")
        if key.split("/")[0].split(".")[0] == "hydra":
            raise UserError(
                f"{text}: seedsweep runs and stores sweeps itself. Use workers=N or "
                "executor=slurm in place of a Hydra launcher, and out=DIR for the folder."
            )
        if key in PATH_KEYS and raw != "null":
            fixed[key] = raw[1:-1] if raw[:1] == raw[-1:] and raw[:1] in "'\"" else raw
            continue
        try:
            override = parser.parse_override(text)
            if not override.is_sweep_override():
                fixed[key] = None if override.is_delete() else override.value()
                continue
            if isinstance(pattern := override.value(), Glob):
                swept[key] = pattern.filter(choices(key))
            else:
                values = itertools.islice(override.sweep_string_iterator(), MAX_VARIANTS + 1)
                swept[key] = [parser.parse_override(f"key={value}").value() for value in values]
        except HydraException:
            raise UserError(f"Cannot read {text!r}. Write key=value, and quote text.") from None
        if not swept[key]:
            raise UserError(f"{text} matches nothing.")
        if not multirun or key.split(".")[0] in Settings.model_fields:
            sweep = "" if multirun or key == "seeds" else "add -m to sweep over them, or "
            raise UserError(f"{text} gives several values: {sweep}write a list as {key}=[{raw}].")
    return Layer.of(COMMAND_LINE, fixed), swept


def _check_form(text: str) -> None:
    if "=" in text or text.startswith("~"):
        return
    if text.lower().endswith((".yaml", ".yml")) or ":" not in text:
        raise UserError(f"Cannot read {text!r}. Write key=value, or experiment={text} for a file.")
    key, _, value = text.partition(":")
    raise UserError(f"Cannot read {text!r}. On the command line, write {key}={value or 'VALUE'}.")
