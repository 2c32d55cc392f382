"""The manifest: all that a report needs to know, recorded so that it needs no environment."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from seedsweep.config.envs import AtariConfig
from seedsweep.config.experiment import Experiment, Variant
from seedsweep.config.run import Config
from seedsweep.core.task import evaluation_cut
from seedsweep.envs import exact, ranges
from seedsweep.envs import world as worlds
from seedsweep.envs.atari_scores import reference_scores
from seedsweep.envs.mdp import Mdp
from seedsweep.store import atomic, folder, provenance


def record(root: Path, experiment: Experiment, asked: list[Variant], **extra: Any) -> None:
    """Write the manifest and config.yaml. `asked` is what later runs must not contradict."""
    earlier = folder.read_manifest(root)["saved"] if folder.has_manifest(root) else []
    saved = [{"env": v.env, "name": v.name, "key": v.key, "identity": v.identity} for v in asked]
    manifest = experiment.header() | {
        "code": provenance.code(),
        "versions": provenance.versions(),
        "hardware": provenance.hardware(),
        "seeds": experiment.settings.seed_list,
        "variants": list(map(describer(), experiment.variants)),
        "saved": list({(entry["env"], entry["name"]): entry for entry in earlier + saved}.values()),
    }
    folder.write_manifest(root, manifest | extra)
    if "search" in extra:  # under another name, so that a rerun leaves the search's report alone
        experiment = experiment.model_copy(update={"name": f"{experiment.name}-winners"})
        write_config(root / "winners.yaml", experiment)
    write_config(root / "config.yaml", experiment)


def write_config(path: Path, experiment: Experiment) -> None:
    atomic.write(path, yaml.safe_dump(experiment.resolved(), sort_keys=False, allow_unicode=True))


def describer() -> Callable[[Variant], dict[str, Any]]:
    known: dict[tuple[Any, ...], dict[str, Any]] = {}

    def describe(variant: Variant) -> dict[str, Any]:
        entry = variant.model_dump(mode="json", exclude={"sources", "given"})
        config = variant.config
        protocol = config.eval_env.model_dump_json(), config.eval.starts, config.eval.max_steps
        if protocol not in known:
            known[protocol] = task_facts(config)
        return entry | {"key": variant.key} | known[protocol]

    return describe


def task_facts(config: Config) -> dict[str, Any]:
    """What is known of the scores under the evaluation protocol, whatever the agent."""
    env = config.eval_env
    world = worlds.build(env, config.algo)
    cut = evaluation_cut(config, world.task)
    rule, returns = world.success_rule(env.success, cut), world.possible_returns(cut)
    possible = {"reward": world.scoring.rewards, "mean_return": returns, "mean_length": (1, cut)}
    facts = {
        "min_return": rule.min_return,
        "possible": {name: ends for name, ends in possible.items() if np.isfinite(ends).all()},
        "score_range": ranges.score_range(world.scoring, returns),
    }
    if isinstance(env, AtariConfig):
        return facts | {"random_and_human": reference_scores(env.game)}
    mdp = world.dynamics
    if not (isinstance(mdp, Mdp) and exact.is_tractable(mdp, cut)):
        return facts | {"exact": {}}
    equal = np.full(len(mdp.starts), 1 / len(mdp.starts))
    chances = equal if config.eval.starts == "all" else mdp.start_chances
    policies = {"optimal": None, "random": exact.uniform_policy(mdp)}
    scores = {name: exact.solve(mdp, cut, rule, chances, p) for name, p in policies.items()}
    return facts | {"exact": {name: row._asdict() for name, row in scores.items()}}
