"""Identifying each Python environment by what it does, which catches settings from outside."""

from collections.abc import Sequence
from multiprocessing.context import BaseContext

from seedsweep.config.envs import EnvConfig, GymConfig
from seedsweep.config.experiment import Variant
from seedsweep.envs.fingerprint import fingerprint
from seedsweep.envs.world import World
from seedsweep.sweep.processes import new_worker

Envs = dict[str, EnvConfig]  # by their settings as text, so that each is played once


def added_to(
    variants: Sequence[Variant], worlds: Sequence[World], fork_server: BaseContext | None
) -> list[Variant]:
    envs = list(map(_foreign_envs, variants, worlds, strict=True))
    found = _fingerprints({text: env for own in envs for text, env in own.items()}, fork_server)
    return [
        variant.changed(behaviour=" ".join(found[text] for text in own).strip()) if own else variant
        for variant, own in zip(variants, envs, strict=True)
    ]


def _foreign_envs(variant: Variant, world: World) -> Envs:
    config = variant.config
    if not (isinstance(config.env, GymConfig) and (world.make or ":" in config.env.id)):
        return {}
    return {env.model_dump_json(exclude={"name"}): env for env in (config.env, config.eval_env)}


def _fingerprints(envs: Envs, fork_server: BaseContext | None) -> dict[str, str]:
    """In another process, which imports afresh and may crash. Training reports such faults."""
    found, worker = dict.fromkeys(envs, ""), None
    try:
        for text, env in envs.items():
            worker = worker or new_worker(fork_server)
            future = worker.submit(fingerprint, env)
            if future.exception():
                worker.shutdown(kill_workers=True)
                worker = None
            else:
                found[text] = future.result()
    finally:
        if worker:
            worker.shutdown(kill_workers=True)
    return found
