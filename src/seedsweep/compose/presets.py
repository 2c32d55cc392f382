"""Hydra's composition of `conf/`, with the tuned values that then apply by themselves."""

import copy
import functools
import tempfile
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seedsweep.compose.files import choose, read_yaml, shipped
from seedsweep.compose.layers import GROUPS, Layer, latest
from seedsweep.errors import UserError

FOLDERS = (*GROUPS, "protocol", "tuned")
TUNED_AS = {"double_dqn": "dqn", "dueling_dqn": "dqn"}  # so that only their switch differs


def yaml_files(root: Path) -> dict[str, Path]:
    paths = [*root.glob("*.y*ml"), *(p for name in FOLDERS for p in root.glob(f"{name}/**/*.y*ml"))]
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}


class Presets:
    """The shipped files, overlaid by the user's. Hydra alone would let the shipped ones win."""

    def __init__(self, config_dir: Path | None = None, config_name: str = "config") -> None:
        if config_dir and not config_dir.is_dir():
            raise UserError(f"The config folder {config_dir} does not exist.")
        self.own = yaml_files(config_dir) if config_dir else {}
        self.files = yaml_files(shipped("conf")) | self.own
        self.primary = choose("--config-name", config_name.removesuffix(".yaml"), self.files)
        self._composed = functools.cache(self._compose)

    def use_shipped_primary(self) -> None:
        """For when the user's primary file is an experiment or a saved config."""
        self.primary, self.files["config"] = "config", shipped("conf") / "config.yaml"

    def choices(self, folder: str) -> list[str]:
        parts = [name.split("/") for name in self.files]
        return sorted(path[1] for path in parts if path[0] == folder and len(path) == 2)

    def start(self, layers: list[Layer]) -> tuple[dict[str, Any], list[Layer]]:
        """The presets that the layers choose, and the tuned layers that go beneath them."""
        chosen = {
            group: choose(group, value, self.choices(group))
            for group in GROUPS
            if (value := latest(layers, group)) is not None
        }
        tree = self.composed(chosen)
        kind = tree["env"].get("kind")
        if kind == "atari" and "eval" not in chosen:
            tree = self.composed(chosen | {"eval": "epsilon"})
        env, algo = tree["env"].pop("choice"), tree["algo"].pop("choice")
        generic = env in ("gym", "atari") or latest(layers, "env.id") or latest(layers, "env.game")
        tree["env"].setdefault("name", None if generic else env)
        tree["algo"].setdefault("name", algo)
        folder = env if any(name.startswith(f"tuned/{env}/") for name in self.files) else kind
        names = [f"tuned/{folder}/all", f"tuned/{folder}/{TUNED_AS.get(algo, algo)}"]
        tuned = [self._layer(name) for name in names if name in self.files]
        if kind == "atari":
            tuned.append(self._protocol(tree["env"], layers))
        return tree, tuned

    def _protocol(self, env: dict[str, Any], layers: list[Layer]) -> Layer:
        name = latest(layers, "env.protocol") or env["protocol"]
        layer = self._layer(f"protocol/{choose('env.protocol', name, self.choices('protocol'))}")
        taken = {f"env.{key}" for key, value in env.items() if value is not None}
        return Layer(layer.source, {k: v for k, v in layer.values.items() if k not in taken})

    def _layer(self, name: str) -> Layer:
        source = str(self.own[name]) if name in self.own else f"conf/{name}.yaml"
        return Layer.of(source, read_yaml(self.files[name]))

    def file_that_sets(self, key: str, tree: dict[str, Any]) -> str | None:
        """Which preset file holds a key, for an error message."""
        group, _, rest = key.partition(".")
        name = tree[group].get("name") if isinstance(tree.get(group), dict) else None
        for file, path in sorted(self.files.items(), key=lambda f: f[0] != f"{group}/{name}"):
            if file.startswith(f"{group}/") or file == self.primary:
                keys = Layer.of(file, read_yaml(path)).values
                if (key if file == self.primary else rest) in keys:
                    return str(path)
        return None

    def composed(self, chosen: dict[str, str]) -> dict[str, Any]:
        return copy.deepcopy(self._composed(tuple(f"{g}='{name}'" for g, name in chosen.items())))

    def _compose(self, overrides: tuple[str, ...]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as overlay:
            for name, path in self.files.items():
                if not name.startswith(("tuned/", "protocol/")):
                    target = Path(overlay, f"{name}.yaml")
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(path.read_bytes())
            try:
                with initialize_config_dir(overlay, version_base="1.3"):
                    config = compose(self.primary, list(overrides), return_hydra_config=True)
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
        return dict(tree)
