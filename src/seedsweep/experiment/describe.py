"""What a report needs to know of each task. The manifest holds it, so a report builds none."""

from typing import Any

import numpy as np

from seedsweep.config.algos import LearnerConfig
from seedsweep.config.envs import AtariConfig
from seedsweep.config.run import Config
from seedsweep.core.task import evaluation_cut
from seedsweep.envs import exact, ranges
from seedsweep.envs import world as worlds
from seedsweep.envs.atari_scores import reference_scores
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.planning.plan import Plan

VALUE_KEYS = "gamma", "clip_rewards"  # the learner's keys that decide what a state is worth


def facts(plan: Plan) -> dict[str, dict[str, Any]]:
    """By variant key. Variants that share a task have it solved once."""
    scores: dict[tuple[Any, ...], dict[str, Any]] = {}
    states: dict[tuple[Any, ...], dict[str, Any]] = {}
    found = {}
    for variant in plan.experiment.variants:
        config = variant.config
        protocol = config.eval_env.model_dump_json(), config.eval.starts, config.eval.max_steps
        if protocol not in scores:
            scores[protocol] = task_facts(config)
        learner = config.env.model_dump_json(), *(getattr(config.algo, k, None) for k in VALUE_KEYS)
        if learner not in states:
            states[learner] = _exact_states(config, plan.worlds[variant.key])
        found[variant.key] = scores[protocol] | states[learner]
    return found


def task_facts(config: Config) -> dict[str, Any]:
    """What is known of the scores under the evaluation protocol, whatever the agent."""
    env = config.eval_env
    world = worlds.build(env, config.algo)
    cut = evaluation_cut(config, world.task)
    rule, returns = world.success_rule(env.success, cut), world.possible_returns(cut)
    possible = {"reward": world.scoring.rewards, "mean_return": returns, "mean_length": (1, cut)}
    known = {
        "min_return": rule.min_return,
        "possible": {name: ends for name, ends in possible.items() if np.isfinite(ends).all()},
        "score_range": ranges.score_range(world.scoring, returns),
    }
    if isinstance(env, AtariConfig):
        return known | {"random_and_human": reference_scores(env.game)}
    mdp = world.dynamics
    if not (isinstance(mdp, Mdp) and exact.is_tractable(mdp, cut)):
        return known | {"exact": {}}
    equal = np.full(len(mdp.starts), 1 / len(mdp.starts))
    chances = equal if config.eval.starts == "all" else mdp.start_chances
    policies = {"optimal": None, "random": exact.uniform_policy(mdp)}
    scores = {name: exact.solve(mdp, cut, rule, chances, p) for name, p in policies.items()}
    return known | {"exact": {name: row._asdict() for name, row in scores.items()}}


def _exact_states(config: Config, world: World) -> dict[str, Any]:
    """Each state's optimal value and actions, as the learner defines a return."""
    algo, mdp = config.algo, world.dynamics
    if not (isinstance(algo, LearnerConfig) and isinstance(mdp, Mdp)):
        return {}
    if not exact.has_few_states(mdp, world.task):
        return {}
    if (q := exact.optimal_q(mdp, algo.gamma, bool(algo.clip_rewards))) is None:
        return {}
    rows = []
    for state in exact.visited_states(mdp):
        value = q[state].max()
        rows.append([state, round(value, 6), np.flatnonzero(q[state] > value - 1e-7).tolist()])
    return {"exact_states": rows, "grid": world.grid}
