"""Trying the user's own network and agent before training starts."""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from seedsweep import networks
from seedsweep.agents import AGENTS
from seedsweep.config.algos import DqnConfig, NeuralConfig
from seedsweep.config.run import Config
from seedsweep.core import generators
from seedsweep.core.task import Task
from seedsweep.errors import UserError
from seedsweep.networks.noisy import make_noisy
from seedsweep.training.trainer import Trainer
from seedsweep.usercode import import_class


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

    def __deepcopy__(self, memo: Any) -> "_Watched":
        return self

    def __iter__(self) -> Iterator[str]:  # this makes ** and dict() go through __getitem__
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def items(self) -> Any:
        return {key: self[key] for key in self}.items()

    def values(self) -> Any:
        return {key: self[key] for key in self}.values()


def unread_params(trial: Config, sources: list[str]) -> dict[str, str]:
    """The entries of `algo.params` that the user's code neither spells out nor reads in a trial."""
    assert isinstance(trial.algo, NeuralConfig)
    params = _Watched(trial.algo.params)
    trees = [ast.parse(Path(name).read_bytes()) for name in sources if name.endswith(".py")]
    nodes = (node for tree in trees for node in ast.walk(tree))
    params.read = {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
    if params.keys() - params.read:
        algo = trial.algo.model_copy(update={"params": params})
        with generators.kept(), contextlib.suppress(Exception):  # as when the right name is missing
            trainer = Trainer(trial.model_copy(update={"algo": algo, "device": "cpu"}), 0)
            with contextlib.closing(trainer):
                for _ in trainer.run():
                    pass
    reason = f"as {trial.algo.agent} never reads it"
    return {f"algo.params.{key}": reason for key in params.keys() - params.read}
