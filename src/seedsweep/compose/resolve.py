"""One variant's layers, composed and validated."""

from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from seedsweep.compose import layers as layering
from seedsweep.compose.files import choose
from seedsweep.compose.layers import COMMAND_LINE, GROUPS, NAMING_KEYS
from seedsweep.compose.presets import Presets, Start
from seedsweep.compose.tuned import fitted_schedules
from seedsweep.compose.validation import explain, foreign_keys, validated
from seedsweep.compose.variants import Draft, label
from seedsweep.config.envs import AtariConfig, GymConfig, MinAtarConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config, Settings, flattened, merged
from seedsweep.errors import UserError


def shared_keys(drafts: list[Draft], presets: Presets) -> set[tuple[str, str]]:
    """The (source, key) pairs that suit some variant. The others may leave these out."""
    found = set()
    for draft in drafts:
        foreign = foreign_keys(_start(draft, presets).tree)
        for layer in draft.layers:
            found |= {(layer.source, key) for key in layer.values if _field(key) not in foreign}
    return found


def _field(key: str) -> str:
    return ".".join(key.split(".")[:2])


def resolve(
    draft: Draft, presets: Presets, shared: set[tuple[str, str]]
) -> tuple[Variant, Settings]:
    start = _start(draft, presets)
    foreign, layers = foreign_keys(start.tree), []
    for layer in draft.layers:
        left_out = {k for k in layer.values if _field(k) in foreign and (layer.source, k) in shared}
        layers.append(layer.without(left_out - draft.axes))
    tree, sources = layering.apply(start.tree, [*start.tuned, *layers])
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

    if str(switch := tree.pop("tuned", True)).lower() not in ("true", "false"):
        raise UserError(f"In {source_of('tuned')}: tuned={switch} should be true or false.")
    own = {key: tree.pop(key) for key in Settings.model_fields if key in tree}
    config, settings = validated(Config, tree, source_of), validated(Settings, own, source_of)
    config = _with_checked_eval_env(config, source_of)
    given = {key: layer.source for layer in [*start.own, *layers] for key in layer.values}
    _check_settings(settings, given)
    applied = {
        layer.source: {k: v for k, v in layer.values.items() if sources[k] == layer.source}
        for layer in start.tuned
    }
    if config.steps and draft.resolved is None and not start.is_paper:
        fitted = fitted_schedules(config.algo.model_dump(), config.steps, set(given))
        config = config.model_copy(update={"algo": config.algo.model_copy(update=fitted)})
        shorter = {f"algo.{name}": value for name, value in fitted.items()}
        applied = {s: {k: v for k, v in a.items() if k not in shorter} for s, a in applied.items()}
        applied["shorter schedules, to fit the budget"] = shorter
    if draft.resolved is None and "algo.name" not in given:
        config = _named_after_its_agent(config, presets)
    family = draft.name or config.algo.name
    name = family + label(draft.point)
    variant = Variant(
        env=draft.env or _env_name(config),
        name=name + label(draft.searched),
        config=config,
        tuned={source: keys for source, keys in applied.items() if keys},
        given=given,
        candidate_of=name if draft.searched else None,
        searched=draft.searched,
        varied=draft.point,
        family=family if draft.point else "",
    )
    return variant.changed(**draft.search_record), settings


def _named_after_its_agent(config: Config, presets: Presets) -> Config:
    """A user's agent is not the algorithm that it extends. A user's preset has its own name."""
    algo, path = config.algo, getattr(config.algo, "agent", None)
    if not path or f"algo/{algo.name}" in presets.own or f"algo/{algo.name}" not in presets.files:
        return config
    name = path.partition(":")[2] + ("" if algo.name == algo.kind else f" ({algo.name})")
    return config.model_copy(update={"algo": algo.model_copy(update={"name": name})})


def _check_settings(settings: Settings, given: dict[str, str]) -> None:
    idle = {}
    # A file's count of seeds may give way to a list on the command line.
    is_overruled = given.get("seeds") == COMMAND_LINE != given.get("first_seed")
    if isinstance(settings.seeds, list) and not is_overruled:
        idle["first_seed"] = "beside a list of seeds"
    # A file may keep settings for both executors.
    for key in (key for key, source in given.items() if source == COMMAND_LINE):
        if key.startswith("workers" if settings.executor == "slurm" else "slurm."):
            idle[key] = f"with executor={settings.executor}"
    for key in idle.keys() & given.keys():
        raise UserError(f"In {given[key]}: {key} has no effect {idle[key]}. Remove it.")


def _start(draft: Draft, presets: Presets) -> Start:
    if draft.resolved is None:
        return presets.start(draft.layers)
    for key in ("algo", "tuned", "env.protocol", *NAMING_KEYS):
        if layering.latest(draft.layers, key) is not None:
            raise UserError(f"A saved config keeps its {key}. Start a new run to change that.")
    tree = dict(draft.resolved)
    if (choice := layering.latest(draft.layers, "eval")) is not None:
        chosen = {"eval": choose("eval", choice, presets.choices("eval"))}
        preset = presets.composed(chosen)[0]["eval"]
        # A preset says how to evaluate. Where to evaluate stays as it was saved.
        tree["eval"] = preset | {
            key: preset[key] or tree["eval"][key] for key in ("env", "max_steps")
        }
    return Start(tree, [], [])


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
    if env.name is None and isinstance(env, MinAtarConfig):
        return f"minatar_{env.game}"
    if env.name is None and isinstance(env, GymConfig):
        return env.id.rpartition(":")[2]
    return env.name or (env.game if isinstance(env, AtariConfig) else env.kind)
