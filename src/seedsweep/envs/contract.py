"""Checking what an environment returns against the Gymnasium API, and against its own spaces."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from seedsweep.core import bounds
from seedsweep.core.records import Array
from seedsweep.envs.actions import Actions
from seedsweep.envs.isolation import Env
from seedsweep.envs.spaces import Layout
from seedsweep.errors import BrokenContract

TRIAL_STEPS = 20
OLD_API = "as in the old Gym API. In Gymnasium's,"
RESET = "reset(self, *, seed=None, options=None) returns (observation, info)"
STEP = "step() returns (observation, reward, terminated, truncated, info)"

Info = Mapping[str, Any]


def reset(env: Env, seed: int) -> tuple[Any, Info]:
    try:
        result: Any = env.reset(seed=seed)
    except TypeError:
        parameters = inspect.signature(env.unwrapped.reset).parameters.values()
        if not any(p.name == "seed" or p.kind == p.VAR_KEYWORD for p in parameters):
            raise BrokenContract(f"reset() takes no seed, {OLD_API} {RESET}") from None
        raise
    is_pair = isinstance(result, tuple) and len(result) == 2
    if not (is_pair and isinstance(result[1], Mapping | None)):
        raise BrokenContract(f"reset() returns no info, {OLD_API} {RESET}")
    return result[0], result[1] or {}


def step(env: Env, action: Any) -> tuple[Any, float, bool, bool, Info]:
    """Values of the usual types pass with one cheap test each, as this runs on every step."""
    result: Any = env.step(action)
    count = len(result) if isinstance(result, (tuple, list)) else 1
    if count != 5:
        remedy = f"{OLD_API} {STEP}" if count == 4 else f"and {STEP}"
        raise BrokenContract(f"step() returns {count} values, {remedy}")
    observation, reward, terminated, truncated, info = result
    if type(reward) is not float:
        reward = _number(reward, "reward")
    if type(terminated) is not bool:
        terminated = _flag(terminated, "terminated")
    if type(truncated) is not bool:
        truncated = _flag(truncated, "truncated")
    if type(info) is not dict:
        info = _info(info)
    return observation, reward, terminated, truncated, info


def _number(value: Any, name: str) -> float:
    if isinstance(value, (int, float, np.number, np.bool_)):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise BrokenContract(f"step() gives {name} as {value!r:.60}, and not as one number")
    return float(array.item())


def _flag(value: Any, name: str) -> bool:
    if (number := _number(value, name)) not in (0, 1):
        raise BrokenContract(f"step() gives {name} as {value}, and not as True or False")
    return bool(number)


def _info(value: Any) -> Info:
    if not isinstance(value, Mapping | None):
        raise BrokenContract(f"step() gives info as {type(value).__name__}, and not as a dict")
    return {} if value is None else value


def legal(actions: Actions, info: Info, terminated: bool = False) -> Array:
    """An episode's last step may leave the mask out."""
    if "action_mask" in info:
        return actions.legal(info["action_mask"])
    if not terminated:
        raise BrokenContract("env.legal_actions needs info['action_mask'] from reset() and step()")
    return np.ones(actions.count)


def random_play(
    env: Env, actions: Actions, masked: bool, steps: int
) -> Iterator[tuple[Any, tuple[float, ...], Info]]:
    """Yield each observation, the outcome that came with it, and the info.

    An outcome is (reward, terminated, truncated), or empty after a reset.
    """
    generator, needs_reset = np.random.default_rng(0), True
    for number in range(steps):
        if needs_reset:
            observation, info = reset(env, number)
            yield observation, (), info
        action = _random_action(actions, info, masked, generator)
        observation, reward, terminated, truncated, info = step(env, action)
        yield observation, (reward, terminated, truncated), info
        needs_reset = terminated or truncated


def _random_action(
    actions: Actions, info: Info, masked: bool, generator: np.random.Generator
) -> Any:
    choices = np.flatnonzero(legal(actions, info)) if masked else actions.count
    if not actions.bounds:
        return actions.action([int(generator.choice(choices))])
    control, axes = np.zeros(actions.count), bounds.axes(actions.bounds).view(np.recarray)
    bounds.rescale(axes, generator.uniform(-1, 1, actions.count), control)
    return actions.action(control.tolist())


def trial(env: Env, layout: Layout, actions: Actions, masked: bool) -> set[str]:
    """Play a few steps, and return the keys that they put in `info`.

    A missing last observation, or one that is not finite, is left to fail its seed in training.
    """
    keys: set[str] = set()
    for observation, outcome, info in random_play(env, actions, masked, TRIAL_STEPS):
        is_last = any(outcome[1:])
        if observation is not None or not is_last:
            layout.split(observation)
        if outcome:
            keys.update(info)
    return keys
