"""The checks that need a real environment, and the values that only it can settle."""

import importlib
from typing import Any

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
from seedsweep.core.task import Task, copies, evaluation_cut
from seedsweep.envs import gym
from seedsweep.envs import world as worlds
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.errors import UserError
from seedsweep.experiment.sources import sources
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
    evaluated = worlds.build(config.eval_env, config.algo) if config.eval.env else world
    _check_evaluation(config, world, evaluated)
    config = _changed(config, _evaluation_threshold(config, evaluated))
    config = _changed(config, _smoke(config, evaluated.task) if config.smoke else {})
    config = _changed(config, _settled(config, world, settings))
    _check_algorithm(config, world.task)
    files = sources(config)
    return variant.changed(
        env=name, config=config, sources=files, code=provenance.digest(files)
    ), world


def _changed(config: Config, changes: dict[str, Any]) -> Config:
    return Config.model_validate(merged(config.model_dump(), changes))


def _smoke(config: Config, task: Task) -> dict[str, Any]:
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
    steps = max(SMOKE_STEPS, 2 * first_update)
    cut = 50 if evaluation_cut(config, task) > 50 else config.eval.max_steps
    protocol = {"every": steps // 2, "episodes": 1, "final_episodes": 1, "max_steps": cut}
    return {"steps": steps, "episodes": None, "algo": algo, "eval": protocol}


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


def _evaluation_threshold(config: Config, evaluated: World) -> dict[str, Any]:
    """Another game or id brings its own threshold, unless one is given with it."""
    changes = config.eval.env
    default = "auto" if changes.keys() & {"id", "game"} else None
    if changes.get("success", {}).get("min_return", default) != "auto":
        return {}
    return {"eval": {"env": {"success": {"min_return": evaluated.threshold}}}}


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
    if isinstance(algo, NeuralConfig) and (algo.network or algo.agent):
        importlib.import_module("seedsweep.experiment.own_code").check(algo, task)  # needs torch
    reduced = isinstance(algo, NeuralConfig) and algo.precision != "float32" and not algo.network
    if reduced and not task.picture:
        raise UserError("algo.precision is for pictures and your own networks. MLPs use float32.")
    if config.eval.policy == "sampled" and isinstance(algo, TabularConfig | DqnConfig):
        raise UserError(
            f"eval=sampled needs a policy to sample, and {algo.name} learns values. "
            "Use eval=greedy or eval=epsilon."
        )


def _check_evaluation(config: Config, trained: World, world: World) -> None:
    if (cut := config.eval.max_steps) and cut > evaluation_cut(config, world.task):
        raise UserError(
            f"eval.max_steps={cut} is past the time limit of {world.task.time_limit}, and can only "
            f"cut episodes shorter. To let them run longer, set eval.env.max_steps={cut}."
        )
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
