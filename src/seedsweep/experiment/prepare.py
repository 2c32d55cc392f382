"""The checks that need a real environment, and the values that only it can settle."""

import importlib
from typing import Any

from seedsweep.config.algos import (
    LearnerConfig,
    NeuralConfig,
    ReinforceConfig,
    ReplayConfig,
    RolloutConfig,
    TabularConfig,
)
from seedsweep.config.envs import AtariConfig, GymConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config, Settings, merged
from seedsweep.core.task import Task, evaluation_cut, num_envs
from seedsweep.envs import gym
from seedsweep.envs import world as worlds
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.errors import UserError
from seedsweep.experiment import suitability, support, trial
from seedsweep.experiment.idle_keys import idle_keys
from seedsweep.experiment.reuse import budget_dependence
from seedsweep.experiment.sources import sources
from seedsweep.store import modules

SMOKE_STEPS = 256


def prepare(
    variant: Variant, settings: Settings, training: bool
) -> tuple[Variant, World, dict[str, str]]:
    """The variant with its open values settled, its environment, and the keys that do nothing."""
    config, name = variant.config, variant.env
    if isinstance(config.env, AtariConfig):
        game = worlds.atari_module().game_id(config.env.game)
        name = game if name == config.env.game else name
        config = _changed(config, {"env": {"game": game}})
    if isinstance(config.env, GymConfig):
        module, colon, typed = config.env.id.rpartition(":")
        registered = gym.specification(config.env).id
        name = registered if name == typed else name
        config = _changed(config, {"env": {"id": module + colon + registered}})
    world = worlds.build(config.env, config.algo)
    evaluated = worlds.build(config.eval_env, config.algo) if config.eval.env else world
    suitability.check_actions(config, world.task)
    config = _changed(config, _after_trial(config, world, evaluated, training))
    _check_evaluation(config, world, evaluated)
    config = _changed(config, _other_threshold(config))
    if training or any(key.startswith("eval.") for key in variant.given):  # format 1 allowed any
        _check_threshold(config, evaluated)
    idle = idle_keys(config, world)
    if training and settings.keep_checkpoint and (needs := budget_dependence(config)):
        raise UserError(
            "keep_checkpoint=true has no effect where a schedule depends on the budget, as a "
            f"larger one could not continue the run. It needs: {'; '.join(needs)}."
        )
    config = _changed(config, _smoke(config, evaluated.task) if config.smoke else {})
    config = _changed(config, _settled(config, world, evaluated, settings))
    config = _changed(config, atoms := support.settled(config, world, variant.given))
    tuned = variant.tuned | ({"a support that holds the returns": atoms} if atoms else {})
    suitability.check(config, world.task)
    files = sources(config)
    if training and getattr(config.algo, "agent", None):
        idle |= _unread_keys(_changed(config, _smoke(config, evaluated.task)), files, variant)
    variant = variant.changed(
        env=name, config=config, tuned=tuned, sources=files, code=modules.digest(files)
    )
    return variant, world, idle


def _unread_keys(trial: Config, files: list[str], variant: Variant) -> dict[str, str]:
    from seedsweep.experiment.own_code import unread_keys  # needs torch

    is_double = getattr(trial.algo, "double", False)  # as a preset may say, and not only the user
    unread = unread_keys(trial, files, [*variant.given, *(["algo.double"] if is_double else [])])
    if is_double and "algo.double" in unread and "algo.double" not in variant.given:
        raise UserError(f"{variant.name} would not be Double: its agent never reads algo.double.")
    return unread


def _changed(config: Config, changes: dict[str, Any]) -> Config:
    return Config.model_validate(merged(config.model_dump(), changes))


def _after_trial(config: Config, world: World, evaluated: World, training: bool) -> dict[str, Any]:
    """What playing the environment settles: its rule of success, and what its wrappers ask for."""
    if not isinstance(config.env, GymConfig):
        if config.env.success.is_success:
            raise UserError(
                "env.success.is_success needs a Gymnasium environment, which gives info."
            )
        return {}
    rule, has_flag = config.env.success, trial.check(config.env, world)
    if config.eval.env and isinstance(config.eval_env, GymConfig):
        trial.check(config.eval_env, evaluated)
    if rule.is_success and not has_flag and not world.make:
        raise UserError(
            f"env.success.is_success needs info['is_success'], and {config.env.id} gives none."
        )
    changes: dict[str, Any] = {}
    if rule.is_success is None:
        has_own_rule = rule.terminated or rule.max_length or isinstance(rule.min_return, float)
        changes["env"] = {"success": {"is_success": has_flag and not has_own_rule}}
    if not training:
        return changes
    if isinstance(config.algo, NeuralConfig):
        changes["algo"] = dict.fromkeys(world.normalises, True)
    elif isinstance(config.algo, TabularConfig) and "normalise_observations" in world.normalises:
        raise UserError(
            "tabular_q bins raw values: remove NormalizeObservation, and set algo.bounds."
        )
    return changes


def _smoke(config: Config, task: Task) -> dict[str, Any]:
    algo: dict[str, Any] = {}
    first_update = num_envs(config)
    match config.algo:
        case ReplayConfig(train_every=every, n_step=n_step):
            algo = {"learning_starts": SMOKE_STEPS // 2}
            first_update = every + n_step * num_envs(config)
        case RolloutConfig(rollout_steps=rollout):
            first_update *= rollout
        case ReinforceConfig():
            algo = {"max_rollout": 32}
            first_update *= 32
    steps = max(SMOKE_STEPS, 2 * first_update)
    cut = 50 if evaluation_cut(config, task) > 50 else config.eval.max_steps
    protocol = {"every": steps // 2, "episodes": 1, "final_episodes": 1, "max_steps": cut}
    return {"steps": steps, "episodes": None, "algo": algo, "eval": protocol}


def _settled(config: Config, world: World, evaluated: World, settings: Settings) -> dict[str, Any]:
    changes = {
        "device": _device(config, world.task, settings),
        "eval": _protocol(config, evaluated),
    }
    if isinstance(config.algo, LearnerConfig) and config.algo.clip_rewards is None:
        changes["algo"] = {"clip_rewards": isinstance(config.env, AtariConfig)}
    return changes


def _protocol(config: Config, world: World) -> dict[str, Any]:
    """Drawn starts would blur a finite task's score, so by default each is played equally often."""
    protocol, mdp = config.eval, world.dynamics
    periodic, final = (2, 20) if world.make else (10, 100)
    starts = protocol.starts or "held_out"
    is_open = not (protocol.starts or protocol.episodes or protocol.final_episodes)
    if is_open and isinstance(mdp, Mdp) and mdp.has_few_equal_starts:
        starts, periodic, final = "all", *(-(-n // len(mdp.starts)) for n in (periodic, final))
    return {
        "starts": starts,
        "episodes": protocol.episodes or periodic,
        "final_episodes": protocol.final_episodes or protocol.episodes or final,
    }


def _other_threshold(config: Config) -> dict[str, Any]:
    """Another game or id in evaluation brings its own threshold, unless one is given with it."""
    changes = config.eval.env
    is_other = changes.keys() & {"id", "game"} and "min_return" not in changes.get("success", {})
    if is_other and config.env.success.min_return != "auto":
        return {"eval": {"env": {"success": {"min_return": "auto"}}}}
    return {}


def _check_threshold(config: Config, world: World) -> None:
    wanted, cut = config.eval_env.success.min_return, evaluation_cut(config, world.task)
    if isinstance(wanted, float) and wanted > (most := world.possible_returns(cut)[1]) + 1e-9:
        raise UserError(
            f"No episode can succeed: env.success.min_return is {wanted:g}, and the most that "
            f"{cut} steps can earn is {most:g}. Lower it, or set it to auto."
        )


def _device(config: Config, task: Task, settings: Settings) -> str:
    wanted = config.device == "cuda" or (
        config.device == "auto" and task.picture and task.picture.is_large
    )
    if not (wanted and isinstance(config.algo, NeuralConfig)):
        return "cpu"
    if settings.executor == "slurm":
        available = settings.slurm.has_gpu
    else:
        available = importlib.import_module("torch").cuda.is_available()
    if config.device == "cuda" and not available:
        raise UserError("device=cuda, but there is no GPU. Use device=cpu, or set slurm.gpus.")
    return "cuda" if available else "cpu"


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
    if "info_keys" in config.eval.env:
        raise UserError("Training and evaluation share their columns: set env.info_keys.")
    if "protocol" in config.eval.env or "name" in config.eval.env:
        raise UserError("eval.env changes single keys, such as eval.env.sticky_probability.")


def _interface(task: Task) -> tuple[Any, ...]:
    categories = [feature.categories for feature in task.features]
    return task.actions, task.bounds, task.masked, task.picture, task.finite_horizon, categories
