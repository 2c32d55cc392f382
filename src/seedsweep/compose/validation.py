"""Checking a composed config, with errors that name the key, its file and the fix."""

import re
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from seedsweep.compose import other_names
from seedsweep.config.algos import AlgoConfig
from seedsweep.config.envs import EnvConfig
from seedsweep.config.run import Config, Settings, flattened
from seedsweep.errors import UserError, suggestion

Model = TypeVar("Model", bound=BaseModel)
SourceOf = Callable[[str], str | None]
MOST_SHOWN = 4
SEVERAL_NUMBERS = re.compile(r"[-+.\de_]+(, *[-+.\de_]+)+")


def validated(model: type[Model], tree: dict[str, Any], source_of: SourceOf) -> Model:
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
    problems = sorted(error.errors(), key=lambda problem: problem["type"] == "missing")
    for problem in problems:
        key = _key(problem["loc"], tree, problem["type"] == "missing")
        if problem["type"] == "missing" and lines:
            continue
        text = _describe(problem, prefix + key, _known(model, problem["loc"]))
        source = source_of(prefix + key)
        line = f"In {source}: {text}" if source else text
        # A union reports each of its arms; the one that got past the type is the telling one.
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


def _models(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in typing.get_args(annotation) for model in _models(part)]


def _kind(section: type[BaseModel]) -> str | None:
    field = section.model_fields.get("kind")
    return typing.get_args(field.annotation)[0] if field else None


def _describe(problem: Any, key: str, known: list[str]) -> str:
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    value = problem["input"]
    if problem["type"] == "extra_forbidden":
        return _unknown(key, value, known)
    if problem["type"] in ("missing", "union_tag_not_found"):
        hint = " A preset can inherit the rest, as with `defaults: [dqn, _self_]`."
        key += ".kind" * (problem["type"] != "missing")
        return f"{key} is missing.{hint if key.startswith(('env', 'algo', 'eval')) else ''}"
    if problem["type"] == "string_pattern_mismatch":
        message = "should be written module:Class"
    if problem["type"] == "int_from_float":
        message = "should be a whole number"
    if isinstance(value, str) and SEVERAL_NUMBERS.fullmatch(value):
        return (
            f"{key}={value} holds several values. To try each, write `grid: {{{key}: [{value}]}}` "
            "in a variant. One number has no commas, as in 0.5 or 100000."
        )
    if isinstance(value, dict) and problem["type"] == "value_error":
        return f"{message}."
    return f"{key}={_shown(value)} {message}."


def _shown(value: Any) -> str:
    text = (
        str(value).lower() if isinstance(value, bool) else "null" if value is None else str(value)
    )
    return text if len(text) <= 60 else f"{text[:57]}..."


def algorithms_with(key: str) -> list[str]:
    return [str(_kind(algo)) for algo in _models(AlgoConfig) if key in algo.model_fields]


def foreign_keys(tree: dict[str, Any]) -> set[str]:
    """The keys that another kind of algorithm or environment has, and these lack."""
    found = set()
    for group, union in (("algo", AlgoConfig), ("env", EnvConfig)):
        fields = {_kind(section): section.model_fields.keys() for section in _models(union)}
        others = {key for keys in fields.values() for key in keys}
        found |= {f"{group}.{key}" for key in others - fields.get(tree[group].get("kind"), others)}
    return found


def _unknown(key: str, value: Any, known: list[str]) -> str:
    section, _, leaf = key.rpartition(".")
    owners = algorithms_with(leaf)
    if leaf == "seed":
        return (
            f"{key} is not a key. Write seeds=[{_shown(value)}] to train that seed alone, "
            f"or first_seed={_shown(value)} to count from it."
        )
    if leaf == "ent_coef" and "temperature" in known:
        return f"{key} is not a key here. Did you mean algo.temperature?"
    if ours := other_names.KEYS.get(leaf.lower().replace("-", "_")):
        return f"{key} is not a key here. Did you mean {ours}?"
    if owners and not section:
        several = isinstance(value, str) and SEVERAL_NUMBERS.fullmatch(value)
        grid = f" To try several values, write `grid: {{algo.{key}: [{value}]}}` in a variant."
        return f"{key} is not a key here. Did you mean algo.{key}?{grid if several else ''}"
    if isinstance(value, dict) and value:
        key = next(iter(flattened(value, f"{key}.")))
    belongs = f" It belongs to {', '.join(owners)}." if owners and section == "algo" else ""
    nearest = suggestion(leaf, known, f"{section}." * bool(section))
    return f"{key} is not a key here.{belongs} {nearest}"
