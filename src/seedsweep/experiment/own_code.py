"""Trying the user's own network and agent before training starts."""

import torch

from seedsweep.agents import AGENTS
from seedsweep.config.algos import A2cConfig, DqnConfig, ReinforceConfig
from seedsweep.core.task import Task
from seedsweep.errors import UserError
from seedsweep.networks import Heads
from seedsweep.networks.modules import new_module
from seedsweep.usercode import import_class


def check(config: A2cConfig | DqnConfig | ReinforceConfig, task: Task) -> None:
    if config.agent:
        import_class(config.agent, AGENTS[config.kind])
    if not config.network:
        return
    heads = Heads(task.actions, config.value_head)
    shape = task.picture.input_shape if task.picture else (task.inputs,)
    try:
        found = tuple(new_module(config, task, heads, 0).eval()(torch.zeros(3, *shape)).shape)
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"algo.network={config.network} must take ({shape}, {heads.outputs}) as its input "
            f"shape and output count, and then a batch. It raised {type(error).__name__}: {error}"
        ) from error
    if found != (3, heads.outputs):
        raise UserError(f"algo.network={config.network} gave {found}, not {(3, heads.outputs)}.")
