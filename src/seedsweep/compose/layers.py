"""A layer is one source's overrides. Later layers win, and each key remembers its source."""

import copy
from dataclasses import dataclass, field
from typing import Any

from seedsweep.compose.spelling import respelled
from seedsweep.config.trees import dotted_items, flattened
from seedsweep.errors import UserError

COMMAND_LINE = "the command line"
GROUPS = ("env", "algo", "eval")  # these keys choose a preset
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

    @classmethod
    def of(cls, source: str, tree: object) -> Layer:
        """From keys that are nested, dotted or both."""
        if not isinstance(tree, dict | None):
            raise UserError(f"In {source}: expected `key: value` lines, but found {tree!r}.")
        values = {}
        for written, value in dotted_items(tree or {}):
            if (key := respelled(written)) in values:
                raise UserError(f"In {source}: {key} is set twice. Remove one.")
            values[key] = value
        return cls(source, values)

    def without(self, keys: set[str]) -> Layer:
        return Layer(self.source, {k: v for k, v in self.values.items() if k not in keys})


def latest(layers: list[Layer], key: str) -> Any:
    return next((layer.values[key] for layer in reversed(layers) if key in layer.values), None)


def apply(tree: dict[str, Any], layers: list[Layer]) -> tuple[dict[str, Any], dict[str, str]]:
    """The config after the layers, and the source of each key that they set."""
    tree, sources = copy.deepcopy(tree), {}
    tree["algo"] = {  # a user's preset may spell them with -ize too
        respelled(f"algo.{name}").removeprefix("algo."): value
        for name, value in tree["algo"].items()
    }
    for layer in layers:
        given = {key: value for key, value in layer.values.items() if key not in GROUPS}
        replaced = [REPLACES[key] for key in REPLACES if given.get(key) is not None]
        cleared = {key: None for key in replaced if key in flattened(tree)}
        for key, value in (cleared | given).items():
            _set(tree, key, copy.deepcopy(value), layer.source)
            sources[key] = layer.source
    return tree, sources


def _set(tree: dict[str, Any], key: str, value: Any, source: str) -> None:
    """`OmegaConf.update` would turn a parent that is a number into a section, without a word."""
    *parents, leaf = key.split(".")
    for parent in parents:
        tree = tree.setdefault(parent, {})
        if not isinstance(tree, dict):
            raise UserError(f"In {source}: {key} is unknown; {parent} has no keys.")
    tree[leaf] = value
