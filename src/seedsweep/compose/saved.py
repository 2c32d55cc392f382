"""A saved folder's experiment, with the overrides that evaluation allows."""

from pathlib import Path
from typing import Any

from seedsweep.compose import layers
from seedsweep.compose.experiment_files import saved_drafts
from seedsweep.compose.files import choose
from seedsweep.compose.presets import Presets
from seedsweep.compose.request import assemble
from seedsweep.config.experiment import EVERY_ENV, HEADER, Experiment
from seedsweep.config.run import Settings
from seedsweep.errors import UserError, suggestion
from seedsweep.store.folder import read_manifest

SWITCHES = ("trajectories", "gif")
PICKS = {"env": "env", "variant": "name"}  # each key, and the field of a variant that it chooses by
ALLOWED = ("eval", *PICKS, "seeds", "first_seed", "out", "device", "threads", *SWITCHES)


def load_for_evaluation(root: Path, overrides: list[str]) -> tuple[Experiment, dict[str, bool]]:
    """From the manifest. config.yaml is a copy, which users are free to edit."""
    manifest, presets = read_manifest(root), Presets()
    given = layers.parse(overrides, False, presets.choices)[0].values
    values = {f"eval.{key}" if key.startswith("env.") else key: given[key] for key in given}
    for key, value in values.items():
        if key.split(".")[0] not in ALLOWED:
            raise UserError(
                f"evaluate does not train, so it cannot change {key}. {suggestion(key, ALLOWED)}"
            )
        if key in SWITCHES and not isinstance(value, bool):
            raise UserError(f"{key}={value} should be true or false.")
    variants = manifest["variants"]
    for key, field in PICKS.items():
        if key in values:
            variants = _picked(variants, key, field, values.pop(key))
    envs = {EVERY_ENV, *(variant["env"] for variant in variants)}
    for key in ("thresholds", "score_ranges"):
        manifest[key] = {env: value for env, value in manifest[key].items() if env in envs}
    if manifest["baseline"] not in [variant["name"] for variant in variants]:
        manifest["baseline"] = None
    switches = {key: values.pop(key, False) for key in SWITCHES}
    defaults, seeds = presets.composed({})[0], manifest["seeds"]
    record: dict[str, Any] = {key: defaults[key] for key in Settings.model_fields}
    record |= {key: manifest[key] for key in HEADER} | {"resolved": variants}
    is_count = seeds == list(range(seeds[0], seeds[0] + len(seeds)))
    record |= {"seeds": len(seeds), "first_seed": seeds[0]} if is_count else {"seeds": seeds}
    drafts, header = saved_drafts(record, root)
    return assemble(presets, drafts, header, values | {"smoke": False}, {}), switches


def _picked(variants: list[Any], key: str, field: str, wanted: Any) -> list[Any]:
    names = dict.fromkeys(variant[field] for variant in variants)
    chosen = choose(key, wanted, names)
    return [variant for variant in variants if variant[field] == chosen]
