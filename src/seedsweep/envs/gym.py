"""Finding and making a Gymnasium environment by its id."""

import copy
import inspect
import re
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from seedsweep.config.envs import GymConfig
from seedsweep.envs import wrappers
from seedsweep.envs.isolation import Env
from seedsweep.errors import UserError, require_extra
from seedsweep.usercode import import_module

ATARI = re.compile(
    r"(?i)ALE/|\w+(NoFrameskip|Deterministic|-ram)-v\d|(Pong|Breakout|SpaceInvaders)-v[04]"
)
# By the start of an id or an entry point: the module that it needs, and the extra that has it.
PACKAGES = {
    "minatar/": ("minatar", "minatar"),
    "minigrid-": ("minigrid", "minigrid"),
    "babyai-": ("minigrid", "minigrid"),
    "gymnasium.envs.box2d": ("Box2D", "box2d"),
    "gymnasium.envs.mujoco": ("mujoco", "mujoco"),
}


def specification(config: GymConfig) -> EnvSpec:
    """The registry's entry, in any letter case, and the latest version if the id has none."""
    module, _, name = config.id.rpartition(":")
    if module:
        import_module(module)
    if package := package_for(name):
        import_module(package)
        if package == "minatar" and "MinAtar/Breakout-v0" not in gymnasium.registry:
            import_module("minatar.gym").register_envs()
    spellings = {name.lower(), *(f"{name.lower()}-v{version}" for version in range(100))}
    matches = [spec for spec in gymnasium.registry.values() if spec.id.lower() in spellings]
    if ATARI.match(name) and not (
        module and matches and "ale_py" not in str(matches[0].entry_point)
    ):
        game = re.sub(r"(?i)^ALE/|(NoFrameskip|Deterministic|-ram)?-v\d$", "", name)
        raise UserError(f"Run Atari games as env=atari env.game={game}.")
    try:
        latest = max(matches, key=lambda spec: spec.version or 0, default=None)
        spec = gymnasium.registry.get(name) or latest or gymnasium.spec(name)
    except gymnasium.error.Error as error:
        raise UserError(f"Cannot make env.id={config.id}: {error}") from error
    package_for(str(spec.entry_point))
    return spec


def package_for(name: str) -> str | None:
    for start, (module, extra) in PACKAGES.items():
        if name.lower().startswith(start):
            require_extra(extra, "This environment", module)
            return module
    return None


def time_limit(config: GymConfig) -> int | None:
    limit = config.kwargs.get("max_episode_steps", specification(config).max_episode_steps)
    if not isinstance(limit, int | float | None):
        raise UserError(f"env.kwargs.max_episode_steps={limit} should be a number.")
    return config.max_steps or (int(limit) if limit and limit >= 1 else None)


def make(config: GymConfig, keep: str | None = None, **options: Any) -> Env:
    return wrappers.without_normalisers(as_written(config, **options), keep)[0]


def as_written(config: GymConfig, **options: Any) -> Env:
    """The loop applies the time limit. It also goes inside any wrappers, which may need it."""
    spec, kwargs = specification(config), copy.deepcopy(config.kwargs) | options
    limit = time_limit(config) if config.wrappers or spec.additional_wrappers else None
    try:
        if "max_episode_steps" in kwargs:  # gymnasium.make would keep it from the environment
            given = {"max_episode_steps": kwargs.pop("max_episode_steps")}
            spec = replace(spec, kwargs=spec.kwargs | given) if _takes_a_limit(spec) else spec
        spec = replace(spec, order_enforce=False)
        env = gymnasium.make(spec, limit or -1, disable_env_checker=True, **kwargs)
        _ = env.action_space, env.observation_space
    except Exception as error:
        cause = str(error).split(" was raised from the environment creator")[0]
        raise UserError(f"Cannot make env.id={config.id}: {cause}") from error
    return wrappers.wrapped(env, config)


def _takes_a_limit(spec: EnvSpec) -> bool:
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    return "max_episode_steps" in {*spec.kwargs, *inspect.signature(creator).parameters}
