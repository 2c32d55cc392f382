"""Hydra's composition of `conf/`, and the tuned files that belong to the chosen presets."""

import contextlib
import copy
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seedsweep.compose.files import choose, read_yaml, shipped
from seedsweep.compose.layers import GROUPS, Layer, latest
from seedsweep.compose.tuned import inherited
from seedsweep.errors import UserError

# By the files' contents, as Hydra is slow.
_COMPOSED: dict[Any, tuple[dict[str, Any], dict[str, list[str]]]] = {}
FOLDERS = (*GROUPS, "protocol", "tuned")


class Start(NamedTuple):
    """What lies beneath the user's own layers."""

    tree: dict[str, Any]
    tuned: list[Layer]
    own: list[Layer]  # the user's presets that extend another
    is_paper: bool = False  # the algorithm's values are a paper's, and are never adjusted


def yaml_files(root: Path) -> dict[str, Path]:
    paths = [*root.glob("*.y*ml"), *(p for name in FOLDERS for p in root.glob(f"{name}/**/*.y*ml"))]
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}


@contextlib.contextmanager
def _hydra_in(folder: str) -> Iterator[None]:
    """Hydra's state is global, so that of a surrounding @hydra.main is set aside meanwhile."""
    state, kinds = Singleton._instances, (GlobalHydra, JobRuntime, VersionBase)
    theirs: dict[type, Any] = {kind: state.pop(kind) for kind in kinds if kind in state}
    try:
        with initialize_config_dir(folder, version_base="1.3"):
            yield
    finally:
        state.update(theirs)


class Presets:
    """The shipped files, overlaid by the user's. Hydra alone would let the shipped ones win."""

    def __init__(self, config_dir: Path | None = None, config_name: str = "config") -> None:
        if config_dir and not config_dir.is_dir():
            raise UserError(f"The config folder {config_dir} does not exist.")
        self.own = yaml_files(config_dir) if config_dir else {}
        self.files = yaml_files(shipped("conf")) | self.own
        self.primary = choose("--config-name", config_name.removesuffix(".yaml"), self.files)
        self._contents = tuple((name, path.read_bytes()) for name, path in self.files.items())
        self._layer = functools.cache(self._read_layer)

    def use_shipped_primary(self) -> None:
        """For when the user's primary file is an experiment or a saved config."""
        self.primary, self.files["config"] = "config", shipped("conf") / "config.yaml"

    def choices(self, folder: str) -> list[str]:
        parts = [name.split("/") for name in self.files]
        return sorted(path[1] for path in parts if path[0] == folder and len(path) == 2)

    def start(self, layers: list[Layer]) -> Start:
        """The presets that the layers choose."""
        chosen = {
            group: choose(group, value, self.choices(group))
            for group in GROUPS
            if (value := latest(layers, group)) is not None
        }
        tree, lineage = self.composed(chosen)
        is_atari = tree["env"].get("kind") == "atari"
        if is_atari and "eval" not in chosen:
            tree, lineage = self.composed(chosen | {"eval": "epsilon"})
        env, algo = tree["env"].pop("choice"), tree["algo"].pop("choice")
        generic = (
            env in ("gym", "atari", "minatar")
            or latest(layers, "env.id")
            or latest(layers, "env.game")
        )
        tree["env"].setdefault("name", None if generic else env)
        tree["algo"].setdefault("name", algo)
        switch = latest([Layer("", {"tuned": tree.get("tuned")}), *layers], "tuned")
        tuned = [] if str(switch).lower() == "false" else self._tuned(tree, lineage)
        if is_atari:
            tuned.append(self._protocol(tree["env"], layers))
        extensions = [f"{group}/{name}" for group in GROUPS for name in lineage[group][1:]]
        own = [self._layer(name) for name in extensions if name in self.own]
        return Start(tree, tuned, own, any(name.endswith("_paper") for name in lineage["algo"]))

    def _tuned(self, tree: dict[str, Any], lineage: dict[str, list[str]]) -> list[Layer]:
        """A preset inherits its parents' tuned files, in which its own keys win."""

        def below(group: str, parent: str) -> list[Layer]:
            names = lineage[group]
            children = names[names.index(parent) + 1 :] if parent in names else names[1:]
            return [self._layer(f"{group}/{name}") for name in children]

        return [
            inherited(self._layer(name), below("env", env) + below("algo", algo))
            for env in dict.fromkeys([tree["env"].get("kind"), *lineage["env"]])
            for algo in ["all", *lineage["algo"]]
            if (name := f"tuned/{env}/{algo}") in self.files
        ]

    def _protocol(self, env: dict[str, Any], layers: list[Layer]) -> Layer:
        name = latest(layers, "env.protocol") or env["protocol"]
        layer = self._layer(f"protocol/{choose('env.protocol', name, self.choices('protocol'))}")
        taken = {f"env.{key}" for key, value in env.items() if value is not None}
        if latest(layers, "eval") is not None:
            taken.add("eval.epsilon")
        return layer.without(taken)

    def _read_layer(self, name: str) -> Layer:
        source = str(self.own[name]) if name in self.own else f"conf/{name}.yaml"
        content, group = read_yaml(self.files[name]), name.split("/")[0]
        content.pop("defaults", None)
        return Layer.of(source, {group: content} if group in GROUPS else content)

    def file_that_sets(self, key: str, tree: dict[str, Any]) -> str | None:
        """Which preset file holds a key, for an error message."""
        group = key.partition(".")[0]
        name = tree[group].get("name") if isinstance(tree.get(group), dict) else None
        for file in sorted(self.files, key=lambda file: file != f"{group}/{name}"):
            could = file.startswith(f"{group}/") or file == self.primary
            if could and key in self._layer(file).values:
                return str(self.files[file])
        return None

    def composed(self, chosen: dict[str, str]) -> tuple[dict[str, Any], dict[str, list[str]]]:
        """The config, and the presets that each group inherits from, parents first."""
        overrides = tuple(f"{group}='{name}'" for group, name in chosen.items())
        if (key := (self._contents, self.primary, overrides)) not in _COMPOSED:
            _COMPOSED[key] = self._compose(overrides)
        return copy.deepcopy(_COMPOSED[key])

    def _compose(self, overrides: tuple[str, ...]) -> tuple[dict[str, Any], dict[str, list[str]]]:
        with tempfile.TemporaryDirectory() as overlay:
            for name, path in self.files.items():
                if not name.startswith(("tuned/", "protocol/")):
                    target = Path(overlay, f"{name}.yaml")
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(path.read_bytes())
            try:
                with _hydra_in(overlay):
                    config = compose(self.primary, list(overrides), return_hydra_config=True)
                    loader = GlobalHydra.instance().config_loader()
                    used = loader.compute_defaults_list(self.primary, list(overrides), RunMode.RUN)
            except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
                for path in self.files.values():
                    read_yaml(path)  # names the real file, if the fault is in its syntax
                raise UserError(str(error).split("\n\nConfig search path")[0].strip()) from None
        tree: Any = OmegaConf.to_container(config)
        choices = tree.pop("hydra")["runtime"]["choices"]
        for group in GROUPS:
            if group not in choices:
                raise UserError(
                    f"{self.files[self.primary]} chooses no {group}. "
                    "Start it with `defaults: [config, _self_]`, and do not name it config.yaml."
                )
        tree["env"]["choice"], tree["algo"]["choice"] = choices["env"], choices["algo"]
        paths = [Path(str(default.config_path)) for default in used.defaults]
        return dict(tree), {g: [p.stem for p in paths if p.parent == Path(g)] for g in GROUPS}
