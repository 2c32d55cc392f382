"""The one loop that trains and evaluates every agent in every environment.

In each round, every active copy of the environment gets an action and steps, and the transition
goes to the agent's buffer. The loop is compiled. Where it needs Python it returns a request, and
the next call goes on from there.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from seedsweep.agents import Agent
from seedsweep.core import bounds
from seedsweep.core.exploration import Exploration
from seedsweep.core.normaliser import Normaliser
from seedsweep.core.records import CLOCK, ENV, EPISODE, Array, Record
from seedsweep.core.streams import Purpose, branch, key
from seedsweep.envs.compiled import CompiledEnv, simulator
from seedsweep.envs.python_envs import PythonEnvs, SteppedInPython
from seedsweep.envs.world import World
from seedsweep.errors import SeedFailed
from seedsweep.jit import bind, inline, kernel
from seedsweep.learning.buffers import Ring, Transition, copy_into
from seedsweep.training.acting import Actor

PAUSE, RESET, ACT, STEP, LEARN, FAIL = range(6)  # what the loop asks of Python
BETWEEN_ROUNDS, HAS_OBSERVATIONS, HAS_PREFERENCES, HAS_STEPPED = range(4)  # where it stands
LOG_ROOM = 4096  # episodes between collections
MOST_ROUNDS, MOST_SECONDS = 20_000, 0.05  # between pauses, so that a request to stop is seen soon


class State(NamedTuple):
    clock: Array
    progress: Array  # clock.progress for traces to read: now, and when the rollout began
    envs: Array  # [copies]
    states: Array  # [copies, size], of a compiled environment
    observations: Array  # [copies, width]
    next_observations: Array  # the same, after the step and before any reset
    actions: Array  # [copies, action size], as the agent chose them
    controls: Array  # the same, as the environment takes them
    noise: Array  # the same shape: the last draws behind continuous actions
    log: Array  # episodes that Python has yet to collect


class Settings(NamedTuple):
    exploration: Exploration
    training: bool
    budget: int
    by_episodes: bool
    max_episode_steps: int
    horizon: int  # the length at which the task itself ends; 0 if there is none
    features: int
    memory: int
    axes: Array  # of a continuous action; empty for discrete ones
    gamma: float
    clip_rewards: bool
    truncation_is_terminal: bool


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
            ring = Ring(
                np.zeros((copies, 0, 0), np.float32),
                np.zeros(copies, np.int64),
                whole_episodes=True,
            )
        now, ahead = torch.zeros(copies, task.width), torch.zeros(copies, task.width)
        self.state = state = State(
            clock=setup.clock if training else np.zeros(1, CLOCK),
            progress=setup.progresses.numpy() if training else np.zeros(2, np.float32),
            envs=np.zeros(copies, ENV),
            states=np.zeros((copies, len(getattr(world.dynamics, "state", [0])))),
            observations=now.numpy(),
            next_observations=ahead.numpy(),
            actions=np.zeros((copies, task.action_size), np.float32),
            controls=np.zeros((copies, task.action_size)),
            noise=np.zeros((copies, task.action_size)),
            log=np.zeros(copies + LOG_ROOM if training else copies, EPISODE),
        )
        self.clock, self.envs, self._tracer = state.clock[0], state.envs, setup.tracer
        self._purpose = purpose
        self.settings = Settings(
            exploration=protocol or agent.exploration,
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
        self.actor = Actor(agent, now, ahead, self.envs, training)
        self.python_envs = PythonEnvs(
            world, state, setup.seed, purpose, setup.frames, ring.rows.shape[1]
        )
        self._handlers: dict[int, Callable[[], None]] = {
            RESET: self.python_envs.reset,
            ACT: self.actor.act,
            STEP: self.python_envs.step,
            LEARN: agent.learn,
            FAIL: self._fail,
        }
        dynamics = (
            simulator(world.dynamics) if isinstance(world.dynamics, CompiledEnv) else world.dynamics
        )
        self._dynamics = dynamics or SteppedInPython()
        self._agent, self._ring = agent, ring
        self._bind()
        self.start(setup.seed)

    def _bind(self) -> None:
        parts = self.state, self.settings, self._ring, self._agent.setup.running_statistics
        self._advance = bind(advance, *parts, self.actor.policy, self._dynamics)

    def _follow_the_agent(self) -> None:
        """Users' code may have changed what the compiled loop was given."""
        self.actor.refresh()
        if self.settings.training and self._agent.exploration != self.settings.exploration:
            self.settings = self.settings._replace(exploration=self._agent.exploration)
            self._bind()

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
        self.clock["key"], self.envs["start"], self.envs["active"] = (
            key(seed, self._purpose),
            -1,
            True,
        )
        self.begin_episodes(np.arange(len(self.envs)))

    def begin_episodes(self, numbers: Array) -> None:
        """A copy whose number is -1 is left alone."""
        begin_episodes(self.state, self.settings, numbers)

    def reset(self) -> None:
        """Now, and not when the copies next play."""
        if not reset(self.state, self._dynamics):
            self.python_envs.reset()

    def pick_actions(self) -> None:
        """For observations that the caller has written, and an environment that it steps."""
        self.clock["phase"] = HAS_OBSERVATIONS
        while self._advance() == ACT:
            self.actor.act()

    def play(self, rounds: int = MOST_ROUNDS) -> bool:
        """Play until the next evaluation, or for a short while. Say whether any step was taken."""
        steps, deadline = self.clock["steps"], time.monotonic() + MOST_SECONDS
        self.clock["rounds_left"] = rounds
        while True:
            if self._tracer.wary:
                self._follow_the_agent()
            if (request := self._advance()) == PAUSE:
                return bool(self.clock["steps"] > steps)
            self._handlers[request]()
            if time.monotonic() > deadline:
                self.clock["rounds_left"] = 0


@kernel
def advance(
    state: State, settings: Settings, ring: Ring, normaliser: Normaliser, policy: Any, dynamics: Any
) -> int:
    """Play until Python is needed. The next call goes on from `clock.phase`."""
    clock, envs = state.clock[0], state.envs
    while True:
        if clock.phase == BETWEEN_ROUNDS:
            active = _count_active(envs)
            due = ring.due_at(clock, active)
            if due <= clock.steps:
                clock.agent_steps, clock.updates = due, clock.updates + ring.updates
                for index in range(len(envs)):
                    envs[index].active = True
                return LEARN
            if not _may_step(state, settings, active):
                return PAUSE
            clock.phase, clock.agent_steps = HAS_OBSERVATIONS, clock.steps
            clock.rounds_left -= 1
            if ring.stored[0] == 0:
                state.progress[1] = clock.progress
            if not _reset(state, dynamics):
                return RESET
        if clock.phase == HAS_OBSERVATIONS:
            clock.phase = HAS_PREFERENCES
            if not _is_finite(state.observations):
                return FAIL
            if settings.training:
                _normalise(state, ring, normaliser)
            # This runs the agent's `act`, which for DQN gives Q.
            if not policy.fill_preferences(envs, state.observations):
                return ACT
        if clock.phase == HAS_PREFERENCES:
            clock.phase = HAS_STEPPED
            if not _step(state, settings, policy, dynamics):
                return STEP
        clock.phase = BETWEEN_ROUNDS
        if not _is_finite(state.next_observations):
            return FAIL
        clock.steps += _count_active(envs)
        for index in range(len(envs)):
            if envs[index].active:
                _record(state, settings, ring, normaliser, policy, index)
        clock.progress = (clock.episodes if settings.by_episodes else clock.steps) / settings.budget
        state.progress[0] = clock.progress
        if not ring.is_rollout:
            state.progress[1] = clock.progress


@inline
def _count_active(envs: Array) -> int:
    count = 0
    for index in range(len(envs)):
        count += envs[index].active
    return count


@inline
def _is_finite(rows: Array) -> bool:
    faults = 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            faults += not np.isfinite(rows[row, column])
    return faults == 0


@inline
def _normalise(state: State, ring: Ring, normaliser: Normaliser) -> None:
    """A rollout keeps one scaling, so that learning sees the inputs that acting saw."""
    for index in range(len(state.envs)):
        if state.envs[index].active:
            normaliser.see_observation(state.observations[index])
    if not ring.is_rollout or (state.clock[0].updates and ring.stored[0] == 0):
        normaliser.rescale_observations()


@inline
def _may_step(state: State, settings: Settings, active: int) -> bool:
    clock = state.clock[0]
    within = (
        clock.episodes < clock.stop if settings.by_episodes else clock.steps + active <= clock.stop
    )
    has_room = clock.logged + active <= len(state.log)
    return bool(active > 0 and within and has_room and clock.rounds_left > 0)


@inline
def _reset(state: State, dynamics: Any) -> bool:
    """Return False if some copies are left for Python to reset."""
    done = True
    for index in range(len(state.envs)):
        env = state.envs[index]
        if env.active and env.needs_reset:
            dynamics.reset(env, state.states[index], state.observations[index])
            env.needs_reset = dynamics.is_in_python()
            done = not env.needs_reset
    return done


@kernel
def reset(state: State, dynamics: Any) -> bool:
    return _reset(state, dynamics)


@inline
def _step(state: State, settings: Settings, policy: Any, dynamics: Any) -> bool:
    """Pick the actions and take them. Return False if Python must take them."""
    for index in range(len(state.envs)):
        env, control = state.envs[index], state.controls[index]
        if env.active:
            _choose(state, settings, policy.preferences[index], index)
            # It writes the next observation, and the env's reward and terminated flag.
            dynamics.step(env, state.states[index], control, state.next_observations[index])
    return not dynamics.is_in_python()


@inline
def _choose(state: State, settings: Settings, preferences: Array, index: int) -> None:
    clock, env = state.clock[0], state.envs[index]
    action, control = state.actions[index], state.controls[index]
    if len(settings.axes):
        settings.exploration.draw(preferences, state.noise[index], action, clock, env)
        bounds.rescale(settings.axes, action, control)
    else:
        legal = state.observations[index, settings.features + settings.memory :]
        action[0] = control[0] = settings.exploration.pick(preferences, legal, clock, env)


@inline
def _record(
    state: State, settings: Settings, ring: Ring, normaliser: Normaliser, policy: Any, index: int
) -> None:
    clock, env = state.clock[0], state.envs[index]
    observation, next_observation = state.observations[index], state.next_observations[index]
    reward = min(max(env.reward, -1.0), 1.0) if settings.clip_rewards else env.reward
    env.length += 1
    env.episode_return += env.reward
    env.discounted_return += env.discount * reward
    env.discount *= 0.0 if env.life_lost else settings.gamma
    if settings.horizon:
        next_observation[settings.features - 1] = 1 - env.length / settings.horizon
    task_over = env.terminated or env.length == settings.horizon
    truncated = (env.truncated or env.length >= settings.max_episode_steps) and not task_over
    done = task_over or truncated
    if settings.training:
        terminal = task_over or env.life_lost or (truncated and settings.truncation_is_terminal)
        action, cuts_return = state.actions[index], terminal or done
        step = Transition(observation, action, reward, next_observation, terminal, cuts_return)
        ring.add(index, step)
        normaliser.see_reward(index, reward, done)
        policy.learn(clock, env, step)  # only a table learns from each step
    env.active = ring.wants_more(index, done)
    if not done:
        copy_into(observation, 0, next_observation)
        return
    if not (settings.by_episodes and clock.episodes == settings.budget):
        _log(state.log[clock.logged], clock, env, index, truncated)
    _begin_episode(state, settings, index, env.episode + len(state.envs))


@inline
def _log(entry: Record, clock: Record, env: Record, index: int, truncated: bool) -> None:
    entry.env_steps, entry.episode, entry.env_index = clock.steps, clock.episodes, index
    entry.episode_return, entry.discounted_return = env.episode_return, env.discounted_return
    entry.length, entry.terminated, entry.truncated = env.length, env.terminated, truncated
    clock.episodes += 1
    clock.logged += 1
    clock.recent_returns += env.episode_return
    clock.recent_episodes += 1


@inline
def _begin_episode(state: State, settings: Settings, index: int, episode: int) -> None:
    """Its stream depends on its number alone. The reset waits until the copy next plays."""
    env, observation = state.envs[index], state.observations[index]
    env.episode, env.random, env.needs_reset = episode, branch(state.clock[0].key, episode), True
    env.length, env.episode_return, env.discounted_return, env.discount = 0, 0.0, 0.0, 1.0
    for at in range(settings.memory):
        observation[settings.features + at] = 0
    if settings.horizon:
        observation[settings.features - 1] = 1


@kernel
def begin_episodes(state: State, settings: Settings, numbers: Array) -> None:
    for index in range(len(numbers)):
        if numbers[index] >= 0:
            _begin_episode(state, settings, index, numbers[index])
