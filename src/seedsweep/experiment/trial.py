"""Trying a Gymnasium environment for a few steps, before anything trains."""

import contextlib
import functools
import re
import traceback

from seedsweep.config.envs import GymConfig
from seedsweep.envs import contract, gym, isolation
from seedsweep.envs.compiled import CompiledEnv, simulator
from seedsweep.envs.world import World
from seedsweep.errors import BrokenContract, UserError


def check(config: GymConfig, world: World) -> bool:
    """Refuse one that breaks the API. Return whether it gives `info["is_success"]`."""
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
            try:
                stack.callback(isolation.close_quietly, second := isolation.construct(make)[0])
                contract.reset(second, 1)
            except Exception as error:
                raise UserError(
                    f"{config.id} cannot run twice in one process, and evaluation needs a copy of "
                    f"its own. Start each copy's simulator in a child process. It said: {error}"
                ) from error
        # It may say so only on a success, which a few random steps do not reach.
        source = isolation.source_of(isolation.foreign_classes(env))
        return "is_success" in keys or bool(
            re.search(r"[\"']is_success[\"']|\(is_success=", source)
        )
