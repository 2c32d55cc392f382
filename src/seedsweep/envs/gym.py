"""Making a Gymnasium environment by id, and reading its table where that is the whole task."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from seedsweep.config.envs import GymConfig
from seedsweep.envs.mdp import Mdp, from_table
from seedsweep.errors import UserError
from seedsweep.usercode import import_module


def make(config: GymConfig, **options: Any) -> gymnasium.Env[Any, Any]:
    """The environment without its time limit, which the training loop applies itself."""
    module, _, name = config.id.rpartition(":")
    if module:
        import_module(module)
    if name.upper().startswith("ALE/"):
        raise UserError(f"Run Atari games as env=atari env.game={name}.")
    name = registered(name)
    kwargs = {**config.kwargs, **options, "max_episode_steps": -1, "disable_env_checker": True}
    try:
        env = gymnasium.make(name, **kwargs)
        actions, _ = env.action_space, env.observation_space
    except Exception as error:
        cause = str(error).split(" was raised from the environment creator")[0]
        raise UserError(f"Cannot make env.id={config.id}: {cause}") from error
    if not isinstance(actions, gymnasium.spaces.Discrete):
        raise UserError(
            f"{config.id} has the action space {actions}. "
            "seedsweep needs Discrete actions, and cannot learn continuous ones."
        )
    return env.env if isinstance(env, gymnasium.wrappers.OrderEnforcing) else env


def registered(name: str) -> str:
    """The id in the registry's own letter case, with the latest version if it has none."""
    if name in gymnasium.registry:
        return name
    spellings = {name.lower(), *(f"{name.lower()}-v{version}" for version in range(100))}
    matches = [spec for spec in gymnasium.registry.values() if spec.id.lower() in spellings]
    return max(matches, key=lambda spec: spec.version or 0).id if matches else name


def first_info(env: gymnasium.Env[Any, Any], config: GymConfig) -> dict[str, Any]:
    try:
        _, info = env.reset(seed=0)
        return dict(info)
    except Exception as error:
        raise UserError(
            f"{config.id}: reset(seed=0) must give (observation, info): {error}"
        ) from error


def registration(env: gymnasium.Env[Any, Any]) -> gymnasium.envs.registration.EnvSpec:
    assert env.unwrapped.spec is not None
    return gymnasium.spec(env.unwrapped.spec.id)


def as_mdp(env: Any, legal_actions: bool) -> Mdp | None:
    """Subclasses, wrappers and Taxi's fickle passenger add rules that `P` does not hold."""
    if type(env) not in (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv):
        return None
    if getattr(env, "fickle_passenger", False):
        return None
    masked = legal_actions and isinstance(env, TaxiEnv)
    legal = np.array([env.action_mask(state) for state in env.P]) if masked else None
    return from_table(env.P, env.initial_state_distrib, legal)
