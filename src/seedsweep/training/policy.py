"""A saved policy that acts on one observation at a time, in anyone's loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seedsweep.agents import Agent
from seedsweep.core.task import UNLIMITED
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.observers import FrameObserver, Observer
from seedsweep.envs.python_envs import write_mask
from seedsweep.envs.world import World
from seedsweep.training.evaluation import protocol
from seedsweep.training.loop import Loop


class Policy:
    """It chooses actions as its run's evaluation protocol did."""

    def __init__(self, agent: Agent, world: World) -> None:
        self._world, self._task, config = world, agent.task, agent.setup.config
        self._loop = Loop(
            agent, replace(world, dynamics=None, make=None), 1, UNLIMITED, protocol(config)
        )
        self._observer: Observer | FrameObserver | None = None
        self._first_action = self._steps = 0
        self._is_atari = config.env.kind == "atari"
        if world.make:
            with world.make() as env:
                self._first_action = int(env.action_space.start)  # type: ignore[attr-defined]
                self._observer = Observer(env.observation_space, world.coarse_size)
        if agent.setup.frames:
            self._observer = FrameObserver(agent.setup.frames, history=0)

    def reset(self) -> None:
        """Start an episode. This matters with stacked frames, a memory or a finite horizon."""
        self._steps = 0

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> int:
        """`info` is needed only where the environment gives its legal actions there."""
        task, row = self._task, self._loop.state.observations[0]
        row[:] = self._loop.state.next_observations[0] if self._steps else 0  # for the memory
        count = len(task.features) - task.finite_horizon
        row[:count] = self._features(observation)
        if task.finite_horizon and task.time_limit:
            row[count] = max(0.0, 1 - self._steps / task.time_limit)
        if isinstance(mdp := self._world.dynamics, Mdp):
            if not 0 <= row[0] < len(mdp.legal):
                raise ValueError(f"The observation {observation} is not a state of this task.")
            write_mask(mdp.legal[int(row[0])], row)
        elif task.masked:
            if info is None:
                raise ValueError("This policy honours legal actions: call act(observation, info).")
            write_mask(info["action_mask"], row)
        self._steps += 1
        self._loop.pick_actions()
        return int(self._loop.envs["action"][0]) + self._first_action

    def _features(self, observation: Any) -> Any:
        if self._observer is None:
            return observation
        if self._is_atari and np.ndim(observation) == 3:  # a whole stack, oldest frame first
            return [self._observer.features(f, at == 0) for at, f in enumerate(observation)][-1]
        return self._observer.features(observation, self._steps == 0)
