"""A saved folder's experiment, with the overrides that evaluation allows."""

from pathlib import Path
from typing import Any

from seedsweep.compose.experiment_files import saved_drafts
from seedsweep.compose.overrides import parse
from seedsweep.compose.presets import Presets
from seedsweep.compose.request import assemble
from seedsweep.compose.spelling import choose
from seedsweep.config.experiment import EVERY_ENV, HEADER, Experiment
from seedsweep.config.run import Settings
from seedsweep.config.trees import escaped
from seedsweep.errors import UserError, suggestion
from seedsweep.store.folder import read_manifest

SWITCHES = ("trajectories", "gif")
PICKS = {"env": "env", "variant": "name"}  # each key, and the field of a variant that it chooses by
ALLOWED = ("eval", *PICKS, "seeds", "first_seed", "out", *SWITCHES)
ALLOWED += ("device", "threads", "workers")


def load_for_evaluation(root: Path, overrides: list[str]) -> tuple[Experiment, dict[str, bool]]:
    """From the manifest. config.yaml is a copy, which users are free to edit."""
    manifest, presets = read_manifest(root), Presets()
    typed, _ = parse(overrides, multirun=False, choices=presets.choices)
    given = {f"eval.{key}" if key.startswith("env.") else key: typed[key] for key in typed}
    _check_allowed(given)
    switches = {key: given.pop(key, False) for key in SWITCHES}
    variants = [saved | {"config": escaped(saved["config"])} for saved in manifest["variants"]]
    for key, field in PICKS.items():
        if key in given:
            chosen = choose(key, given.pop(key), dict.fromkeys(saved[field] for saved in variants))
            variants = [saved for saved in variants if saved[field] == chosen]
    defaults = presets.composed().tree
    settings = {key: defaults[key] for key in Settings.model_fields} | _seeds(manifest["seeds"])
    content = _header(manifest, variants) | settings | {"resolved": variants}
    drafts, header = saved_drafts(content, root)
    return assemble(presets, drafts, header, given | {"smoke": False}, swept={}), switches


def _check_allowed(given: dict[str, Any]) -> None:
    for key, value in given.items():
        if key.split(".")[0] not in ALLOWED:
            raise UserError(
                f"evaluate does not train, so it cannot change {key}. {suggestion(key, ALLOWED)}"
            )
        if key in SWITCHES and not isinstance(value, bool):
            raise UserError(f"{key}={value} should be true or false.")


def _header(manifest: dict[str, Any], variants: list[dict[str, Any]]) -> dict[str, Any]:
    """Without what concerns the variants that were not picked."""
    header = {key: manifest[key] for key in HEADER}
    envs = {EVERY_ENV, *(variant["env"] for variant in variants)}
    for key in ("thresholds", "score_ranges"):
        header[key] = {env: value for env, value in header[key].items() if env in envs}
    if header["baseline"] not in [variant["name"] for variant in variants]:
        header["baseline"] = None
    return header


def _seeds(seeds: list[int]) -> dict[str, Any]:
    """As a count where that is possible, so that `seeds=N` counts from the saved first seed."""
    if seeds == list(range(seeds[0], seeds[0] + len(seeds))):
        return {"seeds": len(seeds), "first_seed": seeds[0]}
    return {"seeds": seeds}
