"""Validating every variant together, and finding how many workers fit."""

import re
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import loky

from seedsweep.config.experiment import EVERY_ENV, Experiment, Variant
from seedsweep.config.run import Settings
from seedsweep.envs.world import World
from seedsweep.errors import UserError, require_extra, suggestion
from seedsweep.experiment import gpus, idle_keys, memory, memory_limit, origin
from seedsweep.experiment.prepare import prepare
from seedsweep.experiment.sources import with_behaviour


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    worlds: dict[str, World]  # by variant key
    workers: int
    training: bool
    gpus: list[str]  # one for each local worker, if any variant needs one

    def seed_bytes(self, variant: Variant) -> float:
        return memory.per_seed(variant.config, self.worlds[variant.key], self.training)

    def peak_bytes(self) -> float:
        variants, seeds = self.experiment.variants, len(self.experiment.settings.seed_list)
        largest = max(map(self.seed_bytes, variants))
        return min(self.workers, len(variants) * seeds) * (memory.WORKER_BYTES + largest)


def make_plan(experiment: Experiment, context: Any = None, training: bool = True) -> Plan:
    """`context` is the fork server's, if there is one."""
    _check_tools(experiment.settings)
    variants, built, idle = [], [], []
    for draft in experiment.variants:
        try:
            variant, world, unused = prepare(draft, experiment.settings, training)
            if training and getattr(variant.config.algo, "init_from", None):
                searched = experiment.search.seed_list if variant.candidate_of else []
                seeds = experiment.settings.seed_list + searched
                variant = variant.changed(origin=origin.find(variant, world, seeds))
        except UserError as error:
            where = f"In {experiment.file}, variant {draft.name}: " if experiment.file else ""
            raise UserError(f"{where}{error}") from error
        variants.append(variant)
        built.append(world)
        idle.append(unused)
    idle_keys.check(variants, idle)
    variants = with_behaviour(variants, built, context)
    worlds = {variant.key: world for variant, world in zip(variants, built, strict=True)}
    envs, algos = ({v.env: 0 for v in variants}, {v.config.algo.name: 0 for v in variants})
    name = experiment.name or "-".join([*envs, *algos])
    if variants[0].config.smoke and not name.endswith("-smoke"):
        name += "-smoke"
    experiment = experiment.model_copy(update={"variants": variants, "name": name})
    experiment = experiment.model_copy(update={"baseline": _baseline(experiment)})
    for env in {*experiment.thresholds, *experiment.score_ranges} - {*envs, EVERY_ENV}:
        raise UserError(
            f"In {experiment.file}: {env} is not an environment. {suggestion(env, envs)}"
        )
    _check_distinct(variants)
    _check_fair(experiment)
    _check_search(experiment)
    workers, shared = _workers(experiment, worlds, training), []
    needs = [memory.on_gpu(v.config, worlds[v.key]) for v in variants if v.config.device == "cuda"]
    if needs and training and experiment.settings.executor == "local":
        shared = gpus.share(gpus.free_bytes(context), max(needs), workers)
    return Plan(experiment, worlds, len(shared) or workers, training, shared)


def _baseline(experiment: Experiment) -> str | None:
    """A variant that a grid or multirun has multiplied stands for its first setting."""
    wanted, names = experiment.baseline, [v.candidate_of or v.name for v in experiment.variants]
    if wanted is None or wanted in names:
        return wanted
    for name in names:
        if re.match(rf"{re.escape(wanted)} \S+=", name):
            return name
    raise UserError(
        f"In {experiment.file}: the baseline '{wanted}' is not a variant. "
        + suggestion(wanted, set(names))
    )


def _check_tools(settings: Settings) -> None:
    slurm = settings.executor == "slurm"
    if slurm:
        require_extra("slurm", "This run", "submitit")
    if settings.tensorboard:
        require_extra("tensorboard", "This run", "tensorboard")
    if settings.wandb:
        require_extra("wandb", "This run", "wandb")
    if slurm and not shutil.which("sbatch"):
        raise UserError("executor=slurm needs sbatch, which is not on this machine's PATH.")


def _check_distinct(variants: list[Variant]) -> None:
    seen: dict[str, Variant] = {}
    for variant in variants:
        if (first := seen.setdefault(variant.key, variant)) is not variant:
            raise UserError(
                f"The variants '{first.name}' ({first.env}) and '{variant.name}' ({variant.env}) "
                "resolve to the same config. Change or remove one."
            )
    (env, name), count = Counter((v.env, v.name) for v in variants).most_common(1)[0]
    if count > 1:
        raise UserError(f"Two variants are named '{name}' in {env}. Rename one.")


def _check_fair(experiment: Experiment) -> None:
    """An experiment's variants share a budget and a grid, so that they can be compared."""
    first: dict[str, Variant] = {}
    for variant in experiment.variants:
        own, other = variant.config, first.setdefault(variant.env, variant).config
        shared = (own.steps, own.episodes, own.grid) == (other.steps, other.episodes, other.grid)
        if experiment.file and not own.smoke and not shared:
            raise UserError(
                f"In {experiment.file}: '{first[variant.env].name}' and '{variant.name}' have "
                f"different budgets or evaluation periods in {variant.env}. "
                "Set steps (or episodes) and eval.every once, under base or the environment."
            )


def _check_search(experiment: Experiment) -> None:
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    for variant in experiment.variants:
        if variant.candidate_of:
            sizes[variant.env][variant.candidate_of] += 1
    for counts in sizes.values():
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{name} {count}" for name, count in counts.items())
            raise UserError(
                f"In {experiment.file}: the searches try different numbers of settings ({listed}). "
                "Give each the same number, or set search.samples."
            )
    if sizes and not set(experiment.search.seed_list).isdisjoint(experiment.settings.seed_list):
        raise UserError("The search and the table share seeds. Move search.first_seed.")


def _workers(experiment: Experiment, worlds: dict[str, World], training: bool) -> int:
    settings = experiment.settings
    need, name = max(
        (memory.per_seed(v.config, worlds[v.key], training), v.name) for v in experiment.variants
    )
    threads = max(variant.config.threads for variant in experiment.variants)
    if settings.executor == "slurm":
        available, workers = settings.slurm.memory_bytes(threads), settings.slurm.max_jobs
    else:
        available = memory_limit.available_bytes() * 0.9
        workers = settings.workers or max(1, loky.cpu_count() // threads)
    fitting = int(available // (need + memory.WORKER_BYTES))
    if fitting == 0:
        raise UserError(
            f"One seed of {name} needs {(need + memory.WORKER_BYTES) / 1e9:,.1f} GB, but "
            f"{available / 1e9:,.1f} GB is available. Lower algo.buffer_size, algo.hidden, "
            "algo.batch_size, algo.num_envs or algo.max_states; on Slurm, raise slurm.memory_gb."
        )
    return workers if settings.executor == "slurm" else min(workers, fitting)
