"""From an `env` config to everything that the rest of the program needs of it."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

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
from seedsweep.envs import gym, isolation, ports, ranges, wrappers
from seedsweep.envs.actions import Actions, actions_of
from seedsweep.envs.atari_scores import reference_scores
from seedsweep.envs.cartpole import cartpole
from seedsweep.envs.compiled import CompiledEnv
from seedsweep.envs.line_world import line_world
from seedsweep.envs.maximisation_bias import maximisation_bias
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.ranges import Scoring
from seedsweep.envs.spaces import Layout
from seedsweep.errors import UserError, require_extra

ATARI_SUCCESS = 0.75  # of the human-normalised score, as in Mnih et al. 2015
UNSCORED = Scoring()


@dataclass(frozen=True)
class World:
    """An environment has compiled `dynamics`, or else `make` builds copies that Python steps."""

    task: Task
    layout: Layout
    actions: Actions
    dynamics: Mdp | CompiledEnv | None = None
    make: Callable[[], isolation.Env] | None = None
    scoring: Scoring = UNSCORED
    coarse_size: int | None = None  # pictures are shrunk to this many cells a side
    is_episodic: bool = True  # known to carry nothing from one episode to the next
    normalises: tuple[str, ...] = ()  # the keys of `algo` that stand in for its wrappers
    info_keys: tuple[str, ...] = ()  # to be read from each episode's last info
    grid: tuple[int, str] | None = None  # for drawing its states: a width, and each action's arrow

    def possible_returns(self, limit: int) -> tuple[float, float]:
        mdp = self.dynamics if isinstance(self.dynamics, Mdp) else None
        return ranges.possible_returns(self.scoring, mdp, limit)

    def success_rule(self, rule: SuccessRule, limit: int) -> SuccessRule:
        """The rule with `auto` settled, for episodes that are cut at `limit`."""
        if rule.min_return != "auto":
            return rule
        threshold = ranges.threshold(self.scoring, self.possible_returns(limit), limit)
        return rule.model_copy(update={"min_return": None if rule.is_success else threshold})


def build(env: EnvConfig, algo: AlgoConfig) -> World:
    is_tabular = isinstance(algo, TabularConfig)
    world = _atari(env) if isinstance(env, AtariConfig) else _timed(env, is_tabular)
    key = "normalise_observations"
    if key in world.normalises and world.make and not getattr(algo, key, False):
        # A policy from format 1 has no statistics of its own, and was trained behind the wrapper.
        world = replace(world, make=functools.partial(world.make, keep=key))  # type: ignore[call-arg]
    if world.task.picture and isinstance(algo, TabularConfig):
        cells = (Feature(0, 256),) * algo.frame_size**2
        task = replace(world.task, features=cells + world.layout.features, picture=None)
        return replace(world, task=task, coarse_size=algo.frame_size)
    return world


def _timed(
    config: LineWorldConfig | MaximisationBiasConfig | CartPoleConfig | GymConfig, is_tabular: bool
) -> World:
    match config:
        case LineWorldConfig():
            world = _compiled(line_world(config.size, config.goal_reward, config.step_reward))
            world = replace(world, grid=(config.size, "←→"))
        case MaximisationBiasConfig():
            world = _compiled(maximisation_bias(config))
        case CartPoleConfig():
            world = replace(_compiled(cartpole(config)), scoring=ranges.KNOWN["CartPole"])
        case GymConfig():
            world = _gym(config, is_tabular)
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


def _compiled(dynamics: Mdp | CompiledEnv) -> World:
    if isinstance(dynamics, CompiledEnv):
        layout = Layout(dynamics.observation_space, "none")
        actions = actions_of(dynamics.action_space)
        task = Task(actions.count, layout.features, bounds=actions.bounds)
        return World(task, layout, actions, dynamics)
    states, count, _ = dynamics.outcomes.shape
    task = Task(count, (categorical(states),), masked=dynamics.legal.size > 0)
    layout, actions = Layout(Discrete(states), "none"), actions_of(Discrete(count))
    return World(task, layout, actions, dynamics, scoring=ranges.of_table(dynamics))


def _gym(config: GymConfig, is_tabular: bool) -> World:
    spec = gym.specification(config)
    with isolation.process_kept():
        made, is_drawn = isolation.construct(functools.partial(gym.as_written, config))
        env, normalises = wrappers.without_normalisers(made)
        isolation.close_quietly(env)
    # A map that is drawn at random differs between seeds, and compiled code gives no info.
    can_compile = config.compiled and not (is_drawn or config.info_keys)
    dynamics = ports.compiled_form(env, config.legal_actions) if can_compile else None
    world = _compiled(dynamics) if dynamics else _in_python(config, env, is_tabular)
    success_keys = ["is_success"] if config.success.is_success else []
    return replace(
        world,
        task=replace(world.task, time_limit=gym.time_limit(config)),
        scoring=_gym_scoring(config, spec, world.scoring),
        is_episodic=not isolation.foreign_classes(env),
        grid=ports.grid_of(env),
        normalises=tuple(normalises),
        info_keys=(*config.info_keys, *success_keys),
    )


def _in_python(config: GymConfig, env: isolation.Env, is_tabular: bool) -> World:
    layout = Layout(env.observation_space, config.pictures)
    actions = actions_of(env.action_space)
    if is_tabular and layout.picture and not layout.picture.is_large:
        layout = Layout(env.observation_space, "none")  # a table can tell small grids apart
    features = _slots(layout.picture) + layout.features
    task = Task(
        actions.count, features, config.legal_actions, layout.picture, bounds=actions.bounds
    )
    return World(task, layout, actions, make=functools.partial(gym.make, config))


def _gym_scoring(config: GymConfig, spec: EnvSpec, default: Scoring) -> Scoring:
    """What we know of Gymnasium's own tasks holds only while their rewards are unchanged."""
    is_gymnasiums = str(spec.entry_point).startswith("gymnasium.") and not config.wrappers
    keeps_rewards = is_gymnasiums and not any("reward" in name for name in config.kwargs)
    scoring = ranges.KNOWN.get(spec.name, default) if keeps_rewards else default
    return scoring._replace(threshold=spec.reward_threshold, threshold_limit=spec.max_episode_steps)


def _slots(picture: Picture | None) -> tuple[Feature, ...]:
    """The columns of an observation that say where its frames are stored."""
    return (Feature(0, 0),) * picture.stack if picture else ()


def atari_module() -> Any:
    require_extra("atari", "env=atari", "ale_py", "cv2")
    from seedsweep.envs import atari

    return atari


def _atari(config: AtariConfig) -> World:
    atari, size = atari_module(), config.screen_size
    layout = Layout(Box(0, 255, (size, size), np.uint8), "large")
    actions = actions_of(Discrete(atari.count_actions(config.game, config.full_action_space)))
    picture = Picture(config.frame_stack, size, size, 1)
    limit = math.ceil(config.max_frames / config.frame_skip)
    task = Task(actions.count, _slots(picture), picture=picture, time_limit=limit)
    scoring = ranges.KNOWN.get(config.game, UNSCORED)
    if scores := reference_scores(config.game):
        random, human = scores
        scoring = scoring._replace(threshold=random + ATARI_SUCCESS * (human - random))
    make = functools.partial(atari.AtariEnv, config)
    return World(task, layout, actions, make=make, scoring=scoring)
