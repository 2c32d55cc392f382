"""Expanding an experiment file, grids and searches into one stack of layers per variant."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seedsweep.compose.layers import NAMING_KEYS, Layer, combinations
from seedsweep.config.experiment import ExperimentFile, Search
from seedsweep.config.run import flattened
from seedsweep.errors import UserError

DISTRIBUTIONS = ("uniform", "log_uniform")


@dataclass(frozen=True)
class Draft:
    """A variant before composition. Names left as None come from its config."""

    layers: list[Layer]
    env: str | None = None
    name: str | None = None
    point: dict[str, Any] = field(
        default_factory=dict
    )  # in a grid or multirun, if its name says so
    resolved: dict[str, Any] | None = None  # a saved config, to which no preset applies
    searched: dict[str, Any] = field(default_factory=dict)
    search_record: dict[str, Any] = field(default_factory=dict)  # of a saved winner
    axes: frozenset[str] = frozenset()  # the keys whose values its name states

    def with_layer(self, layer: Layer) -> "Draft":
        """Names must stay true: a grid's key is fixed, and a new environment renames."""
        if clash := self.axes & layer.values.keys():
            raise UserError(
                f"In {layer.source}: {min(clash)} is already varied by a grid or search of "
                f"variant {self.name}. Change it there."
            )
        renamed = self.resolved is None and not layer.values.keys().isdisjoint(NAMING_KEYS)
        return replace(self, layers=[*self.layers, layer], env=None if renamed else self.env)

    def varied(self, source: str, values: dict[str, Any]) -> "Draft":
        unsaid = (*NAMING_KEYS, "algo") if self.name is None else NAMING_KEYS
        point = {key: value for key, value in values.items() if key not in unsaid}
        draft = self.with_layer(Layer.of(source, values))
        return replace(draft, point=self.point | point, axes=self.axes.union(values))


def label(values: dict[str, Any]) -> str:
    """` lr=0.001 env.size=5`, to follow a name."""
    shown = {key: str(value).replace(" ", "") for key, value in values.items()}
    return "".join(f" {key.removeprefix('algo.')}={value}" for key, value in shown.items())


def drafts_of(file: ExperimentFile, path: Path, shared: list[Layer]) -> Iterator[Draft]:
    environments: Any = file.environments or [None]
    for env in environments:
        layers = [*shared, Layer.of(f"{path}, base", file.base)]
        if env is not None:
            own = environments[env] if isinstance(environments, dict) else None
            layer = Layer.of(f"{path}, environment {env}", own)
            layers.append(Layer(layer.source, {"env": env} | layer.values))
        for name, overrides in file.variants.items():
            yield from _expand(Draft(layers, env, name), overrides or {}, path, file.search)


def _expand(draft: Draft, overrides: dict[str, Any], path: Path, search: Search) -> Iterator[Draft]:
    source = f"{path}, variant {draft.name}"
    fixed = {key: value for key, value in overrides.items() if key not in ("grid", "search")}
    draft = draft.with_layer(Layer.of(source, fixed))
    space = Layer.of(source, overrides.get("search")).values
    for point in combinations(_axes(source, Layer.of(source, overrides.get("grid")).values)):
        varied = draft.varied(source, point)
        for values in _candidates(source, space, search.samples):
            candidate = varied.with_layer(Layer.of(source, values))
            yield replace(candidate, searched=values, axes=varied.axes.union(values))


def _axes(source: str, values: dict[str, Any]) -> dict[str, list[Any]]:
    for key, choices in values.items():
        if key.endswith(DISTRIBUTIONS):
            raise UserError(f"In {source}: {key} can only be sampled. Set search.samples.")
        if not isinstance(choices, list) or not choices:
            raise UserError(f"In {source}: {key} needs a list of values, such as [1, 2].")
    return values


def _candidates(source: str, space: dict[str, Any], samples: int | None) -> list[dict[str, Any]]:
    if not space or samples is None:
        return combinations(_axes(source, space))
    generator, found = random.Random(0), []
    for _ in range(100 * samples):
        candidate = dict(_draw(source, key, space[key], generator) for key in sorted(space))
        if candidate not in found:
            found.append(candidate)
        if len(found) == samples:
            return found
    raise UserError(f"In {source}: the search has fewer than search.samples={samples} settings.")


def _draw(source: str, key: str, choices: Any, generator: random.Random) -> tuple[str, Any]:
    target, _, distribution = key.rpartition(".")
    if distribution not in DISTRIBUTIONS:
        return key, generator.choice(_axes(source, flattened({key: choices}))[key])
    try:
        low, high = map(float, choices)
        if distribution == "uniform":
            value = generator.uniform(low, high)
        else:
            value = math.exp(generator.uniform(math.log(low), math.log(high)))
    except (TypeError, ValueError):
        raise UserError(f"In {source}: {key} needs [low, high], above 0 if log_uniform.") from None
    return target, float(f"{value:.3g}")
