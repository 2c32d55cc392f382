"""Reading an experiment file, or the config.yaml of an output folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from seedsweep.compose.files import read_yaml
from seedsweep.compose.layers import GROUPS, Layer
from seedsweep.compose.presets import Presets
from seedsweep.compose.validation import validated
from seedsweep.compose.variants import Draft, drafts_of
from seedsweep.config.experiment import EVERY_ENV, PLACE_IN_SEARCH, Experiment, ExperimentFile
from seedsweep.config.run import Settings
from seedsweep.errors import UserError

SHARED_KEYS = (
    *Settings.model_fields,
    "steps",
    "episodes",
    "tuned",
)  # allowed at an experiment's top


def read_drafts(presets: Presets, path: Path | None) -> tuple[list[Draft], dict[str, Any]]:
    """The variants of a file, or the one of a plain run, and the fields of their `Experiment`."""
    shared = []
    if primary := presets.own.get(presets.primary):
        content = read_yaml(primary)
        if "defaults" in content:  # its own keys win over tuned values
            shared = [Layer.of(str(primary), {k: v for k, v in content.items() if k != "defaults"})]
        elif path is None:
            path = primary
            presets.use_shipped_primary()
    if path is None:
        return [Draft(shared)], {}
    content = read_yaml(path)
    if "resolved" in content or _is_resolved(content):
        return saved_drafts(content, path)
    top = {key: content.pop(key) for key in list(content) if key.split(".")[0] in SHARED_KEYS}
    _check_names(content, path)
    file = validated(ExperimentFile, content, lambda key: str(path))
    thresholds = file.threshold
    if not isinstance(thresholds, dict):
        thresholds = {} if thresholds is None else {EVERY_ENV: thresholds}
    header = {"name": path.stem, "file": path, "thresholds": thresholds}
    header |= {"score_ranges": file.score_ranges}
    header |= {"question": file.question or "", "baseline": file.baseline, "search": file.search}
    return list(drafts_of(file, path, [*shared, Layer.of(str(path), top)])), header


def _is_resolved(content: dict[str, Any]) -> bool:
    return all(isinstance(content.get(group), dict) for group in GROUPS)


def saved_drafts(content: dict[str, Any], path: Path) -> tuple[list[Draft], dict[str, Any]]:
    """A config.yaml from an output folder."""
    if "resolved" not in content:
        return [Draft([Layer(str(path))], resolved=content)], {}
    header = {key: content.pop(key) for key in list(content) if key in Experiment.model_fields}
    drafts = []
    for saved in content.pop("resolved"):
        record = {key: saved[key] for key in PLACE_IN_SEARCH if key in saved}
        named = Draft([Layer(str(path))], saved["env"], saved["name"], search_record=record)
        drafts.append(replace(named, resolved=content | saved["config"]))
    return drafts, header


def _check_names(content: dict[str, Any], path: Path) -> None:
    variants = content.get("variants")
    for name in variants if isinstance(variants, dict) else ():
        if isinstance(name, bool):
            raise UserError(
                f"In {path}: YAML reads on, off, yes and no as switches. Quote the name."
            )
        if not str(name).isprintable():
            raise UserError(f"In {path}: the variant name {name!r} holds a control character.")
        if str(name) in (*GROUPS, "grid") or str(name).startswith(("algo.", "env.", "eval.")):
            raise UserError(f"In {path}: {name} is a setting. Indent it under a variant's name.")
