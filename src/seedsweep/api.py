"""The Python API: run a config, load a folder, load a policy."""

import json
import os
import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seedsweep.compose import request
from seedsweep.config.run import Config
from seedsweep.config.trees import flattened
from seedsweep.errors import UserError
from seedsweep.experiment.run import run as run_request
from seedsweep.store import provenance
from seedsweep.store.folder import FORMAT_KEY, read_manifest
from seedsweep.store.seeds import SeedFolder
from seedsweep.store.sources import is_edited, pointing_to_copy

if TYPE_CHECKING:  # pandas and torch are imported later, and by a run while its workers start
    from seedsweep.report.results import Results
    from seedsweep.training.policy import Policy

PathLike = str | os.PathLike[str]


def run(
    *overrides: str, multirun: bool = False, config_dir: PathLike | None = None, **keys: Any
) -> Results:
    """Train as `seedsweep run` does: `run("algo.lr=3e-4", env="cartpole", seeds=30)`.

    A mistake raises `UserError`. Failed seeds do not raise: see `Results.is_complete`.
    """
    provenance.code.cache_clear()  # a notebook outlives edits, and its workers import afresh
    values = json.loads(json.dumps(keys, default=_plain))
    folder = None if config_dir is None else Path(config_dir)
    experiment = request.load(list(overrides), multirun, folder, values=values)
    if experiment.settings.dry_run or experiment.settings.reference:
        raise UserError("dry_run and reference are for the command line.")
    flags = ["-m"] if multirun else []
    flags += ["--config-dir", str(folder)] if folder else []
    typed = [f"{key}={json.dumps(value)}" for key, value in flattened(values).items()]
    command = shlex.join(["seedsweep", "run", *flags, *overrides, *typed])
    outcome = run_request(experiment, command)
    if outcome.stopped_by:
        raise KeyboardInterrupt("Stopped and saved. The same call continues.")
    return outcome.results


def _plain(value: Any) -> Any:
    """Paths, ranges and NumPy values, as YAML would hold them."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


def load(folder: PathLike) -> Results:
    """A saved run, with `summary`, `evaluations` and `episodes` as pandas frames."""
    from seedsweep.report.results import read

    return read(Path(folder))


def load_policy(
    folder: PathLike, seed: int | None = None, variant: str | None = None, env: str | None = None
) -> Policy:
    """One seed's final policy: by default the first. Name the variant if there are several."""
    from seedsweep import agents
    from seedsweep.core import generators
    from seedsweep.envs import world as worlds
    from seedsweep.report.summary import EDITED
    from seedsweep.store import snapshots
    from seedsweep.training.policy import Policy

    entries = load(folder).entries
    matches = [e for e in entries if variant in (None, e.name) and env in (None, e.env)]
    if len(matches) != 1:
        choices = "; ".join(f"variant={entry.name!r}, env={entry.env!r}" for entry in entries)
        raise UserError(f"Choose one of: {choices}.")
    [entry] = matches
    seed = next(iter(entry.seeds)) if seed is None else seed
    saved = SeedFolder(entry.root, entry.saved["key"], seed)
    if saved.result().status != "finished":
        raise UserError(f"Seed {seed} of {entry.name} has not finished in {folder}.")
    config = Config.model_validate(entry.config | {"device": "cpu"})
    manifest = read_manifest(entry.root)
    with pointing_to_copy(entry.root, manifest), generators.kept():
        world = worlds.build(config.env, config.algo)
        agent = agents.build(config.without_replay(), world.task, seed)
    format = manifest[FORMAT_KEY]
    snapshots.restore_policy(agent, saved, format)
    if is_edited(config, entry.saved["code"], format):
        warnings.warn(EDITED, stacklevel=2)
    return Policy(agent, world)
