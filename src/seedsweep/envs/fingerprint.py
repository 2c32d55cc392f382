"""A hash of a short rollout, which changes when anything changes what an environment does."""

import hashlib
import random
import sys
from typing import Any

import numpy as np

from seedsweep.config.envs import GymConfig
from seedsweep.envs import gym, spaces

STEPS = 100


def fingerprint(config: GymConfig) -> str:
    """Empty if the environment does not repeat itself, as then a rollout proves nothing."""
    first, second = _rollout(config), _rollout(config)
    return first if first == second else ""


def _rollout(config: GymConfig) -> str:
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 - the environment may draw from it
    with gym.make(config) as env:
        if torch := sys.modules.get("torch"):
            torch.manual_seed(0)
        env.action_space.seed(0)
        seen, done = hashlib.sha256(), True
        for step in range(STEPS):
            if done:
                observation, info = env.reset(seed=step)
                seen.update(_as_bytes(spaces.flatten(env.observation_space, observation)))
            mask = np.int8(info["action_mask"]) if config.legal_actions else None
            observation, reward, *ends, info = env.step(env.action_space.sample(mask))
            seen.update(_as_bytes(spaces.flatten(env.observation_space, observation)))
            seen.update(_as_bytes([reward, *ends]))
            done = any(ends)
    return seen.hexdigest()[:16]


def _as_bytes(numbers: Any) -> bytes:
    """Rounded to float32, as processors may differ in the last digits."""
    return np.asarray(numbers, np.float32).tobytes()
