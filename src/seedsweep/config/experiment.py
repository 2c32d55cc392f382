"""An experiment: the keys of its file, and the named configs that it resolves to."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from seedsweep.config.run import MAX_SEEDS, Config, Settings
from seedsweep.config.trees import escaped, flattened
from seedsweep.config.values import AnyCase, Count, Real, Section, Whole

Name = Annotated[str, Field(min_length=1, max_length=500)]
Overrides = dict[str, Any] | None
EVERY_ENV = "*"  # stands for all environments among the thresholds
HEADER = ("name", "question", "baseline", "thresholds", "score_ranges")
PLACE_IN_SEARCH = ("searched", "at_edge", "varied", "family")  # which config.yaml keeps
LABELS = ("env.name", "algo.name")


class Search(Section):
    """How variants with a `search` key are tuned."""

    seeds: Annotated[Count, Field(le=MAX_SEEDS)] = 5
    first_seed: Whole = 1_000_000
    samples: Annotated[Count, Field(le=1000)] | None = None  # null tries the whole grid
    metric: Annotated[Literal["final", "area"], AnyCase] = "final"

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.first_seed, self.first_seed + self.seeds))

    @property
    def column(self) -> str:
        """Of search.csv, which holds the metric."""
        return "area" if self.metric == "area" else "mean_return"


class ExperimentFile(Section):
    question: str | None = None
    baseline: str | None = None
    threshold: Real | dict[Name, Real] | None = None
    score_ranges: dict[Name, tuple[Real, Real]] = {}
    environments: dict[Name, Overrides] | list[Name] | None = None
    base: Overrides = None
    variants: Annotated[dict[Name, Overrides], Field(min_length=1)]
    search: Search = Search()

    @property
    def thresholds(self) -> dict[str, float]:
        if isinstance(self.threshold, dict):
            return self.threshold
        return {} if self.threshold is None else {EVERY_ENV: self.threshold}


class Variant(Section):
    env: str
    name: str
    config: Config
    code: str = ""  # a hash of the user's own modules, if it has any
    sources: list[str] = []  # their files
    behaviour: str = ""  # a hash of a short rollout in each Python environment
    origin: str = ""  # with algo.init_from: the key of the variant whose policies it starts from
    tuned: dict[str, dict[str, Any]] = {}  # what each tuned file set
    given: dict[str, str] = {}  # the keys that the user set, and where
    at_edge: list[str] = []  # for a search's winner: the keys at an end of their range
    searched: dict[str, Any] = {}  # for a candidate in a search: its settings...
    candidate_of: str | None = None  # ...and the variant that it competes for
    varied: dict[str, Any] = {}  # for a point of a grid or a multirun: its settings...
    family: str = ""  # ...and its name without them

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What a result depends on. Labels are no part of it."""
        keys = flattened(self.config.model_dump(mode="json"))
        hashes = {
            "code that the config names": self.code,
            "what the environment does": self.behaviour,
            "the policies that it starts from": self.origin,
        }
        identity = {key: value for key, value in keys.items() if key not in LABELS}
        return identity | {name: value for name, value in hashes.items() if value}

    @cached_property
    def key(self) -> str:
        return _hash(self.identity)

    @cached_property
    def lineage(self) -> str:
        """The same for runs that differ only in their number of steps."""
        return _hash(self.identity | {"steps": None})

    @property
    def origin_folder(self) -> Path:
        return Path(getattr(self.config.algo, "init_from", "")).expanduser()

    @property
    def runs_other_code(self) -> bool:
        return bool(self.code or self.origin) or self.config.env.kind in ("gym", "minatar")

    def changed(self, **fields: Any) -> Variant:
        return Variant(**{name: getattr(self, name) for name in Variant.model_fields} | fields)


def _hash(identity: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]


class Experiment(Section):
    name: str = ""
    settings: Settings
    variants: list[Variant]
    question: str = ""
    baseline: str | None = None
    thresholds: dict[str, float] = {}  # by environment, for steps-to-threshold
    score_ranges: dict[str, tuple[float, float]] = {}  # what counts as 0 and 1 when aggregating
    search: Search = Search()
    file: Path | None = None
    is_single: bool = False  # one config, from no experiment file or multirun

    def header(self) -> dict[str, Any]:
        """What a report says or needs besides the variants."""
        return self.model_dump(mode="json", include=set(HEADER))

    def resolved(self) -> dict[str, Any]:
        """The contents of a config.yaml that runs this again."""
        settings = self.settings.model_dump(mode="json") | {"out": None, "reference": None}
        if self.is_single:
            return dict(escaped(self.variants[0].config.model_dump(mode="json") | settings))
        fields, variants = {"env", "name", "config", *PLACE_IN_SEARCH}, []
        for variant in self.variants:
            dump = variant.model_dump(mode="json", include=fields)
            dump["config"] = escaped(dump["config"])
            variants.append({key: value for key, value in dump.items() if value})
        return dict(self.header() | escaped(settings) | {"resolved": variants})


def reference_path(experiment: Path) -> Path:
    return experiment.parent / "reference" / f"{experiment.stem}.csv"
