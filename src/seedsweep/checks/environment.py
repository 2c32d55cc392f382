"""Trying a Gymnasium environment for a few steps, before anything trains."""

import contextlib
import functools
import re
import traceback
from collections.abc import Callable
from typing import Any

from seedsweep.config.envs import GymConfig
from seedsweep.config.run import Config
from seedsweep.envs import contract, gym, isolation
from seedsweep.envs.compiled import CompiledEnv, simulator
from seedsweep.envs.world import World
from seedsweep.errors import BrokenContract, UserError
from seedsweep.store import sources

REGISTERED_IN_WORKERS = ("gymnasium", "seedsweep", "minatar", "minigrid")
MENTIONS_SUCCESS = re.compile(r"[\"']is_success[\"']|\(is_success=")


def check(config: Config, world: World, evaluated: World) -> bool:
    """Refuse one that breaks the API. Return whether it gives `info["is_success"]`."""
    env, eval_env = config.env, config.eval_env
    if not isinstance(env, GymConfig):
        if env.success.is_success:
            raise UserError(
                "env.success.is_success needs a Gymnasium environment, which gives info."
            )
        return False
    reports_success = _try(env, world)
    if config.eval.env and isinstance(eval_env, GymConfig):
        _try(eval_env, evaluated)
    if env.success.is_success and not reports_success and not world.make:
        raise UserError(
            f"env.success.is_success needs info['is_success'], and {env.id} gives none."
        )
    return reports_success


def _try(config: GymConfig, world: World) -> bool:
    make = functools.partial(gym.make, config)
    with isolation.process_kept(), contextlib.ExitStack() as stack:
        env, _ = isolation.construct(make)
        stack.callback(isolation.close_quietly, env)
        try:
            keys = contract.trial(env, world.layout, world.actions, config.legal_actions)
        except BrokenContract as error:
            raise UserError(f"In {config.id}, {error}.") from None
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            raise UserError(
                f"{config.id} raised {type(error).__name__} within its first steps: {error} "
                f"({where.filename}:{where.lineno})"
            ) from error
        if isinstance(env, CompiledEnv) and world.dynamics:
            simulator(env)
        if not world.is_episodic:
            _try_second_copy(config, make, stack)
        # It may give the key only on a success, which a few random steps do not reach.
        source = isolation.source_of(isolation.foreign_classes(env))
        return "is_success" in keys or bool(MENTIONS_SUCCESS.search(source))


def _try_second_copy(
    config: GymConfig, make: Callable[[], Any], stack: contextlib.ExitStack
) -> None:
    try:
        second, _ = isolation.construct(make)
        stack.callback(isolation.close_quietly, second)
        contract.reset(second, 1)
    except Exception as error:
        raise UserError(
            f"{config.id} cannot run twice in one process, and evaluation needs a copy of "
            f"its own. Start each copy's simulator in a child process. It said: {error}"
        ) from error


def check_workers_can_find(config: Config) -> None:
    for env in (config.env, config.eval_env):
        if isinstance(env, GymConfig) and ":" not in env.id:
            package = sources.defining_module(env).partition(".")[0]
            if package not in REGISTERED_IN_WORKERS:
                raise UserError(
                    f"Workers cannot find {env.id}, which only this process has registered. "
                    f"Register it in a module, and use env.id=that_module:{env.id}."
                )
