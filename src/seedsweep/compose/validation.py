"""Checking a composed config, with errors that name the key, its file and the fix."""

import json
import re
import typing
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ValidationError

from seedsweep.compose.layers import GROUPS
from seedsweep.compose.spelling import OTHER_KEYS
from seedsweep.config.algos import AlgoConfig
from seedsweep.config.envs import EnvConfig
from seedsweep.config.run import Config, Settings
from seedsweep.config.trees import flattened
from seedsweep.errors import UserError, suggestion

SourceOf = Callable[[str], str | None]
MOST_SHOWN = 4
REWORDED = {  # pydantic's types of error
    "string_pattern_mismatch": "should be written module:Class",
    "int_from_float": "should be a whole number",
}
SEVERAL_NUMBERS = re.compile(r"[-+.\de_]+(, *[-+.\de_]+)+")


def _models(annotation: Any) -> list[type[BaseModel]]:
    """The sections that a type is made of."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in typing.get_args(annotation) for model in _models(part)]


def _kind(section: type[BaseModel]) -> str | None:
    field = section.model_fields.get("kind")
    return typing.get_args(field.annotation)[0] if field else None


KEYS_BY_KIND = {
    group: {str(_kind(section)): set(section.model_fields) for section in _models(union)}
    for group, union in (("algo", AlgoConfig), ("env", EnvConfig))
}


def _kinds_with(group: str, name: str) -> list[str]:
    return [kind for kind, names in KEYS_BY_KIND[group].items() if name in names]


def is_foreign(key: str, tree: dict[str, Any]) -> bool:
    """Whether a key belongs only to other kinds of algorithm or environment than the tree's."""
    group, _, rest = key.partition(".")
    if group not in KEYS_BY_KIND:
        return False
    kind, owners = str(tree[group].get("kind")), _kinds_with(group, rest.partition(".")[0])
    return kind in KEYS_BY_KIND[group] and bool(owners) and kind not in owners


def validated[Model: BaseModel](
    model: type[Model], tree: dict[str, Any], source_of: SourceOf
) -> Model:
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        raise UserError(explain(error, tree, source_of, model)) from None


def explain(
    error: ValidationError,
    tree: dict[str, Any],
    source_of: SourceOf,
    model: type[BaseModel],
    prefix: str = "",
) -> str:
    lines: dict[str, str] = {}
    # A missing key is often a misspelled one, so it is shown only if nothing else is wrong.
    others = [problem for problem in error.errors() if problem["type"] != "missing"]
    for problem in others or error.errors()[:1]:
        key = _key(problem["loc"], tree, problem["type"] == "missing")
        text = _describe(problem, prefix + key, _known(model, problem["loc"]))
        source = source_of(prefix + key)
        line = f"In {source}: {text}" if source else text
        # A union fails once per type. For a list, the error about its item says the most.
        if key not in lines or isinstance(problem["loc"][-1], int):
            lines[key] = line
    return "\n".join(list(lines.values())[:MOST_SHOWN])


def _key(location: tuple[Any, ...], tree: Any, missing: bool) -> str:
    """The dotted key, without the union tags that pydantic puts in a location."""
    parts = []
    for part in location:
        if isinstance(tree, dict) and (part in tree or (missing and part == location[-1])):
            parts.append(str(part))
            tree = tree.get(part)
    return ".".join(parts)


def _known(model: type[BaseModel], location: tuple[Any, ...]) -> list[str]:
    """The keys that are allowed beside the one at `location`."""
    sections = [model]
    for part in location[:-1]:
        fields = [
            section.model_fields[part] for section in sections if part in section.model_fields
        ]
        if fields:
            sections = _models(fields[0].annotation)
        else:
            sections = [section for section in sections if _kind(section) in (part, None)]
    names = [name for section in sections for name in section.model_fields]
    if model is Config and len(location) == 1:
        names += [*Settings.model_fields, "experiment", "tuned"]
    return names


def _describe(problem: Any, key: str, known: list[str]) -> str:
    fault, value = problem["type"], problem["input"]
    if fault == "extra_forbidden":
        return _unknown(key, value, known)
    if fault == "missing" and isinstance(value, list):
        return f"{key}={_shown(value)} has too few items."
    if fault == "missing":
        return _missing(key)
    if fault == "union_tag_not_found":
        return _missing(f"{key}.kind")
    if fault == "union_tag_invalid":
        return f"{key}.kind={value['kind']} should be one of {problem['ctx']['expected_tags']}."
    if isinstance(value, str) and SEVERAL_NUMBERS.fullmatch(value):
        return (
            f"{key}={value} holds several values. To try each, write `grid: {{{key}: [{value}]}}` "
            "in a variant. One number has no commas, as in 0.5 or 100000."
        )
    message = REWORDED.get(fault, problem["msg"])
    message = message.removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(value, dict) and fault == "value_error":  # a whole section's own check
        return f"{message}."
    return f"{key}={_shown(value)} {message}."


def _missing(key: str) -> str:
    hint = " A preset can inherit the rest, as with `defaults: [dqn, _self_]`."
    return f"{key} is missing.{hint if key.startswith(GROUPS) else ''}"


def _shown(value: Any) -> str:
    text = json.dumps(value) if isinstance(value, bool | None) else str(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _unknown(key: str, value: Any, known: list[str]) -> str:
    section, _, leaf = key.rpartition(".")
    owners = _kinds_with("algo", leaf)
    if leaf == "seed":
        return (
            f"{key} is not a key. Write seeds=[{_shown(value)}] to train that seed alone, "
            f"or first_seed={_shown(value)} to count from it."
        )
    if leaf == "ent_coef" and "temperature" in known:
        return f"{key} is not a key here. Did you mean algo.temperature?"
    if ours := OTHER_KEYS.get(leaf.lower().replace("-", "_")):
        return f"{key} is not a key here. Did you mean {ours}?"
    if owners and not section:
        several = isinstance(value, str) and SEVERAL_NUMBERS.fullmatch(value)
        grid = f" To try several values, write `grid: {{algo.{key}: [{value}]}}` in a variant."
        return f"{key} is not a key here. Did you mean algo.{key}?{grid if several else ''}"
    if isinstance(value, dict):
        key = next(iter(flattened(value, f"{key}.")), key)
    belongs = f" It belongs to {', '.join(owners)}." if owners and section == "algo" else ""
    nearest = suggestion(leaf, known, f"{section}." if section else "")
    return f"{key} is not a key here.{belongs} {nearest}"
