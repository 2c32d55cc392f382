"""A saved folder's experiment, with the overrides that evaluation allows."""

from pathlib import Path

from seedsweep.compose import layers
from seedsweep.compose.request import load
from seedsweep.config.experiment import Experiment
from seedsweep.errors import UserError, suggestion

SWITCHES = ("trajectories", "gif")
ALLOWED = ("eval", "seeds", "first_seed", "out", "device", "threads", *SWITCHES)


def load_for_evaluation(root: Path, overrides: list[str]) -> tuple[Experiment, dict[str, bool]]:
    if not (root / "config.yaml").is_file():
        raise UserError(f"{root} is not a seedsweep output folder: it has no config.yaml.")
    given = layers.parse(overrides, multirun=False)[0].values
    values = {f"eval.{key}" if key.startswith("env.") else key: given[key] for key in given}
    for key, value in values.items():
        if key.split(".")[0] not in ALLOWED:
            raise UserError(
                f"evaluate does not train, so it cannot change {key}. {suggestion(key, ALLOWED)}"
            )
        if key in SWITCHES and not isinstance(value, bool):
            raise UserError(f"{key}={value} should be true or false.")
    switches = {key: values.pop(key, False) for key in SWITCHES}
    fixed = {"experiment": str(root / "config.yaml"), "smoke": False, "executor": "local"}
    return load([], values=values | fixed | {"tensorboard": False, "dry_run": False}), switches
