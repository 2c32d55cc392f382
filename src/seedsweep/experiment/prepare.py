"""The checks that need a real environment, and the values that only it can settle."""

import importlib.metadata
from typing import Any

import gymnasium

from seedsweep.config.algos import (
    A2cConfig,
    DqnConfig,
    LearnerConfig,
    NeuralConfig,
    ReinforceConfig,
    TabularConfig,
)
from seedsweep.config.envs import AtariConfig, GymConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config, Settings, merged
from seedsweep.core.binning import Binning
from seedsweep.core.task import Task, copies
from seedsweep.envs import gym
from seedsweep.envs import world as worlds
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.errors import UserError
from seedsweep.store import provenance

SMOKE_STEPS = 256


def prepare(variant: Variant, settings: Settings) -> tuple[Variant, World]:
    """The variant with nothing left on `auto`, and its training environment."""
    config, name = variant.config, variant.env
    if isinstance(config.env, AtariConfig):
        game = worlds.atari_module().game_id(config.env.game)
        name = game if name == config.env.game else name
        config = _changed(config, {"env": {"game": game}})
    world = worlds.build(config.env, config.algo)
    if isinstance(config.env, GymConfig):
        module, colon, typed = config.env.id.rpartition(":")
        name = gym.registered(typed) if name == typed else name
        config = _changed(config, {"env": {"id": module + colon + gym.registered(typed)}})
    config = _changed(config, _smoke(config) if config.smoke else {})
    config = _changed(config, _settled(config, world, settings))
    _check_algorithm(config, world.task)
    _check_evaluation(config, world)
    sources = _sources(config, world.task)
    code = provenance.digest(sources) if sources else ""
    return variant.changed(env=name, config=config, sources=sources, code=code), world


def _changed(config: Config, changes: dict[str, Any]) -> Config:
    return Config.model_validate(merged(config.model_dump(), changes))


def _smoke(config: Config) -> dict[str, Any]:
    algo: dict[str, Any] = {}
    first_update = copies(config)
    match config.algo:
        case DqnConfig(train_every=every, n_step=n_step):
            algo = {"learning_starts": SMOKE_STEPS // 2}
            first_update = every + n_step * copies(config)
        case A2cConfig(rollout_steps=rollout):
            first_update *= rollout
        case ReinforceConfig():
            algo = {"max_rollout": 32}
            first_update *= 32
    protocol = {"every": None, "episodes": 1, "final_episodes": 1, "max_steps": 50}
    steps = max(SMOKE_STEPS, 2 * first_update)
    return {
        "steps": steps,
        "episodes": None,
        "algo": algo,
        "eval": protocol | {"every": steps // 2},
    }


def _settled(config: Config, world: World, settings: Settings) -> dict[str, Any]:
    periodic, final = (2, 20) if world.make else (10, 100)
    protocol = config.eval
    changes: dict[str, Any] = {
        "device": _device(config, world.task, settings),
        "eval": {
            "episodes": protocol.episodes or periodic,
            "final_episodes": protocol.final_episodes or protocol.episodes or final,
        },
    }
    if config.env.success.min_return == "auto":
        changes["env"] = {"success": {"min_return": world.threshold}}
    if isinstance(config.algo, LearnerConfig) and config.algo.clip_rewards is None:
        changes["algo"] = {"clip_rewards": isinstance(config.env, AtariConfig)}
    return changes


def _device(config: Config, task: Task, settings: Settings) -> str:
    wanted = config.device == "cuda" or (config.device == "auto" and task.picture is not None)
    if not (wanted and isinstance(config.algo, NeuralConfig)):
        return "cpu"
    if settings.executor == "slurm":
        available = settings.slurm.gpus > 0
    else:
        available = importlib.import_module("torch").cuda.is_available()
    if config.device == "cuda" and not available:
        raise UserError("device=cuda, but there is no GPU. Use device=cpu, or set slurm.gpus.")
    return "cuda" if available else "cpu"


def _check_algorithm(config: Config, task: Task) -> None:
    algo = config.algo
    if config.steps and config.steps < copies(config):
        raise UserError(
            f"steps={config.steps} is less than one step of each of algo.num_envs copies."
        )
    if isinstance(algo, TabularConfig):
        Binning(algo, task)
    reduced = isinstance(algo, NeuralConfig) and algo.precision != "float32" and not algo.network
    if reduced and not task.picture:
        raise UserError("algo.precision is for pictures and your own networks. MLPs use float32.")
    if config.eval.policy == "sampled" and isinstance(algo, TabularConfig | DqnConfig):
        raise UserError(
            f"eval=sampled needs a policy to sample, and {algo.name} learns values. "
            "Use eval=greedy or eval=epsilon."
        )


def _check_evaluation(config: Config, trained: World) -> None:
    world = worlds.build(config.eval_env, config.algo) if config.eval.env else trained
    if config.eval.starts == "all" and not isinstance(world.dynamics, Mdp):
        raise UserError(
            "eval=all_starts needs a finite environment, such as line_world, frozen_lake or taxi. "
            "Use eval=greedy."
        )
    if _interface(world.task) != _interface(trained.task):
        raise UserError(
            f"eval.env changes the observations or actions ({', '.join(config.eval.env)}), "
            "so a policy trained without that change cannot act there."
        )
    if "protocol" in config.eval.env or "name" in config.eval.env:
        raise UserError("eval.env changes single keys, such as eval.env.sticky_probability.")


def _interface(task: Task) -> tuple[Any, ...]:
    categories = [feature.categories for feature in task.features]
    return task.actions, task.masked, task.picture, task.finite_horizon, categories


def _sources(config: Config, task: Task) -> list[str]:
    """The files of the user's own environment, network and agent."""
    modules = [name for env in (config.env, config.eval_env) for name in _env_modules(env)]
    if isinstance(algo := config.algo, NeuralConfig) and (algo.network or algo.agent):
        importlib.import_module("seedsweep.experiment.own_code").check(algo, task)
        modules += [path.split(":")[0] for path in (algo.network, algo.agent) if path]
    return provenance.source_files(modules)


def _env_modules(env: Any) -> list[str]:
    if isinstance(env, AtariConfig):
        return ["ale_py"]
    if not isinstance(env, GymConfig):
        return []
    module, _, name = env.id.rpartition(":")
    entry = gymnasium.spec(gym.registered(name)).entry_point
    home = entry.split(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
    if not module and home.split(".")[0] not in ("gymnasium", "seedsweep"):
        raise UserError(
            f"Workers cannot find {name}, which only this process has registered. "
            f"Register it in a module, and use env.id=that_module:{name}."
        )
    return [name for name in (module, home) if name]
