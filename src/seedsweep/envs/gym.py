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
    spec = gymnasium.registry.get(name) or _latest(name)
    is_users_own = module and spec and "ale_py" not in str(spec.entry_point)
    if ATARI.match(name) and not is_users_own:
        game = re.sub(r"(?i)^ALE/|(NoFrameskip|Deterministic|-ram)?-v\d$", "", name)
        raise UserError(f"Run Atari games as env=atari env.game={game}.")
    try:
        spec = spec or gymnasium.spec(name)  # for its error, which suggests a spelling
    except gymnasium.error.Error as error:
        raise UserError(f"Cannot make env.id={config.id}: {error}") from error
    package_for(str(spec.entry_point))  # to refuse it if its extra is missing
    return spec


def _latest(name: str) -> EnvSpec | None:
    spelling = re.compile(rf"{re.escape(name)}(-v\d+)?", re.IGNORECASE)
    matches = [spec for spec in gymnasium.registry.values() if spelling.fullmatch(spec.id)]
    return max(matches, key=lambda spec: spec.version or 0, default=None)


def package_for(name: str) -> str | None:
    """The module that an id or an entry point needs. Refuse it if that is not installed."""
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
    """Without normalising wrappers, apart from the one for the key of `algo` named in `keep`."""
    return wrappers.without_normalisers(as_written(config, **options), keep)[0]


def as_written(config: GymConfig, **options: Any) -> Env:
    """The loop applies the time limit, so Gymnasium's is added only for wrappers to see."""
    spec, kwargs = specification(config), copy.deepcopy(config.kwargs) | options
    limit = time_limit(config) if config.wrappers or spec.additional_wrappers else None
    try:
        if "max_episode_steps" in kwargs:  # gymnasium.make would keep it from the environment
            given = {"max_episode_steps": kwargs.pop("max_episode_steps")}
            if _takes_a_limit(spec):
                spec = replace(spec, kwargs=spec.kwargs | given)
        spec = replace(spec, order_enforce=False)
        env = gymnasium.make(spec, limit or -1, disable_env_checker=True, **kwargs)
        _ = env.action_space, env.observation_space  # to fail here if it has none
    except Exception as error:
        cause = str(error).split(" was raised from the environment creator")[0]
        raise UserError(f"Cannot make env.id={config.id}: {cause}") from error
    return wrappers.wrapped(env, config)


def _takes_a_limit(spec: EnvSpec) -> bool:
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    return "max_episode_steps" in {*spec.kwargs, *inspect.signature(creator).parameters}
