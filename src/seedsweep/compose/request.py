"""What the user asked for, as a validated `Experiment`."""

from pathlib import Path
from typing import Any

from seedsweep.compose.experiment_files import Header, read_drafts
from seedsweep.compose.files import find_experiment
from seedsweep.compose.layers import COMMAND_LINE, Layer
from seedsweep.compose.overrides import parse
from seedsweep.compose.presets import Presets
from seedsweep.compose.resolve import resolve, suitable_keys
from seedsweep.compose.spelling import choose
from seedsweep.compose.validation import validated
from seedsweep.compose.variants import MAX_VARIANTS, Draft, combinations
from seedsweep.config.experiment import Experiment, Variant, reference_path
from seedsweep.config.run import Settings
from seedsweep.errors import UserError

SMOKE_SEEDS = 2


def load(
    overrides: list[str],
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str = "config",
    values: dict[str, Any] | None = None,
) -> Experiment:
    """`values` are further overrides, already parsed."""
    presets = Presets(config_dir, config_name)
    given, swept = parse(overrides, multirun, presets.choices)
    given |= Layer.of(COMMAND_LINE, values).values
    path, shared = presets.experiment, presets.primary_layers()
    if (wanted := given.pop("experiment", None)) is not None:
        if path:
            raise UserError(
                f"{path} has no `defaults`, so it is an experiment, and experiment= is a second. "
                "Start it with `defaults: [config, _self_]`, and do not name it config.yaml."
            )
        path = find_experiment(str(wanted), config_dir)
    drafts, header = read_drafts(path, shared) if path else ([Draft(shared)], {})
    return assemble(presets, drafts, header, given, swept)


def assemble(
    presets: Presets,
    listed: list[Draft],
    header: Header,
    given: dict[str, Any],
    swept: dict[str, list[Any]],
) -> Experiment:
    """The `listed` variants of a file or a saved run, under the command line's overrides."""
    drafts = [draft for point in combinations(swept) for draft in _overridden(listed, given, point)]
    if len(drafts) > MAX_VARIANTS:
        raise UserError(f"{len(drafts):,} variants pass the limit of {MAX_VARIANTS:,}.")
    # Some of a file's keys may be meant for the environments that were left out.
    left_out = {draft.env for draft in listed if draft.env} - {draft.env for draft in drafts}
    suitable = suitable_keys(drafts + listed if left_out else drafts, presets)
    resolved = [resolve(draft, presets, suitable) for draft in drafts]
    variants = [_with_typed_keys_only(variant) if left_out else variant for variant, _ in resolved]
    settings = _common([settings for _, settings in resolved])
    if variants[0].config.smoke and "seeds" not in given:
        settings = settings.model_copy(update={"seeds": settings.seed_list[:SMOKE_SEEDS]})
    path = header.get("file")
    _check_reference(settings, path)
    is_single = not header and len(variants) == 1
    fields = header | {"settings": settings, "variants": variants, "is_single": is_single}
    for key in header.keys() & {"thresholds", "score_ranges"}:
        fields[key] = {env: value for env, value in header[key].items() if env not in left_out}
    return validated(Experiment, fields, lambda key: str(path or ""))


def _overridden(drafts: list[Draft], given: dict[str, Any], point: dict[str, Any]) -> list[Draft]:
    """Under the command line's values, at one point of a multirun."""
    has_environments = drafts[0].env and drafts[0].saved is None
    if has_environments and "env" in given | point:
        drafts = _in_environment(drafts, (given | point)["env"])
        given, point = _without_env(given), _without_env(point)
    layer = Layer(COMMAND_LINE, given)
    return [draft.with_layer(layer).varied(COMMAND_LINE, point) for draft in drafts]


def _without_env(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key != "env"}


def _in_environment(drafts: list[Draft], env: Any) -> list[Draft]:
    """`env=` picks one of an experiment's environments, with the settings that it has there."""
    names = dict.fromkeys(draft.env for draft in drafts if draft.env)
    try:
        name = choose("env", env, names)
    except UserError as error:
        raise UserError(f"{error} To run another, add it to the experiment's file.") from None
    return [draft for draft in drafts if draft.env == name]


def _with_typed_keys_only(variant: Variant) -> Variant:
    """Only the command line's keys are then refused for having no effect."""
    typed = {key: source for key, source in variant.given.items() if source == COMMAND_LINE}
    return variant.changed(given=typed)


def _common(settings: list[Settings]) -> Settings:
    for other in settings:
        for key, value in other:
            if value != getattr(settings[0], key):
                raise UserError(f"{key} differs between variants. Set it once, for all of them.")
    return settings[0]


def _check_reference(settings: Settings, experiment: Path | None) -> None:
    if not settings.reference:
        return
    if not experiment:
        raise UserError("reference= needs an experiment, as in experiment=headline.")
    table = reference_path(experiment)
    if settings.reference == "check" and not table.is_file():
        raise UserError(f"{table} does not exist yet. Make it with reference=update.")
