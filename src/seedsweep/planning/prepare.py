"""One variant's way through the checks, with its open values settled between them."""

from typing import NamedTuple

from seedsweep.checks import algorithm, environment, protocol
from seedsweep.checks.idle_keys import idle_keys
from seedsweep.checks.settings import check_can_continue
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Settings
from seedsweep.envs import world as worlds
from seedsweep.envs.world import World
from seedsweep.planning import settle
from seedsweep.store import modules, sources


class Prepared(NamedTuple):
    variant: Variant
    world: World  # that it trains in
    idle_keys: dict[str, str]  # the keys that do nothing in it, and why


def prepare(variant: Variant, settings: Settings, training: bool) -> Prepared:
    variant = settle.registered_name(variant)
    config = variant.config
    world = worlds.build(config.env, config.algo)
    evaluated = worlds.build(config.eval_env, config.algo) if config.eval.env else world

    algorithm.check_actions(config, world.task)
    reports_success = environment.check(config, world, evaluated)
    config = settle.success_rule(config, reports_success)
    if training:
        config = settle.normalisers(config, world)
    protocol.check(config, world, evaluated)
    config = settle.eval_threshold(config)
    # Format 1 allowed any threshold, and its folders can still be evaluated as they were.
    if training or any(key.startswith("eval.") for key in variant.given):
        protocol.check_threshold(config, evaluated)
    idle = idle_keys(config, world)
    if training and settings.keep_checkpoint:
        check_can_continue(config)

    if config.smoke:
        config = settle.smoke(config, evaluated.task)
    config = settle.device(config, world.task, settings)
    config = settle.eval_episodes(config, evaluated)
    config = settle.reward_clipping(config)
    variant = settle.support(variant.changed(config=config), world)
    algorithm.check(variant.config, world.task)
    environment.check_workers_can_find(config)

    files = sources.files(config)
    variant = variant.changed(sources=files, code=modules.digest(files))
    if training and getattr(config.algo, "agent", None):
        from seedsweep.checks.own_code import unread_keys  # needs torch

        idle |= unread_keys(variant, settle.smoke(variant.config, evaluated.task))
    return Prepared(variant, world, idle)
