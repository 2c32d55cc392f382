"""One variant's layers, composed and validated."""

import functools
from typing import Any

from hydra.core.utils import setup_globals
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from seedsweep.compose.layers import COMMAND_LINE, GROUPS, Layer, apply, latest
from seedsweep.compose.presets import Presets, Start
from seedsweep.compose.spelling import choose
from seedsweep.compose.tuned import fitted_schedules
from seedsweep.compose.validation import SourceOf, explain, is_foreign, validated
from seedsweep.compose.variants import NAMING_KEYS, Draft, label
from seedsweep.config.envs import AtariConfig, EnvConfig, GymConfig, MinAtarConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config, Settings
from seedsweep.config.trees import flattened, merged
from seedsweep.errors import UserError

FITTED = "shorter schedules, to fit the budget"  # listed beside the tuned files


def suitable_keys(drafts: list[Draft], presets: Presets) -> set[tuple[str, str]]:
    """The (source, key) pairs that suit some variant. The others may leave these out."""
    found = set()
    for draft in drafts:
        tree = _start(draft, presets).tree
        for layer in draft.layers:
            found |= {(layer.source, key) for key in layer.values if not is_foreign(key, tree)}
    return found


def resolve(
    draft: Draft, presets: Presets, suitable: set[tuple[str, str]]
) -> tuple[Variant, Settings]:
    start, layers = _start(draft, presets), []
    for layer in draft.layers:
        foreign = {key for key in layer.values if is_foreign(key, start.tree)}
        for_others = {key for key in foreign if (layer.source, key) in suitable}
        layers.append(layer.without(for_others - draft.axes))
    tree, sources = apply(start.tree, [*start.tuned, *layers])
    source_of = functools.partial(_source_of, draft, start, sources)
    config, settings = _validated(_interpolated(tree), source_of)
    given = {key: layer.source for layer in [*start.own, *layers] for key in layer.values}
    _check_settings(settings, given)

    fitted = {}
    if draft.saved is None:
        if config.steps and not start.is_paper:
            fitted = fitted_schedules(config.algo.model_dump(), config.steps, set(given))
        name = config.algo.name if "algo.name" in given else _algo_name(config, presets)
        algo = config.algo.model_copy(update=fitted | {"name": name})
        config = config.model_copy(update={"algo": algo})

    family = draft.name or config.algo.name
    name = family + label(draft.point)
    variant = Variant(
        env=draft.env or _env_name(config.env),
        name=name + label(draft.searched),
        config=config,
        tuned=_tuned_in_effect(start.tuned, sources, flattened({"algo": fitted})),
        given=given,
        candidate_of=name if draft.searched else None,
        searched=draft.searched,
        varied=draft.point,
        family=family if draft.point else "",
    )
    return variant.changed(**draft.place_in_search), settings


def _start(draft: Draft, presets: Presets) -> Start:
    if draft.saved is None:
        return presets.start(draft.layers)
    for key in ("algo", "tuned", "env.protocol", *NAMING_KEYS):
        if latest(draft.layers, key) is not None:
            raise UserError(f"A saved config keeps its {key}. Start a new run to change that.")
    tree = dict(draft.saved)
    if (wanted := latest(draft.layers, "eval")) is not None:
        preset = presets.composed(eval=choose("eval", wanted, presets.choices("eval"))).tree["eval"]
        # A preset says how to evaluate. Where to evaluate stays as it was saved.
        where = {key: preset[key] or tree["eval"][key] for key in ("env", "max_steps")}
        tree["eval"] = preset | where
    return Start(tree, presets=[], tuned=[], own=[])


def _source_of(draft: Draft, start: Start, sources: dict[str, str], key: str) -> str | None:
    """Where a key or a section was last set, for an error message."""
    if key in ("", *GROUPS):  # the fault lies between keys, so name the variant
        return next((layer.source for layer in draft.layers if ", variant" in layer.source), None)
    for name, source in reversed(sources.items()):
        if name == key or name.startswith(f"{key}."):
            return source
    if draft.saved:
        return draft.layers[0].source
    return next((layer.source for layer in reversed(start.presets) if key in layer.values), None)


def _interpolated(tree: dict[str, Any]) -> dict[str, Any]:
    flat = flattened(tree)
    for key, value in flat.items():
        if value == "???":
            raise UserError(f"{key} needs a value: add {key}=...")
    if not any("${" in str(value) for value in flat.values()):  # OmegaConf is slow
        return tree
    setup_globals()  # Hydra's resolvers, such as ${now:%Y}
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(tree), resolve=True)
    except OmegaConfBaseException as error:
        problem = str(error).splitlines()[0]
        raise UserError(f"{error.full_key}: {problem}. For a plain ${{, write \\${{.") from None
    return dict(resolved)


def _validated(tree: dict[str, Any], source_of: SourceOf) -> tuple[Config, Settings]:
    if str(switch := tree.pop("tuned", True)).lower() not in ("true", "false"):
        raise UserError(f"In {source_of('tuned')}: tuned={switch} should be true or false.")
    section = {key: tree.pop(key) for key in Settings.model_fields if key in tree}
    config, settings = validated(Config, tree, source_of), validated(Settings, section, source_of)
    return _with_checked_eval_env(config, source_of), settings


def _with_checked_eval_env(config: Config, source_of: SourceOf) -> Config:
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


def _check_settings(settings: Settings, given: dict[str, str]) -> None:
    """Refuse a setting that can have no effect."""
    typed = [key for key, source in given.items() if source == COMMAND_LINE]
    # A file's count of seeds may give way to a list on the command line.
    is_overruled = "seeds" in typed and "first_seed" not in typed
    if isinstance(settings.seeds, list) and "first_seed" in given and not is_overruled:
        raise UserError(
            f"In {given['first_seed']}: first_seed has no effect beside a list of seeds. Remove it."
        )
    for key in typed:  # a file may keep settings for both executors
        if key.startswith("workers" if settings.executor == "slurm" else "slurm."):
            raise UserError(
                f"In {given[key]}: {key} has no effect with executor={settings.executor}. "
                "Remove it."
            )


def _tuned_in_effect(
    tuned: list[Layer], sources: dict[str, str], fitted: dict[str, int]
) -> dict[str, dict[str, Any]]:
    """By source, the values that nothing later has replaced."""
    sources = sources | dict.fromkeys(fitted, FITTED)
    found: dict[str, dict[str, Any]] = {}
    for layer in [*tuned, Layer(FITTED, fitted)]:
        for key, value in layer.values.items():
            if sources.get(key) == layer.source:
                found.setdefault(layer.source, {})[key] = value
    return found


def _algo_name(config: Config, presets: Presets) -> str:
    """A user's agent on one of our presets is named after its class."""
    algo, agent = config.algo, getattr(config.algo, "agent", None)
    preset = f"algo/{algo.name}"
    if not agent or preset in presets.own or preset not in presets.files:
        return algo.name
    class_name = agent.partition(":")[2]
    return class_name if algo.name == algo.kind else f"{class_name} ({algo.name})"


def _env_name(env: EnvConfig) -> str:
    if env.name is None and isinstance(env, MinAtarConfig):
        return f"minatar_{env.game}"
    if env.name is None and isinstance(env, GymConfig):
        return env.id.rpartition(":")[2]
    return env.name or (env.game if isinstance(env, AtariConfig) else env.kind)
