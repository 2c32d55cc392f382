"""The manifest: all that a report needs to know, recorded so that it needs no environment."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from seedsweep.config.algos import LearnerConfig
from seedsweep.config.envs import AtariConfig
from seedsweep.config.experiment import Experiment, Variant
from seedsweep.config.run import Config
from seedsweep.core.task import evaluation_cut
from seedsweep.envs import exact, ranges
from seedsweep.envs import world as worlds
from seedsweep.envs.atari_scores import reference_scores
from seedsweep.envs.mdp import Mdp
from seedsweep.experiment import sources
from seedsweep.store import atomic, folder, modules, provenance

LEARNER = "gamma", "clip_rewards"  # the keys that decide what a state is worth


def record(root: Path, experiment: Experiment, asked: list[Variant], **extra: Any) -> None:
    """Write the manifest and config.yaml. `asked` is what later runs must not contradict."""
    before = folder.read_manifest(root) if folder.has_manifest(root) else {}
    earlier = before.get("saved", [])
    saved = [{"env": v.env, "name": v.name, "key": v.key, "identity": v.identity} for v in asked]
    distinct = {(v.config.env.model_dump_json(), v.code): v for v in asked}.values()
    manifest = experiment.header() | {
        "code": provenance.code(),
        "versions": provenance.versions()
        | provenance.versions_of(set().union(*map(sources.packages, distinct))),
        "hardware": provenance.hardware(),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "git_commit": provenance.git_commit(),
        "own_code": _copy_own_code(root, asked),
        "seeds": experiment.settings.seed_list,
        "variants": list(map(describer(), experiment.variants)),
        "saved": list({(entry["env"], entry["name"]): entry for entry in earlier + saved}.values()),
    }
    tried = {row["key"] for row in before.get("search", {}).get("candidates", ())}
    if any(v.key in tried and not v.candidate_of for v in asked):  # its winners, run again
        manifest["search"] = before["search"]
    folder.write_manifest(root, manifest | extra)
    if experiment.file:
        atomic.write(root / "experiment.yaml", experiment.file.read_bytes())
    if "search" in extra:  # under another name, so that a rerun leaves the search's report alone
        experiment = experiment.model_copy(update={"name": f"{experiment.name}-winners"})
        write_config(root / "winners.yaml", experiment)
    write_config(root / "config.yaml", experiment)


def _copy_own_code(root: Path, variants: list[Variant]) -> str | None:
    """For a reader. Nothing imports from there unless the user puts it on the path."""
    files = sorted({name for v in variants for name in v.sources if not modules.is_installed(name)})
    place = f"code/{modules.digest(files)}"
    for path in map(Path, files):
        (copy := root / place / modules.module_path(path)).parent.mkdir(parents=True, exist_ok=True)
        atomic.write(copy, path.read_bytes())
    return place if files else None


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
        learner = config.env.model_dump_json(), *(getattr(config.algo, k, None) for k in LEARNER)
        if learner not in known:
            known[learner] = exact_states(config)
        return entry | {"key": variant.key} | known[protocol] | known[learner]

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


def exact_states(config: Config) -> dict[str, Any]:
    """Each state's optimal value and actions, as the learner defines a return."""
    if not isinstance(algo := config.algo, LearnerConfig) or isinstance(config.env, AtariConfig):
        return {}
    world = worlds.build(config.env, algo)
    if not (isinstance(mdp := world.dynamics, Mdp) and exact.has_few_states(mdp, world.task)):
        return {}
    if (q := exact.optimal_q(mdp, algo.gamma, bool(algo.clip_rewards))) is None:
        return {}
    rows = [
        [state, round(q[state].max(), 6), np.flatnonzero(q[state] > q[state].max() - 1e-7).tolist()]
        for state in exact.visited_states(mdp)
    ]
    return {"exact_states": rows, "grid": world.grid}
