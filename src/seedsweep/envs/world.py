"""From an `env` config to everything that the rest of the program needs of it."""

import functools
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import gymnasium

from seedsweep.config.algos import AlgoConfig, TabularConfig
from seedsweep.config.envs import (
    AtariConfig,
    CartPoleConfig,
    EnvConfig,
    GymConfig,
    LineWorldConfig,
    MaximisationBiasConfig,
    SuccessRule,
)
from seedsweep.core.task import Feature, Picture, Task, categorical
from seedsweep.envs import cartpole, gym, ranges, spaces
from seedsweep.envs.atari_scores import reference_scores
from seedsweep.envs.line_world import line_world
from seedsweep.envs.maximisation_bias import maximisation_bias
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.ranges import Scoring
from seedsweep.errors import UserError

ATARI_SUCCESS = 0.75  # of the human-normalised score, as in Mnih et al. 2015
UNSCORED = Scoring()


@dataclass(frozen=True)
class World:
    """An environment has compiled `dynamics`, or else `make` builds copies that Python steps."""

    task: Task
    dynamics: Mdp | cartpole.CartPole | None = None
    make: Callable[[], gymnasium.Env[Any, Any]] | None = None
    scoring: Scoring = UNSCORED
    coarse_size: int | None = None  # pictures are shrunk to this many cells a side

    def possible_returns(self, limit: int) -> tuple[float, float]:
        mdp = self.dynamics if isinstance(self.dynamics, Mdp) else None
        return ranges.possible_returns(self.scoring, mdp, limit)

    def success_rule(self, rule: SuccessRule, limit: int) -> SuccessRule:
        """The rule with `auto` settled, for episodes that are cut at `limit`."""
        if rule.min_return != "auto":
            return rule
        threshold = ranges.threshold(self.scoring, self.possible_returns(limit), limit)
        return rule.model_copy(update={"min_return": threshold})


def build(env: EnvConfig, algo: AlgoConfig) -> World:
    world = _atari(env) if isinstance(env, AtariConfig) else _timed(env)
    if world.task.picture and isinstance(algo, TabularConfig):
        cells = (Feature(0, 256),) * algo.frame_size**2
        task = replace(world.task, features=cells, picture=None)
        return replace(world, task=task, coarse_size=algo.frame_size)
    return world


def _timed(config: LineWorldConfig | MaximisationBiasConfig | CartPoleConfig | GymConfig) -> World:
    match config:
        case LineWorldConfig():
            world = _finite(line_world(config.size, config.goal_reward, config.step_reward))
        case MaximisationBiasConfig():
            world = _finite(maximisation_bias(config))
        case CartPoleConfig():
            dynamics = cartpole.cartpole(config)
            world = World(Task(2, cartpole.features(dynamics)), dynamics)
            world = replace(world, scoring=ranges.KNOWN["CartPole"])
        case GymConfig():
            world = _gym(config)
    task = replace(world.task, time_limit=config.max_steps or world.task.time_limit)
    return replace(world, task=_with_horizon(task) if config.finite_horizon else task)


def _with_horizon(task: Task) -> Task:
    if task.time_limit is None or task.picture:
        raise UserError(
            "env.finite_horizon needs a time limit (set env.max_steps) "
            "and an observation that is not a picture."
        )
    remaining = Feature(0, 1, levels=task.time_limit + 1)
    return replace(task, features=(*task.features, remaining), finite_horizon=True)


def _finite(mdp: Mdp) -> World:
    states, actions, _ = mdp.outcomes.shape
    task = Task(actions, (categorical(states),), masked=mdp.legal.size > 0)
    return World(task, mdp, scoring=ranges.of_table(mdp))


def _gym(config: GymConfig) -> World:
    with gym.make(config) as env:
        mdp = gym.as_mdp(env, config.legal_actions) if config.compiled else None
        if mdp:
            world = _finite(mdp)
        else:
            picture = spaces.picture(env.observation_space)
            features = _slots(picture) if picture else tuple(spaces.features(env.observation_space))
            task = Task(int(env.action_space.n), features, config.legal_actions, picture)  # type: ignore[attr-defined]
            world = World(task, make=functools.partial(gym.make, config))
        if config.legal_actions and "action_mask" not in gym.first_info(env, config):
            raise UserError(f"env.legal_actions needs {config.id} to give info['action_mask'].")
        registered = gym.registration(env)
    limit = config.kwargs.get("max_episode_steps", registered.max_episode_steps)
    if not isinstance(limit, int | float | None):
        raise UserError(f"env.kwargs.max_episode_steps={limit} should be a number.")
    task = replace(world.task, time_limit=int(limit) if limit and limit >= 1 else None)
    is_gymnasiums = str(registered.entry_point).startswith("gymnasium.")
    keeps_rewards = is_gymnasiums and not any("reward" in name for name in config.kwargs)
    scoring = ranges.KNOWN.get(registered.name) if keeps_rewards else None
    scoring = (scoring or world.scoring)._replace(
        threshold=registered.reward_threshold, threshold_limit=registered.max_episode_steps
    )
    return replace(world, task=task, scoring=scoring)


def _slots(picture: Picture) -> tuple[Feature, ...]:
    return (Feature(0, 0),) * picture.stack


def atari_module() -> Any:
    if not all(map(importlib.util.find_spec, ("ale_py", "cv2"))):
        raise UserError(
            "env=atari needs the extra seedsweep[atari]. In a checkout: pip install -e '.[atari]'"
        )
    return importlib.import_module("seedsweep.envs.atari")


def _atari(config: AtariConfig) -> World:
    make = functools.partial(atari_module().AtariEnv, config)
    picture = Picture(config.frame_stack, config.screen_size, config.screen_size, 1)
    limit = -(-config.max_frames // config.frame_skip)
    task = Task(len(make().actions), _slots(picture), picture=picture, time_limit=limit)
    scores = reference_scores(config.game)
    threshold = scores[0] + ATARI_SUCCESS * (scores[1] - scores[0]) if scores else None
    scoring = ranges.KNOWN.get(config.game, UNSCORED)._replace(threshold=threshold)
    return World(task, make=make, scoring=scoring)
