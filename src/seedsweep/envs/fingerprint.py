"""A hash of a short rollout, which changes when anything changes what an environment does."""

import functools
import hashlib
from typing import Any

import numpy as np

from seedsweep.config.envs import GymConfig
from seedsweep.envs import contract, gym, isolation
from seedsweep.envs.actions import actions_of
from seedsweep.envs.spaces import Layout

STEPS = 100


def fingerprint(config: GymConfig) -> str:
    """Empty if the environment does not repeat itself, as then a rollout proves nothing."""
    first, second = _rollout(config), _rollout(config)
    return first if first == second else ""


def _rollout(config: GymConfig) -> str:
    with isolation.process_kept():
        env, _ = isolation.construct(functools.partial(gym.make, config))
        layout = Layout(env.observation_space, config.pictures)
        play = contract.random_play(env, actions_of(env.action_space), config.legal_actions, STEPS)
        seen = hashlib.sha256()
        for observation, outcome, _ in play:
            seen.update(as_bytes(*layout.split(observation), outcome))
        isolation.close_quietly(env)
    return seen.hexdigest()[:16]


def as_bytes(*parts: Any) -> bytes:
    """Rounded to float32, as processors may differ in the last digits."""
    return b"".join(np.asarray(part, np.float32).tobytes() for part in parts if part is not None)
