"""Configs as nested dicts. These are plain, since workers use them and do not import OmegaConf."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

OPEN_SECTIONS = ("env.kwargs", "eval.env.kwargs", "algo.params")  # whose keys the user chooses
EMPTIABLE = (*OPEN_SECTIONS, "eval.env")  # where {} is a value


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A copy of `base` with nested `changes` applied."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if nested else value
    return result


def dotted_items(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested keys as dotted ones. The values of the user's own arguments stay whole."""
    for key, value in tree.items():
        name = f"{prefix}{key}"
        is_argument = name.rpartition(".")[0] in OPEN_SECTIONS
        if isinstance(value, dict) and not is_argument and (value or name not in EMPTIABLE):
            yield from dotted_items(value, f"{name}.")
        else:
            yield name, value


def flattened(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    return dict(dotted_items(tree, prefix))


def escaped(tree: Any) -> Any:
    """With each `${` marked as plain text, so that a saved value is not interpolated again."""
    if isinstance(tree, dict):
        return {key: escaped(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [escaped(value) for value in tree]
    if isinstance(tree, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", tree)  # backslashes before it are doubled
    return tree


class _Dumper(yaml.SafeDumper):
    """It quotes text such as 1e-3, which we read as a number although YAML 1.1 does not."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


def as_yaml(tree: Any) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
