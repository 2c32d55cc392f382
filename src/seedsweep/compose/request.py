"""What the user asked for, as a validated `Experiment`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from seedsweep.compose import layers as layering
from seedsweep.compose.files import find_experiment, read_yaml
from seedsweep.compose.layers import COMMAND_LINE, GROUPS, MAX_VARIANTS, Layer
from seedsweep.compose.presets import Presets
from seedsweep.compose.resolve import resolve
from seedsweep.compose.validation import validated
from seedsweep.compose.variants import Draft, drafts_of
from seedsweep.config.experiment import Experiment, ExperimentFile, reference_path
from seedsweep.config.run import Settings, flattened
from seedsweep.errors import UserError

SHARED_KEYS = (*Settings.model_fields, "steps", "episodes")  # allowed at an experiment's top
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
    parsed, swept = layering.parse(overrides, multirun)
    given = parsed.values | flattened(values or {})
    wanted = given.pop("experiment", None)
    path = find_experiment(str(wanted), config_dir) if wanted else None
    drafts, header = _drafts(presets, path)
    _check_environment_names(header, drafts, path)
    drafts = [replace(d, layers=[*d.layers, Layer(COMMAND_LINE, given)]) for d in drafts]
    if "env" in given or "env" in swept:
        drafts = _in_environment(drafts, given.get("env"))
    drafts = [d.varied(COMMAND_LINE, row) for d in drafts for row in layering.combinations(swept)]
    if len(drafts) > MAX_VARIANTS:
        raise UserError(f"{len(drafts):,} variants pass the limit of {MAX_VARIANTS:,}.")
    variants, all_settings = zip(*(resolve(draft, presets) for draft in drafts), strict=True)
    settings = _common(all_settings)
    if variants[0].config.smoke and "seeds" not in given:
        settings = settings.model_copy(update={"seeds": settings.seed_list[:SMOKE_SEEDS]})
    if settings.reference and path is None:
        raise UserError("reference= needs an experiment, as in experiment=headline.")
    if settings.reference == "check" and path and not reference_path(path).is_file():
        raise UserError(
            f"{reference_path(path)} does not exist yet. Make it with reference=update."
        )
    is_single = not header and len(variants) == 1
    if not isinstance(threshold := header.get("thresholds"), dict):
        threshold = {} if threshold is None else {variant.env: threshold for variant in variants}
    header |= {"thresholds": threshold, "settings": settings, "variants": variants}
    return validated(Experiment, header | {"is_single": is_single}, lambda key: str(path))


def _drafts(presets: Presets, path: Path | None) -> tuple[list[Draft], dict[str, Any]]:
    shared = []
    if primary := presets.own.get(presets.primary):
        content = read_yaml(primary)
        if "defaults" in content:  # its own keys win over tuned values
            shared = [Layer.of(str(primary), {k: v for k, v in content.items() if k != "defaults"})]
        elif path is None:
            path = primary
            presets.use_shipped_primary()
    if path is None:
        return [Draft(shared)], {}
    content = read_yaml(path)
    if "resolved" in content or _is_resolved(content):
        return _saved_drafts(content, path)
    top = {key: content.pop(key) for key in list(content) if key.split(".")[0] in SHARED_KEYS}
    _check_names(content, path)
    file = validated(ExperimentFile, content, lambda key: str(path))
    header = {"name": path.stem, "file": path, "thresholds": file.threshold}
    header |= {"score_ranges": file.score_ranges}
    header |= {"question": file.question, "baseline": file.baseline, "search": file.search}
    return list(drafts_of(file, path, [*shared, Layer.of(str(path), top)])), header


def _is_resolved(content: dict[str, Any]) -> bool:
    return all(isinstance(content.get(group), dict) for group in GROUPS)


def _saved_drafts(content: dict[str, Any], path: Path) -> tuple[list[Draft], dict[str, Any]]:
    """A config.yaml from an output folder."""
    if "resolved" not in content:
        return [Draft([Layer(str(path))], resolved=content)], {}
    header = {key: content.pop(key) for key in list(content) if key in Experiment.model_fields}
    saved = content.pop("resolved")
    layers = [Layer(str(path))]
    return [Draft(layers, v["env"], v["name"], "", content | v["config"]) for v in saved], header


def _check_names(content: dict[str, Any], path: Path) -> None:
    variants = content.get("variants")
    for name in variants if isinstance(variants, dict) else ():
        if isinstance(name, bool):
            raise UserError(
                f"In {path}: YAML reads on, off, yes and no as switches. Quote the name."
            )
        if not str(name).isprintable():
            raise UserError(f"In {path}: the variant name {name!r} holds a control character.")
        if str(name) in (*GROUPS, "grid") or str(name).startswith(("algo.", "env.", "eval.")):
            raise UserError(f"In {path}: {name} is a setting. Indent it under a variant's name.")


def _check_environment_names(
    header: dict[str, Any], drafts: list[Draft], path: Path | None
) -> None:
    envs = {draft.env for draft in drafts if draft.env}
    for table in (header.get("thresholds"), header.get("score_ranges")):
        for name in table if isinstance(table, dict) and drafts[0].resolved is None else ():
            if name not in envs:
                raise UserError(f"In {path}: {name} is not among the file's environments.")


def _in_environment(drafts: list[Draft], env: Any) -> list[Draft]:
    """`env=` picks one of an experiment's environments, or else replaces them all."""
    for name in {
        draft.env for draft in drafts if draft.env and draft.env.lower() == str(env).lower()
    }:
        kept = [draft for draft in drafts if draft.env == name]
        rest = {key: value for key, value in kept[0].layers[-1].values.items() if key != "env"}
        return [replace(d, layers=[*d.layers[:-1], Layer(COMMAND_LINE, rest)]) for d in kept]
    own = f"environment {drafts[0].env}"
    return [
        replace(d, env=None, layers=[layer for layer in d.layers if not layer.source.endswith(own)])
        for d in drafts
        if d.env == drafts[0].env
    ]


def _common(settings: tuple[Settings, ...]) -> Settings:
    for other in settings:
        for key, value in other:
            if value != getattr(settings[0], key):
                raise UserError(f"{key} differs between variants. Set it once, for all of them.")
    return settings[0]
