"""What a result depends on besides its config: the user's code, and what its environment does."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seedsweep.config.envs import AtariConfig, EnvConfig, GymConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config
from seedsweep.envs import gym
from seedsweep.envs.fingerprint import fingerprint
from seedsweep.envs.world import World
from seedsweep.errors import UserError
from seedsweep.store import modules, provenance
from seedsweep.sweep.processes import new_worker


def sources(config: Config) -> list[str]:
    """The files of the user's own environment, network and agent."""
    return modules.source_files(_named_modules(config))


def _named_modules(config: Config) -> list[str]:
    envs = config.env, config.eval_env
    return [name for env in envs for name in _env_modules(env)] + config.own_modules


def packages(variant: Variant) -> set[str]:
    """The top-level modules, besides those that every run has, that its code rests on."""
    names = _named_modules(variant.config)
    names += filter(None, map(gym.package_for, names))
    for file in variant.sources:
        names += () if modules.is_installed(file) else modules.imports(Path(file))
    return {name.partition(".")[0] for name in names} - {"seedsweep", *provenance.NUMERICAL}


@contextlib.contextmanager
def pointing_to_copy(root: Path, manifest: dict[str, Any]) -> Iterator[None]:
    """If a saved run's modules are missing, say where its copy is. That is never run unasked."""
    try:
        yield
    except UserError as error:
        if not (manifest.get("own_code") and "Cannot import" in str(error)):
            raise
        hint = f"If you trust the folder's copy, set PYTHONPATH={root / manifest['own_code']}"
        raise UserError(f"{error}\n{hint}") from error


def is_edited(config: Config, code: str, format: int) -> bool:
    """Against the `code` that a folder records. Format 1 hashed whole packages' Python files."""
    if format > 1:
        return not code.startswith(modules.digest(sources(config)))
    files = modules.source_files(_named_modules(config), whole_packages=True)
    return not code.startswith(provenance.digest(name for name in files if name.endswith(".py")))


def _env_modules(env: EnvConfig) -> list[str]:
    if isinstance(env, AtariConfig):
        return ["ale_py"]
    if not isinstance(env, GymConfig):
        return []
    module, _, name = env.id.rpartition(":")
    entry = gym.specification(env).entry_point
    home = entry.split(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
    if not module and home.split(".")[0] not in ("gymnasium", "seedsweep", "minatar", "minigrid"):
        raise UserError(
            f"Workers cannot find {name}, which only this process has registered. "
            f"Register it in a module, and use env.id=that_module:{name}."
        )
    wrappers = [path.partition(":")[0] for path, _ in env.wrapper_arguments]
    return [name for name in (module, home, *wrappers) if name]


def with_behaviour(variants: list[Variant], worlds: list[World], context: Any) -> list[Variant]:
    """Each variant with the fingerprints of the environments that are not ours."""
    envs = [
        {env.model_dump_json(exclude={"name"}): env for env in (v.config.env, v.config.eval_env)}
        if isinstance(v.config.env, GymConfig) and (world.make or ":" in v.config.env.id)
        else {}
        for v, world in zip(variants, worlds, strict=True)
    ]
    found = _fingerprints({text: env for own in envs for text, env in own.items()}, context)
    return [
        variant.changed(behaviour=" ".join(found[text] for text in own).strip()) if own else variant
        for variant, own in zip(variants, envs, strict=True)
    ]


def _fingerprints(envs: dict[str, EnvConfig], context: Any) -> dict[str, str]:
    """In another process, which imports afresh and may crash. Training reports such faults."""
    found, worker = {}, None
    try:
        for text, env in envs.items():
            worker = worker or new_worker(context)
            future = worker.submit(fingerprint, env)
            found[text] = "" if future.exception() else future.result()
            if future.exception():
                worker = worker.shutdown(kill_workers=True)
    finally:
        if worker:
            worker.shutdown(kill_workers=True)
    return found
