"""A saved folder's experiment, with the overrides that evaluation allows."""

from pathlib import Path
from typing import Any

from seedsweep.compose import layers
from seedsweep.compose.experiment_files import saved_drafts
from seedsweep.compose.presets import Presets
from seedsweep.compose.request import assemble
from seedsweep.config.experiment import HEADER, Experiment
from seedsweep.config.run import Settings
from seedsweep.errors import UserError, suggestion
from seedsweep.store.folder import read_manifest

SWITCHES = ("trajectories", "gif")
ALLOWED = ("eval", "seeds", "first_seed", "out", "device", "threads", *SWITCHES)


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
    switches = {key: values.pop(key, False) for key in SWITCHES}
    defaults, seeds = presets.composed({})[0], manifest["seeds"]
    record: dict[str, Any] = {key: defaults[key] for key in Settings.model_fields}
    record |= {key: manifest[key] for key in HEADER} | {"resolved": manifest["variants"]}
    is_count = seeds == list(range(seeds[0], seeds[0] + len(seeds)))
    record |= {"seeds": len(seeds), "first_seed": seeds[0]} if is_count else {"seeds": seeds}
    drafts, header = saved_drafts(record, root)
    return assemble(presets, drafts, header, values | {"smoke": False}, {}), switches
