"""A saved policy that acts on one observation at a time, in anyone's loop."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.special
from torch import nn

from seedsweep.agents import Agent
from seedsweep.core.records import Array
from seedsweep.core.task import UNLIMITED
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.observers import Observer
from seedsweep.envs.world import World
from seedsweep.errors import UserError
from seedsweep.training.evaluation import protocol
from seedsweep.training.loop import Loop
from seedsweep.training.standalone import Standalone

Info = Mapping[str, Any] | None


class Policy:
    """It chooses actions as its run's evaluation protocol did.

    `info` is needed only where the environment gives its legal actions there.
    """

    def __init__(self, agent: Agent, world: World) -> None:
        self._agent, self._world, self._task = agent, world, agent.task
        stepped_by_the_caller = replace(world, dynamics=None, make=None)
        self._loop = Loop(agent, stepped_by_the_caller, 1, UNLIMITED, protocol(agent))
        self._observer = Observer(world, agent.setup.frames, history=0)
        self._steps, self._name = 0, agent.setup.config.algo.name

    def reset(self) -> None:
        """Start an episode. This matters with stacked frames, a memory or a finite horizon."""
        self._steps = 0

    def act(self, observation: Any, info: Info = None) -> Any:
        self._show(self._features(self._observer, observation, self._steps == 0), observation, info)
        self._steps += 1
        self._loop.choose_actions()
        return self._world.actions.action(self._loop.state.controls[0].tolist())

    def q_values(self, observation: Any, info: Info = None) -> Array:
        """One for each action, and -inf for an illegal one."""
        if self._agent.exploration.sampled or self._agent.config.kind == "random":
            raise UserError(f"{self._name} has no Q-value for each action.")
        return self._preferences(observation, info)

    def probabilities(self, observation: Any, info: Info = None) -> Array:
        """A policy's own softmax. For Q-values, the chances that `act` gives each action."""
        preferences = self._preferences(observation, info)
        if self._agent.exploration.sampled:
            return np.asarray(scipy.special.softmax(preferences))
        legal, best = np.isfinite(preferences), preferences == preferences.max()
        epsilon = protocol(self._agent).epsilon_end
        return np.asarray(epsilon * legal / legal.sum() + (1 - epsilon) * best / best.sum())

    @cached_property
    def network(self) -> nn.Module | None:
        """A copy that takes raw inputs. It is None for a table."""
        agent = self._agent
        if agent.network is not None:
            return Standalone(agent, agent.network)
        own = {name: part for name, part in vars(agent).items() if isinstance(part, nn.Module)}
        own.pop("target", None)
        if len(own) > 1:
            raise UserError(f"{self._name} has {', '.join(own)}. Name the acting one self.network.")
        return Standalone(agent, *own.values()) if own else None

    def _preferences(self, observation: Any, info: Info) -> Array:
        if self._task.is_continuous:
            raise UserError("Continuous actions cannot be listed. Use policy.network or .act.")
        # A question must leave the episode's stack of frames and its memory alone.
        state, aside = self._loop.state, Observer(self._world, self._agent.setup.frames, history=0)
        self._show(self._features(aside, observation, True), observation, info)
        memory = state.next_observations.copy()
        [preferences] = self._loop.actor.preferences()
        state.next_observations[:] = memory
        aside.release()
        legal = state.observations[0, self._task.legal_columns] if self._task.masked else True
        return np.where(legal, preferences, -np.inf)

    def _show(self, features: Any, observation: Any, info: Info) -> None:
        """Write the loop's row."""
        task, row = self._task, self._loop.state.observations[0]
        row[:] = self._loop.state.next_observations[0] if self._steps else 0  # for the memory
        count = len(task.features) - task.finite_horizon
        row[:count] = features
        if task.finite_horizon and task.time_limit:
            row[count] = max(0.0, 1 - self._steps / task.time_limit)
        if task.masked and isinstance(mdp := self._world.dynamics, Mdp):
            row[task.legal_columns] = self._world.actions.legal(mdp.legal[int(row[0])])
        elif task.masked:
            if info is None:
                raise ValueError("This policy honours legal actions: call act(observation, info).")
            row[task.legal_columns] = self._world.actions.legal(info["action_mask"])
        if not np.isfinite(row).all():
            raise ValueError(f"The observation {observation} is not finite.")

    def _features(self, observer: Observer, observation: Any, first: bool) -> Any:
        is_atari = self._agent.setup.config.env.kind == "atari"
        if is_atari and np.ndim(observation) == 3:  # a whole stack, oldest frame first
            return [observer.features(frame, at == 0) for at, frame in enumerate(observation)][-1]
        return observer.features(observation, first)
