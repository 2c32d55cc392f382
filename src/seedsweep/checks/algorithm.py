"""Refusing an algorithm that cannot serve its task, or its protocol."""

import math
import typing

from seedsweep.config.algos import (
    Algo,
    DqnConfig,
    NeuralConfig,
    PqnConfig,
    TabularConfig,
    Td3Config,
)
from seedsweep.config.run import Config
from seedsweep.core.binning import Binning
from seedsweep.core.task import Task, num_envs
from seedsweep.errors import UserError

DESCRIPTIONS = {
    "discrete": "discrete actions",
    "bounded": "continuous actions",
    "unbounded": "continuous actions that have no finite bounds",
}
DISCRETISE = (
    " Or cut them into steps, with "
    "'env.wrappers=[{gymnasium.wrappers\\:DiscretizeAction: {bins: 3}}]'."
)


def check_actions(config: Config, task: Task) -> None:
    is_bounded = all(math.isfinite(high - low) for low, high in task.bounds)
    actions = "discrete" if not task.is_continuous else "bounded" if is_bounded else "unbounded"
    if actions not in config.algo.serves:
        able = [algo for algo in typing.get_args(Algo) if actions in algo.serves]
        kinds = [typing.get_args(algo.model_fields["kind"].annotation)[0] for algo in able]
        raise UserError(
            f"{config.algo.name} cannot take {DESCRIPTIONS[actions]}, which this environment has. "
            f"Set algo to one of {', '.join(sorted(set(kinds) - {'own'}))}."
            + (DISCRETISE if actions == "bounded" else "")
        )
    if task.is_continuous and task.masked:
        raise UserError("env.legal_actions is for discrete actions, and these are continuous.")


def check(config: Config, task: Task) -> None:
    algo = config.algo
    if config.steps and config.steps < num_envs(config):
        raise UserError(
            f"steps={config.steps} is less than one step of each of algo.num_envs copies."
        )
    if isinstance(algo, TabularConfig):
        Binning(algo, task)
    if isinstance(algo, NeuralConfig):
        _check_network(algo, task)
    has_no_distribution = isinstance(algo, TabularConfig | DqnConfig | PqnConfig | Td3Config)
    if config.eval.policy == "sampled" and has_no_distribution:
        learns = "one action" if isinstance(algo, Td3Config) else "values"
        raise UserError(
            f"eval=sampled needs a policy to sample, and {algo.name} learns {learns}. "
            "Use eval=greedy or eval=epsilon."
        )


def _check_network(algo: NeuralConfig, task: Task) -> None:
    if algo.network or algo.agent:
        from seedsweep.checks import own_code  # needs torch

        own_code.check(algo, task)
    if algo.precision != "float32" and not (algo.network or task.picture):
        raise UserError("algo.precision is for pictures and your own networks. MLPs use float32.")
    if task.picture and not algo.network:
        side = min(task.picture.height, task.picture.width)
        for _, size, stride in task.picture.convolutions(algo):
            if size > side:
                raise UserError(
                    f"In algo.convolutions, a filter of {size} a side meets a picture of {side}."
                )
            side = (side - size) // stride + 1
