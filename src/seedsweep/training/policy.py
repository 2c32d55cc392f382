"""A saved policy that acts on one observation at a time, in anyone's loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seedsweep.agents import Agent
from seedsweep.core.task import UNLIMITED
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.observers import Observer
from seedsweep.envs.world import World
from seedsweep.training.evaluation import protocol
from seedsweep.training.loop import Loop


class Policy:
    """It chooses actions as its run's evaluation protocol did."""

    def __init__(self, agent: Agent, world: World) -> None:
        self._world, self._task, config = world, agent.task, agent.setup.config
        self._loop = Loop(
            agent, replace(world, dynamics=None, make=None), 1, UNLIMITED, protocol(agent)
        )
        self._observer, self._steps = Observer(world, agent.setup.frames, history=0), 0
        self._is_atari = config.env.kind == "atari"

    def reset(self) -> None:
        """Start an episode. This matters with stacked frames, a memory or a finite horizon."""
        self._steps = 0

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """`info` is needed only where the environment gives its legal actions there."""
        task, row = self._task, self._loop.state.observations[0]
        row[:] = self._loop.state.next_observations[0] if self._steps else 0  # for the memory
        count = len(task.features) - task.finite_horizon
        row[:count] = self._features(observation)
        if task.finite_horizon and task.time_limit:
            row[count] = max(0.0, 1 - self._steps / task.time_limit)
        if task.masked and isinstance(mdp := self._world.dynamics, Mdp):
            row[-task.actions :] = self._world.actions.legal(mdp.legal[int(row[0])])
        elif task.masked:
            if info is None:
                raise ValueError("This policy honours legal actions: call act(observation, info).")
            row[-task.actions :] = self._world.actions.legal(info["action_mask"])
        if not np.isfinite(row).all():
            raise ValueError(f"The observation {observation} is not finite.")
        self._steps += 1
        self._loop.pick_actions()
        return self._world.actions.action(self._loop.state.controls[0].tolist())

    def _features(self, observation: Any) -> Any:
        if self._is_atari and np.ndim(observation) == 3:  # a whole stack, oldest frame first
            return [self._observer.features(f, at == 0) for at, f in enumerate(observation)][-1]
        return self._observer.features(observation, self._steps == 0)
