"""Reading an experiment file, or the config.yaml of an output folder."""

from pathlib import Path
from typing import Any

from seedsweep.compose.files import read_yaml
from seedsweep.compose.layers import GROUPS, Layer
from seedsweep.compose.validation import validated
from seedsweep.compose.variants import Draft, drafts_of
from seedsweep.config.experiment import PLACE_IN_SEARCH, Experiment, ExperimentFile
from seedsweep.config.run import Settings
from seedsweep.errors import UserError

# These may also stand at the top of an experiment file.
SHARED_KEYS = (*Settings.model_fields, "steps", "episodes", "tuned", "device", "threads")

Header = dict[str, Any]  # the fields of an `Experiment`, besides its variants and settings


def read_drafts(path: Path, shared: list[Layer]) -> tuple[list[Draft], Header]:
    """The variants of a file, each on top of the `shared` layers unless it is a saved one."""
    content = read_yaml(path)
    if "resolved" in content:
        return saved_drafts(content, path)
    if _is_whole_config(content):  # a single run's
        return [Draft([Layer(str(path))], saved=content)], {}
    top = {key: content.pop(key) for key in list(content) if key.split(".")[0] in SHARED_KEYS}
    _check_names(content.get("variants"), path)
    file = validated(ExperimentFile, content, lambda key: str(path))
    header = {
        "name": path.stem,
        "file": path,
        "question": file.question or "",
        "baseline": file.baseline,
        "thresholds": file.thresholds,
        "score_ranges": file.score_ranges,
        "search": file.search,
    }
    return list(drafts_of(file, path, [*shared, Layer.of(str(path), top)])), header


def saved_drafts(content: dict[str, Any], path: Path) -> tuple[list[Draft], Header]:
    """The reverse of `Experiment.resolved`, for several variants."""
    variants = content["resolved"]
    if not (isinstance(variants, list) and variants and all(map(_is_saved_variant, variants))):
        raise UserError(
            f"In {path}: `resolved` should list variants, each with env, name and a whole config."
        )
    header = {key: value for key, value in content.items() if key in Experiment.model_fields}
    settings = {key: value for key, value in content.items() if key not in (*header, "resolved")}
    drafts = [
        Draft(
            [Layer(str(path))],
            str(variant["env"]),
            str(variant["name"]),
            saved=settings | variant["config"],
            place_in_search={key: variant[key] for key in PLACE_IN_SEARCH if key in variant},
        )
        for variant in variants
    ]
    return drafts, header


def _is_whole_config(tree: object) -> bool:
    return isinstance(tree, dict) and all(isinstance(tree.get(group), dict) for group in GROUPS)


def _is_saved_variant(entry: object) -> bool:
    if not isinstance(entry, dict):
        return False
    return "env" in entry and "name" in entry and _is_whole_config(entry.get("config"))


def _check_names(variants: object, path: Path) -> None:
    for name in variants if isinstance(variants, dict) else ():
        if isinstance(name, bool):
            raise UserError(
                f"In {path}: YAML reads on, off, yes and no as switches. Quote the name."
            )
        if not str(name).isprintable():
            raise UserError(f"In {path}: the variant name {name!r} holds a control character.")
        if str(name) in (*GROUPS, "grid") or str(name).startswith(("algo.", "env.", "eval.")):
            raise UserError(f"In {path}: {name} is a setting. Indent it under a variant's name.")
