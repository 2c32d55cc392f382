"""Finding and reading YAML as people save it."""

import re
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seedsweep.compose import other_names
from seedsweep.errors import UserError, suggestion

MAX_BYTES = 10**7
# A key, a colon and a value that ends the entry. A further colon would make it a name.
TIGHT_COLON = re.compile(r"(?:^|\{(?:[^{}]*,)?)\s*([A-Za-z_][\w.]*):([^\s:,}]+)\s*(?:$|[,}])")


def shipped(name: str) -> Path:
    """`conf` or `experiments`: in a checkout, the folder itself, so that edits apply at once."""
    return Path(str(import_module(f"seedsweep.{name}").__file__)).parent


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB for a config file.")
    _check_colons(path)
    try:
        # Given bytes, the parser reads byte-order marks and UTF-16 itself.
        with path.open("rb") as stream:
            content = OmegaConf.to_container(OmegaConf.load(stream))
    except yaml.MarkedYAMLError as error:
        raise UserError(_syntax_message(path, error)) from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OmegaConfBaseException, OSError) as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} should hold `key: value` lines.")
    return {str(key): value for key, value in content.items()}


def _check_colons(path: Path) -> None:
    """YAML reads `gamma:0.5` as one word, and then fails elsewhere or not at all."""
    for number, line in enumerate(path.read_text("utf-8", "replace").splitlines(), 1):
        if found := TIGHT_COLON.search(re.sub(r"\[.*?]|\".*?\"|'.*?'|#.*", "", line)):
            raise UserError(
                f"{path}, line {number}: a colon needs a space after it. "
                f"Write `{found[1]}: {found[2]}`."
            )


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    if "\\t" in problem:
        problem = "there is a tab. YAML needs spaces"
    elif "duplicate" not in problem:
        problem += ". Check the indentation here and above, and quote text that holds a colon"
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    return f"{path}, line {line}: {problem}."


def choose(key: str, value: object, choices: Iterable[str]) -> str:
    """The choice that matches in any letter case, and with hyphens or spaces for underscores."""
    names = list(choices)

    def plain(word: object) -> str:
        return "".join(letter for letter in str(word).lower() if letter not in "-_ ")

    for name in sorted(names, key=lambda name: name != value):
        if plain(name) == plain(value):
            return name
    ours = other_names.ALGOS.get(plain(value)) if key == "algo" else None
    remedy = f"Did you mean {ours}?" if ours else suggestion(str(value), names)
    raise UserError(f"{key}={value} is not a choice. {remedy}")


def find_experiment(name: str, config_dir: Path | None) -> Path:
    """A path, or the name of a file in the user's folders or among the shipped ones."""
    for path in (Path(name).expanduser(), Path(f"{name}.yaml"), Path(f"{name}.yml")):
        if path.is_file():
            return path
    if Path(name).name != name:
        raise UserError(f"The experiment file {name} does not exist.")
    folders = [shipped("experiments"), Path("experiments")]
    if config_dir:
        folders += [config_dir, config_dir / "experiment", config_dir / "experiments"]
    found = {path.stem: path for folder in folders for path in folder.glob("*.y*ml")}
    return found[choose("experiment", name.removesuffix(".yaml"), found)]
