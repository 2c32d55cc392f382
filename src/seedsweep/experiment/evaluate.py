"""Saved policies under another protocol. The results go to a folder of their own."""

from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import TYPE_CHECKING

from seedsweep.config.experiment import Experiment
from seedsweep.errors import UserError
from seedsweep.experiment import describe
from seedsweep.experiment.dispatch import dispatch
from seedsweep.experiment.reporting import report
from seedsweep.planning.plan import Plan, make_plan
from seedsweep.store import folder, record, sources
from seedsweep.store.seeds import SeedFolder
from seedsweep.sweep.jobs import Evaluation, Job

if TYPE_CHECKING:
    from seedsweep.report.results import Results

PATHS_SHOWN = 3  # seeds per variant


def evaluate(
    source: Path,
    request: Experiment,
    command: str,
    trajectories: bool,
    gif: bool,
    fork_server: BaseContext | None = None,
) -> tuple[Results, list[str]]:
    """The results, and lines that describe the policies' behaviour."""
    manifest = folder.read_manifest(source)
    if "evaluated" in manifest:
        raise UserError(
            f"{source} holds an evaluation. Give the folder that trained: {manifest['evaluated']}"
        )
    by_name = {(saved["env"], saved["name"]): saved for saved in manifest["variants"]}
    trained = [by_name[variant.env, variant.name] for variant in request.variants]
    keys, seeds = [saved["key"] for saved in trained], request.settings.seed_list
    if not any(SeedFolder(source, key, seed).policy.exists() for key in keys for seed in seeds):
        raise UserError(f"{source} has no saved policy for these seeds.")

    with sources.pointing_to_copy(source, manifest):
        plan = make_plan(request, fork_server, training=False)
    plan = _of_policies(plan, source, manifest, keys)
    variants, format = plan.experiment.variants, manifest[folder.FORMAT_KEY]
    notes = {
        "command": command,
        "evaluated": str(source),
        "smoke": any(saved["config"]["smoke"] for saved in trained),
        "edited": any(
            sources.is_edited(variant.config, saved["code"], format)
            for variant, saved in zip(variants, trained, strict=True)
        ),
    }
    root, _ = folder.choose(request.settings.out, plan.experiment.name, variants)
    with folder.owning(root, variants):
        record.write(root, plan.experiment, variants, describe.facts(plan), **notes)
        if jobs := list(_left_to_play(root.absolute(), plan, source.absolute(), keys, format)):
            dispatch(jobs, plan, signals=[])
        results = report(root)
        return results, _behaviour(results, plan, trajectories, gif)


def _of_policies(plan: Plan, source: Path, manifest: folder.Manifest, keys: list[str]) -> Plan:
    """Where the policies came from is part of what these results are, and so of their keys."""
    trained_by = folder.file_name("-".join(manifest["code"].values()))
    variants, worlds = [], {}
    for planned, key in zip(plan.experiment.variants, keys, strict=True):
        variant = planned.changed(code=f"{planned.code} policies {key} {trained_by}".strip())
        variants.append(variant)
        worlds[variant.key] = plan.worlds[planned.key]
    changes = {"variants": variants, "name": f"{source.resolve().name}-eval"}
    return replace(plan, experiment=plan.experiment.model_copy(update=changes), worlds=worlds)


def _left_to_play(
    root: Path, plan: Plan, source: Path, keys: list[str], format: int
) -> Iterator[Job]:
    """A seed that failed or never finished in training stays so."""
    for variant, key in zip(plan.experiment.variants, keys, strict=True):
        for seed in plan.experiment.settings.seed_list:
            saved, new = SeedFolder(source, key, seed), SeedFolder(root, variant.key, seed)
            if (result := saved.result()).status != "finished":
                new.write_result(replace(result, evaluations=[]))
            elif new.reopen() != "finished":
                steps, updates = (result.evaluations[-1][name] for name in ("env_steps", "updates"))
                yield Evaluation(root, variant, seed, saved, format, steps, updates)


def _behaviour(results: Results, plan: Plan, trajectories: bool, gif: bool) -> list[str]:
    root, variants, lines = results.path, plan.experiment.variants, []
    if not (trajectories or gif or any(v.config.env.kind == "line_world" for v in variants)):
        return []
    from seedsweep.experiment import behaviour  # needs torch

    seeds = [(v, list(entry.finished)) for v, entry in zip(variants, results.entries, strict=True)]
    for variant, finished in seeds:
        if variant.config.env.kind == "line_world":
            lines += [behaviour.greedy_path(root, variant, seed) for seed in finished[:PATHS_SHOWN]]
        if gif and finished:
            lines.append(f"Drew {behaviour.write_gif(root, variant, finished[0])}")
    if trajectories:
        tasks = [world.task for world in plan.worlds.values()]
        behaviour.write_trajectories(root, [(v, s) for v, own in seeds for s in own], tasks)
        lines.append(f"Wrote {root / 'trajectories.csv'}")
    return ["", *lines] if lines else []
