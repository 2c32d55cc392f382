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
from seedsweep.envs import exact
from seedsweep.envs import world as worlds
from seedsweep.envs.atari_scores import reference_scores
from seedsweep.envs.mdp import Mdp
from seedsweep.store import atomic, folder, provenance


def record(root: Path, experiment: Experiment, asked: list[Variant], **extra: Any) -> None:
    """Write the manifest and config.yaml. `asked` is what later runs must not contradict."""
    earlier = [] if folder.is_unused(root) else folder.read_manifest(root)["saved"]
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
    solved: dict[tuple[Any, ...], dict[str, Any]] = {}

    def describe(variant: Variant) -> dict[str, Any]:
        entry = variant.model_dump(mode="json", exclude={"sources"}) | {"key": variant.key}
        config, env = variant.config, variant.config.eval_env
        if isinstance(env, AtariConfig):
            return entry | {"random_and_human": reference_scores(env.game)}
        protocol = env.model_dump_json(), config.eval.starts, config.eval.max_steps
        if protocol not in solved:
            solved[protocol] = exact_rows(config)
        return entry | {"exact": solved[protocol]}

    return describe


def exact_rows(config: Config) -> dict[str, Any]:
    """The optimal and random scores under the evaluation protocol, if the task is finite."""
    world = worlds.build(config.eval_env, config.algo)
    mdp, horizon = world.dynamics, evaluation_cut(config, world.task)
    if not isinstance(mdp, Mdp) or mdp.outcomes.size * horizon > exact.MAX_WORK:
        return {}
    equal = np.full(len(mdp.starts), 1 / len(mdp.starts))
    chances = equal if config.eval.starts == "all" else mdp.start_chances
    return {
        name: exact.solve(mdp, horizon, config.eval_env.success, chances, policy)._asdict()
        for name, policy in (("optimal", None), ("random", exact.uniform_policy(mdp)))
    }
