"""The files of `conf/`: the chosen presets, and the tuned values that belong to them."""

import functools
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from seedsweep.compose.defaults_list import Repository, file_name
from seedsweep.compose.files import read_yaml, shipped
from seedsweep.compose.layers import GROUPS, Layer, latest
from seedsweep.compose.spelling import choose
from seedsweep.compose.tuned import inherited
from seedsweep.config.trees import merged
from seedsweep.errors import UserError

FOLDERS = (*GROUPS, "protocol", "tuned")
FAMILIES = ("gym", "atari", "minatar")  # presets whose id or game says which environment it is


class Composition(NamedTuple):
    """The primary file and one preset of each group, with all that they inherit."""

    tree: dict[str, Any]
    choices: dict[str, Any]  # each group's preset
    layers: dict[str, Layer]  # by file name, parents first

    def lineage(self, group: str) -> list[str]:
        """The group's preset and those that it extends, parents first."""
        paths = map(PurePosixPath, self.layers)
        return [path.name for path in paths if str(path.parent) == group]

    def descendants(self, group: str, parent: str | None = None) -> list[str]:
        """The files of the lineage that extend `parent`, or else its first preset."""
        names = self.lineage(group)
        position = names.index(parent) if parent in names else 0
        return [f"{group}/{name}" for name in names[position + 1 :]]


class Start(NamedTuple):
    """What lies beneath a variant's own layers."""

    tree: dict[str, Any]
    presets: list[Layer]  # the files that the tree came from
    tuned: list[Layer]  # still to be applied
    own: list[Layer]  # the user's presets that extend another
    is_paper: bool = False  # the algorithm's values are a paper's, and are never adjusted


class Presets:
    """The shipped files, and the user's, which win over those of the same name."""

    def __init__(self, config_dir: Path | None = None, config_name: str = "config") -> None:
        if config_dir and not config_dir.is_dir():
            raise UserError(f"The config folder {config_dir} does not exist.")
        ours = _yaml_files(shipped("conf"))
        self.own = _yaml_files(config_dir) if config_dir else {}
        self.primary = choose("--config-name", config_name.removesuffix(".yaml"), ours | self.own)
        # A primary file with no defaults list is an experiment or a saved config.
        self.experiment: Path | None = None
        if self.primary in self.own and "defaults" not in read_yaml(self.own[self.primary]):
            self.experiment, self.primary = self.own.pop(self.primary), "config"
            self.own.pop("config", None)
        self.files = ours | self.own
        self._repository = Repository(self.files)
        self.composed = functools.cache(self._compose)

    def choices(self, folder: str) -> list[str]:
        return self._repository.source.list(folder, None)

    def primary_layers(self) -> list[Layer]:
        """The keys of the user's primary file, which win over tuned values."""
        return [self._layer(self.primary)] if self.primary in self.own else []

    def start(self, layers: list[Layer]) -> Start:
        """The presets that the layers choose."""
        chosen = {
            group: choose(group, value, self.choices(group))
            for group in GROUPS
            if (value := latest(layers, group)) is not None
        }
        composition = self.composed(**chosen)
        is_atari = composition.tree["env"].get("kind") == "atari"
        if is_atari and "eval" not in chosen:
            composition = self.composed(**chosen, eval="epsilon")
        presets = list(composition.layers.values())
        is_untuned = str(latest([*presets, *layers], "tuned")).lower() == "false"
        tuned = [] if is_untuned else self._tuned(composition)
        if is_atari:
            tuned.append(self._protocol(composition.tree["env"], layers))
        extensions = [name for group in GROUPS for name in composition.descendants(group)]
        own = [composition.layers[name] for name in extensions if name in self.own]
        is_paper = any(name.endswith("_paper") for name in composition.lineage("algo"))
        return Start(_named(composition, layers), presets, tuned, own, is_paper)

    def _compose(self, **chosen: str) -> Composition:
        found = self._repository.defaults_list(self.primary, chosen)
        tree: dict[str, Any] = {}
        layers = {}
        for default in found.defaults:
            name = file_name(str(default.config_path))
            content = self._content(name, default.package or "")
            tree = merged(tree, content)
            layers[name] = Layer.of(self._source(name), content)
        choices, primary = found.overrides.known_choices, self.files[self.primary]
        for group in GROUPS:
            if not choices.get(group):
                raise UserError(
                    f"{primary} chooses no {group}. "
                    "Start it with `defaults: [config, _self_]`, and do not name it config.yaml."
                )
            if not isinstance(tree.get(group), dict):
                raise UserError(
                    f"In {primary}: a preset is chosen under `defaults`. "
                    f"End that list with `- override {group}: {tree.get(group) or 'NAME'}`."
                )
        return Composition(tree, choices, layers)

    def _tuned(self, composition: Composition) -> list[Layer]:
        """A preset inherits its parents' tuned files, in which its own keys win."""
        kind, layers = str(composition.tree["env"].get("kind")), []
        for env in dict.fromkeys([kind, *composition.lineage("env")]):
            for algo in ["all", *composition.lineage("algo")]:
                if (name := f"tuned/{env}/{algo}") not in self.files:
                    continue
                files = composition.descendants("env", env) + composition.descendants("algo", algo)
                descendants = [composition.layers[file] for file in files]
                layers.append(inherited(self._layer(name), descendants))
        return layers

    def _protocol(self, env: dict[str, Any], layers: list[Layer]) -> Layer:
        """An Atari protocol fills only the keys that the presets leave open."""
        wanted = latest(layers, "env.protocol") or env["protocol"]
        name = choose("env.protocol", wanted, self.choices("protocol"))
        taken = {f"env.{key}" for key, value in env.items() if value is not None}
        if latest(layers, "eval") is not None:
            taken.add("eval.epsilon")
        return self._layer(f"protocol/{name}").without(taken)

    def _source(self, name: str) -> str:
        return str(self.own.get(name, f"conf/{name}.yaml"))

    def _content(self, name: str, package: str = "") -> dict[str, Any]:
        """A file's keys, nested under its Hydra package."""
        content = read_yaml(self.files[name])
        content.pop("defaults", None)
        for section in reversed(package.split(".")) if package else ():
            content = {section: content}
        return content

    def _layer(self, name: str) -> Layer:
        return Layer.of(self._source(name), self._content(name))


def _yaml_files(root: Path) -> dict[str, Path]:
    """By name, as in `algo/dqn`."""
    paths = list(root.glob("*.y*ml"))
    for folder in FOLDERS:
        paths += (root / folder).rglob("*.y*ml")
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}


def _named(composition: Composition, layers: list[Layer]) -> dict[str, Any]:
    """The tree, with the presets' names wherever it gives none of its own."""
    tree, env = composition.tree, composition.choices["env"]
    if env in FAMILIES or latest(layers, "env.id") or latest(layers, "env.game"):
        env = None
    return merged({"env": {"name": env}, "algo": {"name": composition.choices["algo"]}}, tree)
