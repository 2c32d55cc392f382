"""The code that a config names: its files, the folder's copy of them, and whether they changed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from seedsweep.config.envs import AtariConfig, EnvConfig, GymConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config
from seedsweep.envs import gym
from seedsweep.errors import CannotImport
from seedsweep.store import atomic, modules, provenance
from seedsweep.store.folder import Manifest
from seedsweep.usercode import is_installed


def files(config: Config) -> list[str]:
    """Those of the user's own environment, network and agent."""
    return modules.source_files(_named_modules(config))


def _named_modules(config: Config) -> list[str]:
    return _env_modules(config.env) + _env_modules(config.eval_env) + config.own_modules


def _env_modules(env: EnvConfig) -> list[str]:
    if isinstance(env, AtariConfig):
        return ["ale_py"]
    if not isinstance(env, GymConfig):
        return []
    registering = env.id.rpartition(":")[0]
    wrappers = [path.partition(":")[0] for path, _ in env.wrapper_arguments]
    return [name for name in (registering, defining_module(env), *wrappers) if name]


def defining_module(env: GymConfig) -> str:
    entry = gym.specification(env).entry_point
    return entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")


def packages(variant: Variant) -> set[str]:
    """The top-level modules that its code rests on, besides those that every run has."""
    names = _named_modules(variant.config)
    names += [package for name in names if (package := gym.package_for(name))]
    for file in variant.sources:
        if not is_installed(file):
            names += modules.imports(Path(file))
    return {name.partition(".")[0] for name in names} - {"seedsweep", *provenance.NUMERICAL}


def copy_into(root: Path, variants: list[Variant]) -> str | None:
    """Return where the copy is, within the folder. It is for a reader, and never run unasked."""
    own = sorted({name for v in variants for name in v.sources if not is_installed(name)})
    if not own:
        return None
    place = f"code/{modules.digest(own)}"
    for path in map(Path, own):
        copy = root / place / modules.module_path(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        atomic.write(copy, path.read_bytes())
    return place


@contextlib.contextmanager
def pointing_to_copy(root: Path, manifest: Manifest) -> Iterator[None]:
    """If a saved run's modules cannot be imported, say where its copy of them is."""
    try:
        yield
    except CannotImport as error:
        if not manifest.get("own_code"):
            raise
        hint = f"If you trust the folder's copy, set PYTHONPATH={root / manifest['own_code']}"
        raise CannotImport(f"{error}\n{hint}") from error


def is_edited(config: Config, code: str, format: int) -> bool:
    """Against the `code` that a folder records. Format 1 hashed whole packages' Python files."""
    if format > 1:
        return not code.startswith(modules.digest(files(config)))
    found = modules.source_files(_named_modules(config), whole_packages=True)
    return not code.startswith(provenance.digest(name for name in found if name.endswith(".py")))
