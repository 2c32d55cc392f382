"""Which files hold the code that a config names."""

import gymnasium

from seedsweep.config.algos import NeuralConfig
from seedsweep.config.envs import AtariConfig, EnvConfig, GymConfig
from seedsweep.config.run import Config
from seedsweep.envs import gym
from seedsweep.errors import UserError
from seedsweep.store import provenance
from seedsweep.usercode import import_module


def sources(config: Config) -> list[str]:
    """The files of the user's own environment, network and agent."""
    modules = [name for env in (config.env, config.eval_env) for name in _env_modules(env)]
    if isinstance(algo := config.algo, NeuralConfig):
        modules += [path.split(":")[0] for path in (algo.network, algo.agent) if path]
    return provenance.source_files(modules)


def _env_modules(env: EnvConfig) -> list[str]:
    if isinstance(env, AtariConfig):
        return ["ale_py"]
    if not isinstance(env, GymConfig):
        return []
    module, _, name = env.id.rpartition(":")
    if module:
        import_module(module)
    entry = gymnasium.spec(gym.registered(name)).entry_point
    home = entry.split(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
    if not module and home.split(".")[0] not in ("gymnasium", "seedsweep"):
        raise UserError(
            f"Workers cannot find {name}, which only this process has registered. "
            f"Register it in a module, and use env.id=that_module:{name}."
        )
    return [name for name in (module, home) if name]
