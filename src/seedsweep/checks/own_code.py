"""Trying the user's own network and agent before training starts."""

import ast
import contextlib
import difflib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import torch

from seedsweep import networks
from seedsweep.agents import AGENTS
from seedsweep.config.algos import DqnConfig, NeuralConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config
from seedsweep.core import generators
from seedsweep.core.task import Task
from seedsweep.errors import UserError
from seedsweep.networks.noisy import make_noisy
from seedsweep.training.trainer import Trainer
from seedsweep.usercode import import_class

LOSS_KEYS = {"double", "loss", "entropy_weight", "value_weight", "gae_lambda", "q_lambda"}
LOSS_KEYS |= {"clip_range", "value_clip_range", "standardise_advantages", "target_noise"}


def check(config: NeuralConfig, task: Task) -> None:
    if config.agent:
        import_class(config.agent, AGENTS[config.kind])
    if not config.network:
        return
    shape, outputs = task.input_shape, networks.output_count(config, task)
    try:
        with generators.kept(), torch.no_grad():
            network = networks.body(config, task, [outputs]).eval()
            found = tuple(network(torch.zeros(3, *shape)).shape)
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"algo.network={config.network} must take ({shape}, {outputs}) as its input "
            f"shape and output count, and then a batch. It raised {type(error).__name__}: {error}"
        ) from error
    if found != (3, outputs):
        raise UserError(f"algo.network={config.network} gave {found}, not {(3, outputs)}.")
    if isinstance(config, DqnConfig) and config.noisy:
        make_noisy(network, config.noise_scale)


class _Watched(dict[str, Any]):
    """Parameters that remember which of them were read."""

    read: set[str]
    is_stateless = True  # or saving the agent would read them all

    def __getitem__(self, key: str) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def __deepcopy__(self, memo: Any) -> _Watched:
        return self

    def __iter__(self) -> Iterator[str]:  # this makes ** and dict() go through __getitem__
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default

    def items(self) -> Any:
        return {key: self[key] for key in self}.items()

    def values(self) -> Any:
        return {key: self[key] for key in self}.values()


def unread_keys(variant: Variant, trial: Config) -> dict[str, str]:
    """The keys that the user's agent ignores, and why. `trial` is a short run of the variant."""
    given = set(variant.given)
    if getattr(trial.algo, "double", False):  # as a preset may say, and not only the user
        given.add("algo.double")
    unread = _unread(trial, variant.sources, given)
    if "algo.double" in unread and "algo.double" not in variant.given:
        raise UserError(f"{variant.name} would not be Double: its agent never reads algo.double.")
    return unread


def _unread(trial: Config, sources: list[str], given: Collection[str]) -> dict[str, str]:
    """The settings that the user's agent neither spells out nor reads in a trial.

    They are the entries of `algo.params`, and the keys that only a loss would read.
    """
    assert isinstance(trial.algo, NeuralConfig)
    trees = [ast.parse(Path(name).read_bytes()) for name in sources if name.endswith(".py")]
    nodes = (node for tree in trees for node in ast.walk(tree))
    named = {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
    keys = {key for key in LOSS_KEYS - named if f"algo.{key}" in given}
    params = _Watched(trial.algo.params)
    params.read = set(named)
    if not (keys or params.keys() - named):
        return {}

    class WatchedConfig(type(trial.algo)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            keys.discard(name)
            return super().__getattribute__(name)

    algo = WatchedConfig.model_construct(**vars(trial.algo) | {"params": params})
    if not _trains(trial.model_copy(update={"algo": algo, "device": "cpu"})):
        keys.clear()  # it may have ended before it came to them
    reasons = dict.fromkeys((f"algo.{key}" for key in keys), "")
    for key in params.keys() - params.read:
        near = difflib.get_close_matches(key, named - params.keys(), 1)
        reasons[f"algo.params.{key}"] = f", though it names {near[0]}" if near else ""
    return {key: f"as {trial.algo.agent} never reads it{more}" for key, more in reasons.items()}


def _trains(trial: Config) -> bool:
    """Whether it reaches an update and its end. Training itself reports any fault."""
    with generators.kept(), contextlib.suppress(Exception):
        with contextlib.closing(Trainer(trial, 0)) as trainer:
            for _ in trainer.run():
                pass
        return trainer.has_begun_to_learn
    return False
