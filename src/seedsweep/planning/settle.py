"""The values that a config leaves open, as only its environment or the machine can settle them."""

import math
from typing import Any

import numpy as np

from seedsweep.config.algos import (
    DqnConfig,
    LearnerConfig,
    NeuralConfig,
    ReinforceConfig,
    ReplayConfig,
    RolloutConfig,
    TabularConfig,
)
from seedsweep.config.envs import AtariConfig, GymConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config, Settings
from seedsweep.config.trees import merged
from seedsweep.core.normaliser import CLIP
from seedsweep.core.task import EPISODE_CAP, Task, evaluation_cut, num_envs
from seedsweep.envs import gym
from seedsweep.envs import world as worlds
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.errors import UserError

SMOKE_STEPS = 256
SMOKE_ROLLOUT = 32  # for REINFORCE, which would otherwise wait for a whole episode
SMOKE_EVAL_STEPS = 50


def _changed(config: Config, **changes: Any) -> Config:
    return Config.model_validate(merged(config.model_dump(), changes))


def registered_name(variant: Variant) -> Variant:
    """The game or the id as its library spells it."""
    config = variant.config
    if isinstance(config.env, AtariConfig):
        typed, registered = config.env.game, worlds.atari_module().game_id(config.env.game)
        config = _changed(config, env={"game": registered})
    elif isinstance(config.env, GymConfig):
        module, colon, typed = config.env.id.rpartition(":")
        registered = gym.specification(config.env).id
        config = _changed(config, env={"id": module + colon + registered})
    else:
        return variant
    return variant.changed(config=config, env=registered if variant.env == typed else variant.env)


def success_rule(config: Config, reports_success: bool) -> Config:
    """`info["is_success"]` decides, unless the config has a rule of its own."""
    rule = config.env.success
    if not isinstance(config.env, GymConfig) or rule.is_success is not None:
        return config
    has_own_rule = rule.terminated or rule.max_length or isinstance(rule.min_return, float)
    return _changed(config, env={"success": {"is_success": reports_success and not has_own_rule}})


def normalisers(config: Config, world: World) -> Config:
    """The agent takes over from Gymnasium's normalising wrappers, so that its policy keeps them."""
    if isinstance(config.algo, NeuralConfig):
        return _changed(config, algo=dict.fromkeys(world.normalises, True))
    if isinstance(config.algo, TabularConfig) and "normalise_observations" in world.normalises:
        raise UserError(
            "tabular_q bins raw values: remove NormalizeObservation, and set algo.bounds."
        )
    return config


def eval_threshold(config: Config) -> Config:
    """Another game or id in evaluation brings its own threshold, unless one is given with it."""
    changes = config.eval.env
    is_other = changes.keys() & {"id", "game"} and "min_return" not in changes.get("success", {})
    if is_other and config.env.success.min_return != "auto":
        return _changed(config, eval={"env": {"success": {"min_return": "auto"}}})
    return config


def smoke(config: Config, task: Task) -> Config:
    """The shortest run that still updates and evaluates."""
    algo: dict[str, Any] = {}
    first_update = num_envs(config)
    match config.algo:
        case ReplayConfig(train_every=every, n_step=n_step):
            algo = {"learning_starts": SMOKE_STEPS // 2}
            first_update = every + n_step * num_envs(config)
        case RolloutConfig(rollout_steps=rollout):
            first_update *= rollout
        case ReinforceConfig():
            algo = {"max_rollout": SMOKE_ROLLOUT}
            first_update *= SMOKE_ROLLOUT
    steps = max(SMOKE_STEPS, 2 * first_update)
    protocol = {"every": steps // 2, "episodes": 1, "final_episodes": 1}
    if evaluation_cut(config, task) > SMOKE_EVAL_STEPS:
        protocol["max_steps"] = SMOKE_EVAL_STEPS
    return _changed(config, steps=steps, episodes=None, algo=algo, eval=protocol)


def device(config: Config, task: Task, settings: Settings) -> Config:
    """Unasked, only a network on large pictures takes a GPU."""
    has_large_pictures = task.picture and task.picture.is_large
    wants_gpu = config.device == "cuda" or (config.device == "auto" and has_large_pictures)
    if not (wants_gpu and isinstance(config.algo, NeuralConfig)):
        return _changed(config, device="cpu")
    if _has_gpu(settings):
        return _changed(config, device="cuda")
    if config.device == "cuda":
        raise UserError("device=cuda, but there is no GPU. Use device=cpu, or set slurm.gpus.")
    return _changed(config, device="cpu")


def _has_gpu(settings: Settings) -> bool:
    if settings.executor == "slurm":
        return settings.slurm.has_gpu
    import torch

    return torch.cuda.is_available()


def eval_episodes(config: Config, world: World) -> Config:
    """Drawn starts would blur a finite task's score, so by default each is played equally often."""
    protocol, mdp = config.eval, world.dynamics
    periodic, final = (2, 20) if world.make else (10, 100)
    starts = protocol.starts or "held_out"
    is_open = not (protocol.starts or protocol.episodes or protocol.final_episodes)
    if is_open and isinstance(mdp, Mdp) and mdp.has_few_equal_starts:
        starts, count = "all", len(mdp.starts)
        periodic, final = math.ceil(periodic / count), math.ceil(final / count)
    settled = {
        "starts": starts,
        "episodes": protocol.episodes or periodic,
        "final_episodes": protocol.final_episodes or protocol.episodes or final,
    }
    return _changed(config, eval=settled)


def reward_clipping(config: Config) -> Config:
    if isinstance(config.algo, LearnerConfig) and config.algo.clip_rewards is None:
        return _changed(config, algo={"clip_rewards": isinstance(config.env, AtariConfig)})
    return config


def support(variant: Variant, world: World) -> Variant:
    """A categorical head's atoms must span every return that the learner could see."""
    algo = variant.config.algo
    if not isinstance(algo, DqnConfig) or algo.distribution != "categorical" or algo.support:
        return variant
    changes: dict[str, Any] = {"support": [-CLIP, CLIP]}  # which is also Bellemare et al.'s
    is_clipped_atari = algo.clip_rewards and isinstance(variant.config.env, AtariConfig)
    if not (algo.normalise_rewards or is_clipped_atari):
        low, high = _return_range(algo, world)
        if math.isfinite(high - low) and low < high:
            changes["support"] = [round(low, 6), round(high, 6)]
        elif "algo.normalise_rewards" in variant.given:
            raise UserError(
                "A categorical head needs the range of the returns, which is not known here. "
                "Set algo.support=[LOW,HIGH], or algo.normalise_rewards=true."
            )
        else:
            changes["normalise_rewards"] = True
    tuned = variant.tuned | {"a support that holds the returns": {"algo": changes}}
    return variant.changed(config=_changed(variant.config, algo=changes), tuned=tuned)


def _return_range(algo: DqnConfig, world: World) -> tuple[float, float]:
    horizon = 1 / (1 - algo.gamma) if algo.gamma < 1 else world.task.time_limit or EPISODE_CAP
    if algo.clip_rewards:
        low, high = np.clip(world.scoring.rewards, -1, 1) * horizon
    else:  # a return is bootstrapped past the time limit, so that limit does not bound it
        low, high = world.possible_returns(math.ceil(round(horizon, 6)))
    return float(min(0, low)), float(max(0, high))
