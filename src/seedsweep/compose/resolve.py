"""One variant's layers, composed and validated."""

from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from seedsweep.compose import layers as layering
from seedsweep.compose.files import choose
from seedsweep.compose.layers import GROUPS, NAMING_KEYS, Layer
from seedsweep.compose.presets import Presets
from seedsweep.compose.validation import explain, validated
from seedsweep.compose.variants import Draft, label
from seedsweep.config.envs import AtariConfig, GymConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config, Settings, flattened, merged
from seedsweep.errors import UserError


def resolve(draft: Draft, presets: Presets) -> tuple[Variant, Settings]:
    start, tuned = _start(draft, presets)
    tree, sources = layering.apply(start, [*tuned, *draft.layers])
    tree = _interpolated(tree)

    def source_of(key: str) -> str | None:
        near = [source for name, source in sources.items() if f"{name}.".startswith(f"{key}.")]
        if key in ("", *GROUPS):
            return next(
                (layer.source for layer in draft.layers if ", variant" in layer.source), None
            )
        if near or draft.resolved:
            return near[-1] if near else draft.layers[0].source
        return presets.file_that_sets(key, tree)

    own = {key: tree.pop(key) for key in Settings.model_fields if key in tree}
    config, settings = validated(Config, tree, source_of), validated(Settings, own, source_of)
    config = _with_checked_eval_env(config, source_of)
    applied = {
        layer.source: {k: v for k, v in layer.values.items() if sources[k] == layer.source}
        for layer in tuned
    }
    name = (draft.name or config.algo.name) + draft.suffix
    variant = Variant(
        env=draft.env or _env_name(config),
        name=name + label(draft.searched),
        config=config,
        tuned={source: keys for source, keys in applied.items() if keys},
        searched=draft.searched,
        candidate_of=name if draft.searched else None,
    )
    return variant, settings


def _start(draft: Draft, presets: Presets) -> tuple[dict[str, Any], list[Layer]]:
    if draft.resolved is None:
        return presets.start(draft.layers)
    for key in ("algo", "env.protocol", *NAMING_KEYS):
        if layering.latest(draft.layers, key) is not None:
            raise UserError(f"A saved config keeps its {key}. Start a new run to change that.")
    tree = dict(draft.resolved)
    if (choice := layering.latest(draft.layers, "eval")) is not None:
        preset = presets.composed({"eval": choose("eval", choice, presets.choices("eval"))})["eval"]
        # A preset says how to evaluate. Where to evaluate stays as it was saved.
        tree["eval"] = preset | {
            key: preset[key] or tree["eval"][key] for key in ("env", "max_steps")
        }
    return tree, []


def _interpolated(tree: dict[str, Any]) -> dict[str, Any]:
    flat = flattened(tree)
    for key, value in flat.items():
        if value == "???":
            raise UserError(f"{key} needs a value: add {key}=...")
    if not any("${" in str(value) for value in flat.values()):
        return tree
    try:
        return dict(OmegaConf.to_container(OmegaConf.create(tree), resolve=True))  # type: ignore[arg-type]
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def _with_checked_eval_env(config: Config, source_of: Any) -> Config:
    """Keep only real changes, spelled as the environment's own keys are."""
    if not config.eval.env:
        return config
    trained = config.env.model_dump()
    try:
        changed = config.eval_env.model_dump()
    except ValidationError as error:
        tree = merged(trained, config.eval.env)
        raise UserError(explain(error, tree, source_of, type(config.env), "eval.env.")) from None
    changes = {key: changed[key] for key in config.eval.env if changed[key] != trained[key]}
    return config.model_copy(update={"eval": config.eval.model_copy(update={"env": changes})})


def _env_name(config: Config) -> str:
    env = config.env
    if env.name is None and isinstance(env, GymConfig):
        return env.id.rpartition(":")[2]
    return env.name or (env.game if isinstance(env, AtariConfig) else env.kind)
