"""A saved policy that acts on one observation at a time, in anyone's loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seedsweep import agents
from seedsweep.agents.base import Cadence
from seedsweep.config.run import Config
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.core.streams import Purpose
from seedsweep.core.task import UNLIMITED
from seedsweep.envs import world as worlds
from seedsweep.envs.hosted import write_mask
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.observers import FrameObserver, Observer
from seedsweep.training import snapshots
from seedsweep.training.evaluation import protocol
from seedsweep.training.player import Player, make_rules


class Policy:
    """It chooses actions as its run's evaluation protocol did."""

    def __init__(self, config: Config, seed: int, weights: Mapping[str, Array]) -> None:
        self._world = world = worlds.build(config.env, config.algo)
        group = Group(config, world.task, [seed])
        agent = agents.build(group)
        snapshots.restore_policy(agent, 0, weights)
        rules = make_rules(agent, world, UNLIMITED, protocol(config), Cadence(), False)
        self._player = Player(
            agent, replace(world, dynamics=None, make=None), 1, rules, Purpose.EVAL
        )
        self._player.open_episodes(np.arange(1))
        self._player.arena.lanes["moving"] = True
        self._observer: Observer | FrameObserver | None = None
        self._first_action = self._steps = 0
        self._is_atari = config.env.kind == "atari"
        if world.make:
            with world.make() as env:
                self._first_action = int(env.action_space.start)  # type: ignore[attr-defined]
                self._observer = Observer(env.observation_space, world.coarse_size)
        if group.frames:
            self._observer = FrameObserver(group.frames[0], history=0)

    def reset(self) -> None:
        """Start an episode. This matters where frames are stacked or the time left is observed."""
        self._steps = 0

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> int:
        """`info` is needed only where the environment gives its legal actions there."""
        task, row = self._world.task, self._player.arena.observations[0, 0]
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
        self._player.choose()
        return int(self._player.arena.lanes["action"][0, 0]) + self._first_action

    def _features(self, observation: Any) -> Any:
        if self._observer is None:
            return observation
        if self._is_atari and np.ndim(observation) == 3:  # a whole stack, oldest frame first
            return [self._observer.features(f, at == 0) for at, f in enumerate(observation)][-1]
        return self._observer.features(observation, self._steps == 0)
