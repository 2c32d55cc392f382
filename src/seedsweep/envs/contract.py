"""Holding what an environment returns against the Gymnasium API, and against its own spaces."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from seedsweep.core import bounds
from seedsweep.envs.actions import Actions
from seedsweep.envs.spaces import Layout
from seedsweep.errors import BrokenContract

TRIAL_STEPS = 20
OLD_API = "as in the old Gym API. In Gymnasium's, {}"
RESET = "reset(self, *, seed=None, options=None) returns (observation, info)"
STEP = "step() returns (observation, reward, terminated, truncated, info)"


def reset(env: gymnasium.Env[Any, Any], seed: int) -> tuple[Any, Mapping[str, Any]]:
    try:
        result: Any = env.reset(seed=seed)
    except TypeError:
        parameters = inspect.signature(env.unwrapped.reset).parameters.values()
        if not any(p.name == "seed" or p.kind == p.VAR_KEYWORD for p in parameters):
            raise BrokenContract(f"reset() takes no seed, {OLD_API.format(RESET)}") from None
        raise
    if not (
        isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping | None)
    ):
        raise BrokenContract(f"reset() returns no info, {OLD_API.format(RESET)}")
    return result[0], result[1] or {}


def step(env: gymnasium.Env[Any, Any], action: Any) -> tuple[Any, float, bool, bool, Any]:
    result: Any = env.step(action)
    if not isinstance(result, tuple | list) or len(result) != 5:
        count = len(result) if isinstance(result, tuple | list) else 1
        remedy = OLD_API.format(STEP) if count == 4 else f"and {STEP}"
        raise BrokenContract(f"step() returns {count} values, {remedy}")
    observation, reward, terminated, truncated, info = result
    if type(reward) is not float:
        reward = _number(reward, "reward")
    if type(terminated) is not bool or type(truncated) is not bool:
        terminated, truncated = _flag(terminated, "terminated"), _flag(truncated, "truncated")
    if type(info) is not dict and not isinstance(info := {} if info is None else info, Mapping):
        raise BrokenContract(f"step() gives info as {type(info).__name__}, and not as a dict")
    return observation, reward, terminated, truncated, info


def _number(value: Any, name: str) -> float:
    if isinstance(value, int | float | np.number | np.bool_):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise BrokenContract(f"step() gives {name} as {value!r:.60}, and not as one number")
    return float(array.item())


def _flag(value: Any, name: str) -> bool:
    if (number := _number(value, name)) not in (0, 1):
        raise BrokenContract(f"step() gives {name} as {value}, and not as True or False")
    return bool(number)


def legal(actions: Actions, info: Mapping[str, Any], terminated: bool = False) -> Any:
    if "action_mask" not in info and not terminated:
        raise BrokenContract("env.legal_actions needs info['action_mask'] from reset() and step()")
    return actions.legal(info["action_mask"]) if "action_mask" in info else np.ones(actions.count)


def random_action(
    actions: Actions, info: Mapping[str, Any], masked: bool, generator: np.random.Generator
) -> Any:
    choices = np.flatnonzero(legal(actions, info)) if masked else actions.count
    if not actions.bounds:
        return actions.action([generator.choice(choices)])
    control, axes = np.zeros(actions.count), bounds.axes(actions.bounds).view(np.recarray)
    bounds.rescale(axes, generator.uniform(-1, 1, actions.count), control)
    return actions.action(control.tolist())


def trial(env: gymnasium.Env[Any, Any], layout: Layout, actions: Actions, masked: bool) -> set[str]:
    """Play a few steps, and return the keys seen in `info`.

    A missing or non-finite observation is left to training, where it fails its seed.
    """
    keys: set[str] = set()
    generator, terminated, truncated = np.random.default_rng(0), True, False
    for number in range(TRIAL_STEPS):
        if terminated or truncated:
            observation, info = reset(env, number)
            layout.split(observation)
        action = random_action(actions, info, masked, generator)
        observation, _, terminated, truncated, info = step(env, action)
        if observation is not None or not (terminated or truncated):
            layout.split(observation)
        keys.update(info)
    return keys
