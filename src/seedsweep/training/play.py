"""The one loop that trains and evaluates every agent in every environment. It is compiled.

In each round, every active copy of the environment gets an action and steps, and the transition
goes to the agent's buffer. Whenever the buffer says that an update is due, the agent learns.
"""

from typing import Any, NamedTuple

import numpy as np

from seedsweep.core import bounds
from seedsweep.core.exploration import continuous_action, discrete_action
from seedsweep.core.normaliser import Normaliser
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import branch
from seedsweep.jit import call_python, inline, kernel
from seedsweep.learning.buffers import Ring, Transition, copy_into

NOW, BEFORE_ROLLOUT = range(2)  # in `State.progress`


class State(NamedTuple):
    clock: Array
    progress: Array  # clock.progress, where traces can read it
    envs: Array  # [copies]
    states: Array  # [copies, size], of a compiled environment
    observations: Array  # [copies, width]
    next_observations: Array  # the same, after the step and before any reset
    actions: Array  # [copies, action size], as the agent chose them
    controls: Array  # the same, as the environment takes them
    noise: Array  # the same shape: the last draws behind continuous actions
    log: Array  # episodes that Python has yet to collect


class Settings(NamedTuple):
    exploration: Array  # one record, with the fields of an `Exploration`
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


class Callbacks(NamedTuple):
    """The work that stays in Python, for `call_python`."""

    learn: int  # the agent's `learn`
    act: int  # the agent's `act`, until it has been traced
    reset: int  # a Gymnasium environment's copies
    step: int
    fail: int  # raises an error that says which observation is not finite


@kernel
def play(
    state: State, settings: Settings, ring: Ring, normaliser: Normaliser,
    policy: Any, dynamics: Any, python: Callbacks,
) -> None:  # fmt: skip
    """Until the next evaluation, or until Python asks for a pause.

    `ring` is the memory of the agent's buffer. `policy` is a `TracedPolicy` or a `QTable`, and
    `dynamics` a compiled environment or `SteppedInPython`.
    """
    while _may_step(state, settings):
        _begin_round(state, ring)
        _reset(state, dynamics, python)
        _check_finite(state.observations, python)
        if settings.training:
            _normalise(state, ring, normaliser)
        _choose_actions(state, settings, policy, python)
        _step(state, dynamics, python)
        _check_finite(state.next_observations, python)
        state.clock[0].steps += _count_active(state.envs)
        for index in range(len(state.envs)):
            if state.envs[index].active:
                _store_transition(state, settings, ring, normaliser, policy, index)
        _note_progress(state, settings, ring)
        _learn_while_due(state, ring, python)


@inline
def _learn_while_due(state: State, ring: Ring, python: Callbacks) -> None:
    clock, envs = state.clock[0], state.envs
    while True:
        due = ring.due_at(clock, _count_active(envs))
        if due > clock.steps:
            return
        clock.agent_steps, clock.updates = due, clock.updates + ring.updates_per_learn
        call_python(python.learn)
        for index in range(len(envs)):
            envs[index].active = True
            if ring.is_rollout and ring.stored[index] == ring.rows.shape[1]:
                ring.stored[index] = 0  # the agent left a full rollout, and it has no more room


@inline
def _may_step(state: State, settings: Settings) -> bool:
    clock, active = state.clock[0], _count_active(state.envs)
    reaches = clock.episodes + 1 if settings.by_episodes else clock.steps + active
    has_room = clock.logged + active <= len(state.log)
    return bool(active > 0 and reaches <= clock.stop and has_room and clock.rounds_left > 0)


@inline
def _count_active(envs: Array) -> int:
    count = 0
    for index in range(len(envs)):
        count += envs[index].active
    return count


@inline
def _begin_round(state: State, ring: Ring) -> None:
    clock = state.clock[0]
    clock.agent_steps, clock.rounds_left = clock.steps, clock.rounds_left - 1
    if ring.stored[0] == 0:
        state.progress[BEFORE_ROLLOUT] = clock.progress


@inline
def _note_progress(state: State, settings: Settings, ring: Ring) -> None:
    clock = state.clock[0]
    clock.progress = (clock.episodes if settings.by_episodes else clock.steps) / settings.budget
    state.progress[NOW] = clock.progress
    if not ring.is_rollout:
        state.progress[BEFORE_ROLLOUT] = clock.progress


@inline
def _reset(state: State, dynamics: Any, python: Callbacks) -> None:
    for index in range(len(state.envs)):
        env = state.envs[index]
        if env.active and env.needs_reset:
            if dynamics.is_in_python():
                call_python(python.reset)  # for all the copies that need it
                return
            dynamics.reset(env, state.states[index], state.observations[index])
            env.needs_reset = False


@inline
def _check_finite(rows: Array, python: Callbacks) -> None:
    faults = 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            faults += not np.isfinite(rows[row, column])
    if faults:
        call_python(python.fail)


@inline
def _normalise(state: State, ring: Ring, normaliser: Normaliser) -> None:
    """A rollout keeps one scaling, so that learning sees the inputs that acting saw."""
    for index in range(len(state.envs)):
        if state.envs[index].active:
            normaliser.see_observation(state.observations[index])
    if not ring.is_rollout or (state.clock[0].updates and ring.stored[0] == 0):
        normaliser.rescale_observations()


@inline
def _choose_actions(state: State, settings: Settings, policy: Any, python: Callbacks) -> None:
    """The agent's `act` gives preferences, which for DQN are Q. Exploration chooses from them."""
    if not policy.fill_preferences(state.envs, state.observations):
        call_python(python.act)
    clock, exploration = state.clock[0], settings.exploration[0]
    for index in range(len(state.envs)):
        env, preferences = state.envs[index], policy.preferences[index]
        action, control = state.actions[index], state.controls[index]
        if env.active and len(settings.axes):
            continuous_action(exploration, preferences, state.noise[index], action, clock, env)
            bounds.rescale(settings.axes, action, control)
        elif env.active:
            legal = state.observations[index, settings.features + settings.memory :]
            action[0] = control[0] = discrete_action(exploration, preferences, legal, clock, env)


@inline
def _step(state: State, dynamics: Any, python: Callbacks) -> None:
    """The environment writes the next observations, and each copy's reward and flags."""
    if dynamics.is_in_python():
        call_python(python.step)
        return
    for index in range(len(state.envs)):
        env, control = state.envs[index], state.controls[index]
        if env.active:
            dynamics.step(env, state.states[index], control, state.next_observations[index])


@inline
def _store_transition(
    state: State, settings: Settings, ring: Ring, normaliser: Normaliser, policy: Any, index: int
) -> None:
    """Store one copy's transition, and end its episode if that is over."""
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
        policy.learn_from_step(clock, env, step)  # only tabular Q does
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


# Single steps of the loop, for Python to call.


@kernel
def begin_episodes(state: State, settings: Settings, numbers: Array) -> None:
    for index in range(len(numbers)):
        if numbers[index] >= 0:
            _begin_episode(state, settings, index, numbers[index])


@kernel
def reset(state: State, dynamics: Any, python: Callbacks) -> None:
    _reset(state, dynamics, python)


@kernel
def choose_actions(state: State, settings: Settings, policy: Any, python: Callbacks) -> None:
    _choose_actions(state, settings, policy, python)
