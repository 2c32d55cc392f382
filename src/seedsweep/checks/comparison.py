"""Refusing variants that could not be told apart, or not be compared fairly."""

from collections import Counter, defaultdict

from seedsweep.config.experiment import EVERY_ENV, Experiment, Variant
from seedsweep.errors import UserError, suggestion


def check(experiment: Experiment) -> None:
    _check_env_names(experiment)
    _check_distinct(experiment.variants)
    _check_budgets(experiment)
    _check_search(experiment)


def _check_env_names(experiment: Experiment) -> None:
    envs = {variant.env for variant in experiment.variants}
    for env in [*experiment.thresholds, *experiment.score_ranges]:
        if env != EVERY_ENV and env not in envs:
            raise UserError(
                f"In {experiment.file}: {env} is not an environment. {suggestion(env, envs)}"
            )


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


def _check_budgets(experiment: Experiment) -> None:
    """An experiment's variants share a budget and evaluation points, to be comparable."""
    first: dict[str, Variant] = {}
    for variant in experiment.variants:
        own, other = variant.config, first.setdefault(variant.env, variant).config
        is_shared = own.steps == other.steps and own.eval_points == other.eval_points
        if experiment.file and not own.smoke and not is_shared:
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
