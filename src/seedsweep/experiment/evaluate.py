"""Saved policies under another protocol. The results go to a folder of their own."""

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from seedsweep import jit
from seedsweep.config.experiment import Experiment
from seedsweep.envs import isolation
from seedsweep.errors import SeedFailed, UserError
from seedsweep.experiment import behaviour, describe
from seedsweep.planning.memory import without_replay
from seedsweep.planning.plan import Plan, make_plan
from seedsweep.report.publish import publish
from seedsweep.report.results import Results
from seedsweep.store import folder, inputs, record, snapshots, sources
from seedsweep.store.seeds import SeedFolder
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.recorder import Recorder, new_trainer
from seedsweep.sweep.worker import prepare_torch

PATHS_SHOWN = 3  # seeds per variant


def evaluate(
    source: Path, request: Experiment, command: str, trajectories: bool, gif: bool
) -> tuple[Results, list[str]]:
    """The results, and lines that describe the policies' behaviour."""
    manifest = folder.read_manifest(source)
    with sources.pointing_to_copy(source, manifest):
        plan = make_plan(request, training=False)
    if "evaluated" in manifest:
        raise UserError(
            f"{source} holds an evaluation. Give the folder that trained: {manifest['evaluated']}"
        )
    by_name = {(saved["env"], saved["name"]): saved for saved in manifest["variants"]}
    trained = [by_name[variant.env, variant.name] for variant in request.variants]
    keys, seeds = [saved["key"] for saved in trained], request.settings.seed_list
    if not any(SeedFolder(source, key, seed).policy.exists() for key in keys for seed in seeds):
        raise UserError(f"{source} has no saved policy for these seeds.")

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
        for variant, key in zip(variants, keys, strict=True):
            for seed in seeds:
                job = Job(root, variant, seed, code={}, checkpoint_seconds=0)
                _evaluate_seed(job, SeedFolder(source, key, seed), format)
        results = publish(root, owner=True)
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


def _evaluate_seed(job: Job, saved: SeedFolder, format: int) -> None:
    """A seed that failed or never finished in training stays so."""
    if (trained := saved.result()).status != "finished":
        job.folder.write_result(replace(trained, evaluations=[]))
    if trained.status != "finished" or job.folder.result().status == "finished":
        return
    prepare_torch(job.variant.config.threads)
    inputs.watcher().ignored |= {job.root.absolute(), jit.CACHE}
    trainer, last = new_trainer(job, without_replay(job.variant.config)), trained.evaluations[-1]
    with (
        isolation.process_kept(),
        contextlib.closing(Recorder(job, trainer, time.monotonic())) as recorder,
    ):
        snapshots.restore_policy(trainer.agent, saved, format)
        trainer.loop.clock["steps"] = last["env_steps"]
        trainer.loop.clock["updates"] = last["updates"]
        trainer.evaluations_done = len(trainer.eval_points) - 1
        try:
            for event in trainer.evaluate():
                recorder.take(event)
            recorder.finish()
        except SeedFailed as failure:
            recorder.fail(str(failure))


def _behaviour(results: Results, plan: Plan, trajectories: bool, gif: bool) -> list[str]:
    root, variants, lines = results.path, plan.experiment.variants, []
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
