"""Saved policies under another protocol. The results go to a folder of their own."""

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from seedsweep import jit
from seedsweep.config.experiment import Experiment, Variant
from seedsweep.envs import isolation
from seedsweep.errors import SeedFailed, UserError
from seedsweep.experiment import behaviour
from seedsweep.experiment.describe import record
from seedsweep.experiment.memory import without_replay
from seedsweep.experiment.plan import Plan, make_plan
from seedsweep.experiment.sources import is_edited, pointing_to_copy
from seedsweep.report.publish import publish
from seedsweep.report.results import Results
from seedsweep.store import folder, inputs, snapshots
from seedsweep.store.seeds import SeedFolder
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.recorder import Recorder, new_trainer
from seedsweep.sweep.worker import prepare_torch

PATHS_SHOWN = 3  # seeds per variant


def evaluate(
    source: Path, experiment: Experiment, command: str, trajectories: bool, gif: bool
) -> tuple[Results, list[str]]:
    """The results, and lines that describe the policies' behaviour."""
    with pointing_to_copy(source, manifest := folder.read_manifest(source)):
        plan = make_plan(experiment, training=False)
    if "evaluated" in manifest:
        raise UserError(
            f"{source} holds an evaluation. Give the folder that trained: {manifest['evaluated']}"
        )
    by_name = {(saved["env"], saved["name"]): saved for saved in manifest["variants"]}
    sources = [by_name[variant.env, variant.name] for variant in experiment.variants]
    origins = [saved["key"] for saved in sources]
    # Where the policies came from is part of what these results are.
    trained_by = folder.file_name("-".join(manifest["code"].values()))
    variants = [
        variant.changed(code=f"{variant.code} policies {origin} {trained_by}".strip())
        for variant, origin in zip(plan.experiment.variants, origins, strict=True)
    ]
    seeds = experiment.settings.seed_list
    if not any(SeedFolder(source, key, seed).policy.exists() for key in origins for seed in seeds):
        raise UserError(f"{source} has no saved policy for these seeds.")
    name = f"{source.resolve().name}-eval"
    root, _ = folder.choose(experiment.settings.out, name, variants)
    with folder.owning(root, variants):
        described = plan.experiment.model_copy(update={"variants": variants, "name": name})
        smoke = any(saved["config"]["smoke"] for saved in sources)
        edited = any(
            is_edited(v.config, saved["code"], manifest[folder.FORMAT_KEY])
            for v, saved in zip(plan.experiment.variants, sources, strict=True)
        )
        notes = {"evaluated": str(source), "smoke": smoke, "edited": edited}
        record(root, described, variants, command=command, **notes)
        for variant, origin in zip(variants, origins, strict=True):
            for seed in seeds:
                job = Job(root, variant, seed, {}, 0)
                _evaluate_seed(job, SeedFolder(source, origin, seed), manifest[folder.FORMAT_KEY])
        results = publish(root, owner=True)
        return results, _behaviour(results, variants, plan, trajectories, gif)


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
        trainer.loop.clock["steps"], trainer.loop.clock["updates"] = (
            last["env_steps"],
            last["updates"],
        )
        trainer.evaluations_done = len(trainer.grid) - 1
        try:
            for event in trainer.evaluate():
                recorder.take(event)
            recorder.finish()
        except SeedFailed as failure:
            recorder.fail(str(failure))


def _behaviour(
    results: Results, variants: list[Variant], plan: Plan, trajectories: bool, gif: bool
) -> list[str]:
    root, lines = results.path, []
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
