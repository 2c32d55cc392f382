"""A request becomes a plan: all that is known, and all that can be refused, before training."""

import re
from dataclasses import dataclass
from multiprocessing.context import BaseContext

import loky

from seedsweep.checks import comparison, idle_keys
from seedsweep.checks.settings import check_tools
from seedsweep.config.experiment import Experiment, Variant
from seedsweep.envs.world import World
from seedsweep.errors import UserError, suggestion
from seedsweep.planning import fingerprints, gpus, memory, memory_limit, origin
from seedsweep.planning.prepare import Prepared, prepare


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    worlds: dict[str, World]  # by variant key
    workers: int
    gpus: list[str]  # one for each local worker, if any variant needs one
    fork_server: BaseContext | None

    def seed_bytes(self, variant: Variant) -> float:
        return memory.per_seed(variant.config, self.worlds[variant.key])

    def peak_bytes(self) -> float:
        variants, seeds = self.experiment.variants, len(self.experiment.settings.seed_list)
        largest = max(map(self.seed_bytes, variants))
        return min(self.workers, len(variants) * seeds) * (memory.WORKER_BYTES + largest)


def make_plan(
    request: Experiment, fork_server: BaseContext | None = None, training: bool = True
) -> Plan:
    """Without `training`, the plan is to evaluate saved policies."""
    check_tools(request.settings)
    prepared = [_prepare(request, variant, training) for variant in request.variants]
    variants, built, idle = zip(*prepared, strict=True)
    idle_keys.check(variants, idle)
    identified = fingerprints.added_to(variants, built, fork_server)
    experiment = _with_variants(request, identified)
    comparison.check(experiment)

    worlds = {variant.key: world for variant, world in zip(identified, built, strict=True)}
    workers, shared = _workers(experiment, worlds, training), []
    on_gpu = [variant for variant in identified if variant.config.device == "cuda"]
    if on_gpu and not training:
        workers = 1
    elif on_gpu and experiment.settings.executor == "local":
        need = max(memory.on_gpu(variant.config, worlds[variant.key]) for variant in on_gpu)
        shared = gpus.share(gpus.free_bytes(fork_server), need, workers)
    return Plan(experiment, worlds, len(shared) or workers, shared, fork_server)


def _prepare(request: Experiment, draft: Variant, training: bool) -> Prepared:
    try:
        variant, world, idle = prepare(draft, request.settings, training)
        if training and getattr(variant.config.algo, "init_from", None):
            searched = request.search.seed_list if variant.candidate_of else []
            seeds = request.settings.seed_list + searched
            variant = variant.changed(origin=origin.find(variant, world, seeds))
    except UserError as error:
        if not request.file:
            raise
        raise type(error)(f"In {request.file}, variant {draft.name}: {error}") from error
    return Prepared(variant, world, idle)


def _with_variants(request: Experiment, variants: list[Variant]) -> Experiment:
    """Its name and its baseline follow from them."""
    envs = dict.fromkeys(variant.env for variant in variants)
    algos = dict.fromkeys(variant.config.algo.name for variant in variants)
    name = request.name or "-".join([*envs, *algos])
    if variants[0].config.smoke and not name.endswith("-smoke"):
        name += "-smoke"
    changes = {"variants": variants, "name": name, "baseline": _baseline(request)}
    return request.model_copy(update=changes)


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


def _workers(experiment: Experiment, worlds: dict[str, World], training: bool) -> int:
    """As many as were asked for, or as there are cores, and no more than fit in memory."""
    settings, variants = experiment.settings, experiment.variants
    need, name = max((memory.per_seed(v.config, worlds[v.key], training), v.name) for v in variants)
    need += memory.WORKER_BYTES
    threads = max(variant.config.threads for variant in variants)
    on_slurm = settings.executor == "slurm"
    if on_slurm:
        available = settings.slurm.memory_bytes(threads)
    else:
        available = memory.USABLE_SHARE * memory_limit.available_bytes()
    if need > available:
        raise UserError(
            f"One seed of {name} needs {need / 1e9:,.1f} GB, but "
            f"{available / 1e9:,.1f} GB is available. Lower algo.buffer_size, algo.hidden, "
            "algo.batch_size, algo.num_envs or algo.max_states; on Slurm, raise slurm.memory_gb."
        )
    if on_slurm:
        return settings.slurm.max_jobs
    wanted: int = settings.workers or max(1, loky.cpu_count() // threads)
    return min(wanted, int(available // need))
