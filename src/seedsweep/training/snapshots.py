"""One seed's policy, or its whole training state, as named arrays."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from seedsweep.agents import Agent
from seedsweep.core.records import Array
from seedsweep.training.trainer import Trainer

Arrays = Mapping[str, Array | Tensor]


def _take(arrays: Arrays, index: int) -> dict[str, Array]:
    return {name: _host(array[index : index + 1]) for name, array in arrays.items()}


def _host(array: Array | Tensor) -> Array:
    return array.detach().cpu().numpy() if isinstance(array, Tensor) else array


def _put(arrays: Arrays, index: int, saved: Mapping[str, Array]) -> None:
    for name, array in arrays.items():
        value = saved[name]
        if value.shape[1:] != tuple(array.shape[1:]):
            raise ValueError(f"The saved array {name} does not fit this config.")
        if isinstance(array, Tensor):
            array[index : index + 1] = torch.from_numpy(value)
        else:
            array[index : index + 1] = value


def policy(agent: Agent, index: int) -> dict[str, Array]:
    return _take(agent.weights(), index)


def restore_policy(agent: Agent, index: int, saved: Mapping[str, Array]) -> None:
    _put(agent.weights(), index, saved)


def _arrays(trainer: Trainer) -> Arrays:
    arena = trainer.player.arena
    own = {"clocks": arena.clocks, "lanes": arena.lanes, "observations": arena.observations}
    return {**own, **{f"agent.{name}": array for name, array in trainer.agent.state().items()}}


def checkpoint(trainer: Trainer, index: int) -> dict[str, Array]:
    saved = _take(_arrays(trainer), index)
    if hosted := trainer.player.hosted:
        for number, copy in enumerate(hosted.of_seed(index)):
            saved |= {f"copy{number}.{name}": array for name, array in copy.save().items()}
    if trainer.group.frames:
        saved |= {name: _host(block) for name, block in trainer.group.frames[index].save().items()}
    return saved


def restore(trainer: Trainer, index: int, saved: Mapping[str, Array]) -> int:
    """Return how many episodes could not be returned to, and were replaced by new ones."""
    _put(_arrays(trainer), index, saved)
    player = trainer.player
    if not player.hosted:
        return 0
    copies, lanes = player.hosted.of_seed(index), player.arena.lanes
    if trainer.group.frames:
        held = np.concatenate([saved[f"copy{number}.held"] for number in range(len(copies))])
        trainer.group.frames[index].restore(saved, held.tolist())
    episodes = np.full(lanes.shape, -1)
    for number, copy in enumerate(copies):
        prefix, lane = f"copy{number}.", lanes[index, number]
        own = {name.removeprefix(prefix): saved[name] for name in saved if name.startswith(prefix)}
        if not copy.restore(own, in_episode=not lane["fresh"]):
            episodes[index, number] = lane["episode"] + len(copies)
            trainer.agent.memory.cut(index, number)
    player.open_episodes(episodes)
    return int((episodes >= 0).sum())
