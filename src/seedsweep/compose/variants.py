"""Expanding an experiment file, grids and searches into one stack of layers per variant."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seedsweep.compose.layers import Layer
from seedsweep.config.experiment import ExperimentFile, Search
from seedsweep.errors import UserError

MAX_VARIANTS = 1000
NAMING_KEYS = ("env", "env.id", "env.game")  # these say which environment a row is about
DISTRIBUTIONS = ("uniform", "log_uniform")
DRAWS_PER_SAMPLE = 100  # before a random search gives up on finding enough distinct settings


@dataclass(frozen=True)
class Draft:
    """A variant before composition. Names left as None come from its config."""

    layers: list[Layer]
    env: str | None = None
    name: str | None = None
    point: dict[str, Any] = field(default_factory=dict)  # a grid's values, to follow the name
    searched: dict[str, Any] = field(default_factory=dict)  # a search's values, likewise
    axes: frozenset[str] = frozenset()  # all keys that a grid or search varies
    saved: dict[str, Any] | None = None  # a whole config, to which no preset applies
    place_in_search: dict[str, Any] = field(default_factory=dict)  # of a saved variant

    def with_layer(self, layer: Layer) -> Draft:
        """So that names stay true, a varied key cannot be set, and a new environment renames."""
        if clash := self.axes & layer.values.keys():
            raise UserError(
                f"In {layer.source}: {min(clash)} is already varied by a grid or search of "
                f"variant {self.name}. Change it there."
            )
        renamed = self.saved is None and not layer.values.keys().isdisjoint(NAMING_KEYS)
        return replace(self, layers=[*self.layers, layer], env=None if renamed else self.env)

    def varied(self, source: str, values: dict[str, Any]) -> Draft:
        """At one point of a grid or a multirun."""
        shown_already = (*NAMING_KEYS, "algo") if self.name is None else NAMING_KEYS
        point = {key: value for key, value in values.items() if key not in shown_already}
        draft = self.with_layer(Layer.of(source, values))
        return replace(draft, point=self.point | point, axes=self.axes.union(values))


def label(values: dict[str, Any]) -> str:
    """` lr=0.001 env.size=5`, to follow a name."""
    shown = {key: str(value).replace(" ", "") for key, value in values.items()}
    return "".join(f" {key.removeprefix('algo.')}={value}" for key, value in shown.items())


def combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    if math.prod(map(len, axes.values())) > MAX_VARIANTS:
        raise UserError(f"The grid over {', '.join(axes)} passes the limit of {MAX_VARIANTS:,}.")
    return [dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values())]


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
    fixed = dict(overrides)
    grid = Layer.of(source, fixed.pop("grid", None)).values
    space = Layer.of(source, fixed.pop("search", None)).values
    draft = draft.with_layer(Layer.of(source, fixed))
    if space and search.samples:
        candidates = _sampled(source, space, search.samples)
    else:
        candidates = _whole_grid(source, space)
    for point in _whole_grid(source, grid):
        varied = draft.varied(source, point)
        for values in candidates:
            candidate = varied.with_layer(Layer.of(source, values))
            yield replace(candidate, searched=values, axes=varied.axes.union(values))


def _whole_grid(source: str, axes: dict[str, Any]) -> list[dict[str, Any]]:
    for key, choices in axes.items():
        _check_choices(source, key, choices)
    return combinations(axes)


def _check_choices(source: str, key: str, choices: Any) -> None:
    if key.endswith(DISTRIBUTIONS):
        raise UserError(f"In {source}: {key} can only be sampled. Set search.samples.")
    if not isinstance(choices, list) or not choices:
        raise UserError(f"In {source}: {key} needs a list of values, such as [1, 2].")


def _sampled(source: str, space: dict[str, Any], samples: int) -> list[dict[str, Any]]:
    """Each key has its own generator, so variants that share a range try the same values."""
    generators = {key: random.Random(key) for key in sorted(space)}
    found = []
    for _ in range(DRAWS_PER_SAMPLE * samples):
        candidate = dict(_draw(source, key, space[key], generators[key]) for key in generators)
        if candidate not in found:
            found.append(candidate)
        if len(found) == samples:
            return found
    raise UserError(f"In {source}: the search has fewer than search.samples={samples} settings.")


def _draw(source: str, key: str, choices: Any, generator: random.Random) -> tuple[str, Any]:
    """A key and its value. A range arrives flattened, as `algo.lr.log_uniform: [low, high]`."""
    target, _, distribution = key.rpartition(".")
    if distribution not in DISTRIBUTIONS:
        _check_choices(source, key, choices)
        return key, generator.choice(choices)
    try:
        low, high = sorted(map(float, choices))
        if distribution == "uniform":
            value = generator.uniform(low, high)
        else:
            value = math.exp(generator.uniform(math.log(low), math.log(high)))
    except TypeError, ValueError:
        raise UserError(f"In {source}: {key} needs [low, high], above 0 if log_uniform.") from None
    # For a short name, keep three figures of the value or, if that is finer, of the range's width.
    size = min(abs(value), high - low) or 1.0
    rounded = round(value, 2 - math.floor(math.log10(size)))
    return target, min(max(rounded, low), high)
