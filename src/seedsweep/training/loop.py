"""The Python side of the loop in `play`: its arrays, and the work that it calls back for."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from seedsweep.agents import Agent
from seedsweep.core import bounds
from seedsweep.core.exploration import RULE, Exploration
from seedsweep.core.records import CLOCK, ENV, EPISODE, Array
from seedsweep.core.streams import Purpose, key
from seedsweep.envs.compiled import CompiledEnv, simulator
from seedsweep.envs.python_envs import PythonEnvs, SteppedInPython
from seedsweep.envs.world import World
from seedsweep.errors import SeedFailed
from seedsweep.jit import bind
from seedsweep.learning.buffers import Ring
from seedsweep.training import play
from seedsweep.training.acting import Actor
from seedsweep.training.play import Callbacks, Settings, State

LOG_ROOM = 4096  # episodes between collections
MOST_ROUNDS, MOST_SECONDS = 20_000, 0.05  # between pauses, so that a request to stop is seen soon


class Loop:
    """Given a `protocol` it evaluates: each copy plays one episode, and nothing is learned."""

    def __init__(
        self,
        agent: Agent,
        world: World,
        copies: int,
        max_episode_steps: int,
        protocol: Exploration | None = None,
    ) -> None:
        setup, task, algo, training = agent.setup, agent.task, agent.config, protocol is None
        purpose, ring = Purpose.TRAIN if training else Purpose.EVAL, agent.buffer.ring
        if not training:
            no_rows = np.zeros((copies, 0, 0), np.float32)
            ring = Ring(no_rows, np.zeros(copies, np.int64), whole_episodes=True)
        observations, next_observations = (torch.zeros(copies, task.width) for _ in range(2))
        self.state = state = State(
            clock=setup.clock if training else np.zeros(1, CLOCK),
            progress=setup.progresses.numpy() if training else np.zeros(2, np.float32),
            envs=np.zeros(copies, ENV),
            states=np.zeros((copies, len(getattr(world.dynamics, "state", [0])))),
            observations=observations.numpy(),
            next_observations=next_observations.numpy(),
            actions=np.zeros((copies, task.action_size), np.float32),
            controls=np.zeros((copies, task.action_size)),
            noise=np.zeros((copies, task.action_size)),
            log=np.zeros(copies + LOG_ROOM if training else copies, EPISODE),
        )
        self.clock, self.envs, self._tracer = state.clock[0], state.envs, setup.tracer
        self._purpose = purpose
        self.settings = Settings(
            exploration=np.array([protocol or agent.exploration], RULE),
            training=training,
            budget=setup.config.budget,
            by_episodes=training and setup.config.episodes is not None,
            max_episode_steps=max_episode_steps,
            horizon=(world.task.time_limit or 0) if task.finite_horizon else 0,
            features=len(task.features),
            memory=task.memory,
            axes=bounds.axes(task.bounds),
            gamma=getattr(algo, "gamma", 1.0),
            clip_rewards=bool(getattr(algo, "clip_rewards", False)),
            truncation_is_terminal=getattr(algo, "truncation_is_terminal", False),
        )
        self.actor = Actor(agent, observations, next_observations, self.envs, training)
        self.python_envs = PythonEnvs(
            world, state, setup.seed, purpose, setup.frames, ring.rows.shape[1]
        )
        self._functions = {
            "learn": self._called_back(agent.learn),
            "act": self._called_back(self.actor.act),
            "reset": self._called_back(self.python_envs.reset),
            "step": self._called_back(self.python_envs.step),
            "fail": self._called_back(self._fail),
        }
        self._callbacks = Callbacks(**{name: id(call) for name, call in self._functions.items()})
        self._dynamics: Any = world.dynamics or SteppedInPython()
        if isinstance(world.dynamics, CompiledEnv):
            self._dynamics = simulator(world.dynamics)
        parts = state, self.settings, ring, setup.running_statistics, self.actor.policy
        self._play = bind(play.play, *parts, self._dynamics, self._callbacks)
        self._agent, self._deadline = agent, 0.0
        self.start(setup.seed)

    def _called_back(self, function: Callable[[], None]) -> Callable[[], None]:
        def call() -> None:
            function()
            if self._tracer.rechecks:
                self._follow_the_agent()
            if time.monotonic() > self._deadline:
                self.clock["rounds_left"] = 0

        return call

    def _follow_the_agent(self) -> None:
        """Users' code may have changed what the compiled loop was given."""
        self.actor.refresh()
        if self.settings.training:
            self.settings.exploration[0] = self._agent.exploration

    def _fail(self) -> None:
        rows = np.stack([self.state.observations, self.state.next_observations])
        after, index, feature = np.argwhere(~np.isfinite(rows))[0]
        raise SeedFailed(
            f"at step {self.envs['length'][index] + after} of an episode, "
            f"and step {self._agent.steps} of training, "
            f"feature {feature} of the observation was {rows[after, index, feature]}"
        )

    def start(self, seed: int) -> None:
        for array in self.state:
            array[...] = 0
        self.clock["key"] = key(seed, self._purpose)
        self.envs["start"], self.envs["active"] = -1, True
        self.begin_episodes(np.arange(len(self.envs)))

    def begin_episodes(self, numbers: Array) -> None:
        """A copy whose number is -1 is left alone."""
        play.begin_episodes(self.state, self.settings, numbers)

    def reset(self) -> None:
        """Now, and not when the copies next play."""
        play.reset(self.state, self._dynamics, self._callbacks)

    @functools.cached_property
    def choose_actions(self) -> Callable[[], None]:
        """For observations that the caller has written, and an environment that it steps."""
        parts = self.state, self.settings, self.actor.policy, self._callbacks
        return bind(play.choose_actions, *parts)

    def play(self, rounds: int = MOST_ROUNDS) -> bool:
        """Play until the next evaluation, or for a short while. Say whether any step was taken."""
        if self._tracer.rechecks:
            self._follow_the_agent()
        steps, self.clock["rounds_left"] = self.clock["steps"], rounds
        self._deadline = time.monotonic() + MOST_SECONDS
        self._play()
        return bool(self.clock["steps"] > steps)
