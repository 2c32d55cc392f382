"""What the user asked for, as a validated `Experiment`."""

from pathlib import Path
from typing import Any

from seedsweep.compose import layers as layering
from seedsweep.compose.experiment_files import read_drafts
from seedsweep.compose.files import choose, find_experiment
from seedsweep.compose.layers import COMMAND_LINE, MAX_VARIANTS, Layer
from seedsweep.compose.presets import Presets
from seedsweep.compose.resolve import resolve, shared_keys
from seedsweep.compose.validation import validated
from seedsweep.compose.variants import Draft
from seedsweep.config.experiment import Experiment, Variant, reference_path
from seedsweep.config.run import Settings, flattened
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
    parsed, swept = layering.parse(overrides, multirun, presets.choices)
    given = parsed.values | flattened(values or {})
    wanted = given.pop("experiment", None)
    path = None if wanted is None else find_experiment(str(wanted), config_dir)
    return assemble(presets, *read_drafts(presets, path), given, swept)


def assemble(
    presets: Presets,
    listed: list[Draft],
    header: dict[str, Any],
    given: dict[str, Any],
    swept: dict[str, list[Any]],
) -> Experiment:
    """The variants of a file or a saved run, under the command line's overrides."""
    path = header.get("file")
    drafts = [d for row in layering.combinations(swept) for d in _overridden(listed, given, row)]
    left_out = {draft.env for draft in listed} - {draft.env for draft in drafts}
    for key in header.keys() & {"thresholds", "score_ranges"}:
        header[key] = {env: value for env, value in header[key].items() if env not in left_out}
    if len(drafts) > MAX_VARIANTS:
        raise UserError(f"{len(drafts):,} variants pass the limit of {MAX_VARIANTS:,}.")
    shared = shared_keys(drafts + listed if left_out - {None} else drafts, presets)
    variants, all_settings = zip(*(resolve(d, presets, shared) for d in drafts), strict=True)
    if left_out - {None}:  # the file's keys may be meant for the environments that were left out
        variants = tuple(map(_with_typed_keys_only, variants))
    settings = _common(all_settings)
    if variants[0].config.smoke and "seeds" not in given:
        settings = settings.model_copy(update={"seeds": settings.seed_list[:SMOKE_SEEDS]})
    if settings.reference and "file" not in header:
        raise UserError("reference= needs an experiment, as in experiment=headline.")
    if settings.reference == "check" and path and not reference_path(path).is_file():
        raise UserError(
            f"{reference_path(path)} does not exist yet. Make it with reference=update."
        )
    is_single = not header and len(variants) == 1
    header |= {"settings": settings, "variants": variants}
    return validated(Experiment, header | {"is_single": is_single}, lambda key: str(path or ""))


def _with_typed_keys_only(variant: Variant) -> Variant:
    return variant.changed(given={k: s for k, s in variant.given.items() if s == COMMAND_LINE})


def _overridden(drafts: list[Draft], fixed: dict[str, Any], swept: dict[str, Any]) -> list[Draft]:
    fixed, swept = dict(fixed), dict(swept)
    if drafts[0].env and drafts[0].resolved is None and "env" in fixed | swept:
        wanted = swept.pop("env", fixed.pop("env", None))
        drafts = _in_environment(drafts, wanted)
    layer = Layer(COMMAND_LINE, fixed)
    return [draft.with_layer(layer).varied(COMMAND_LINE, swept) for draft in drafts]


def _in_environment(drafts: list[Draft], env: Any) -> list[Draft]:
    """`env=` picks one of an experiment's environments, with the settings that it has there."""
    names = dict.fromkeys(draft.env for draft in drafts if draft.env)
    try:
        name = choose("env", env, names)
    except UserError as error:
        raise UserError(f"{error} To run another, add it to the experiment's file.") from None
    return [draft for draft in drafts if draft.env == name]


def _common(settings: tuple[Settings, ...]) -> Settings:
    for other in settings:
        for key, value in other:
            if value != getattr(settings[0], key):
                raise UserError(f"{key} differs between variants. Set it once, for all of them.")
    return settings[0]
