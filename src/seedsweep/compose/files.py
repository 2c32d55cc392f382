"""Finding and reading YAML as people save it."""

import copy
import functools
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from omegaconf._utils import get_yaml_loader

from seedsweep.compose.spelling import choose
from seedsweep.errors import UserError

MAX_BYTES = 10**7
# A key, a colon and a value that ends the entry. A further colon would make it a name.
TIGHT_COLON = re.compile(r"(?:^|\{(?:[^{}]*,)?)\s*([A-Za-z_][\w.]*):([^\s:,}]+)\s*(?:$|[,}])")
LIST_QUOTE_OR_COMMENT = re.compile(r"\[.*?]|\".*?\"|'.*?'|#.*")


class _Loader(get_yaml_loader()):  # type: ignore[misc]
    """OmegaConf's, which reads 1e5 as a number. `OmegaConf.load` would also parse `${` in text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """OmegaConf misses a repeated key that is a number, as a variant's name can be."""
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen and name != "<<":
                problem = f"found duplicate key {name}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep=True)  # which refuses a value inside itself


def shipped(name: str) -> Path:
    """`conf` or `experiments`: in a checkout, the folder itself, so that edits apply at once."""
    return Path(str(import_module(f"seedsweep.{name}").__file__)).parent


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


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 where a byte-order mark says so."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB for a config file.")
    data = path.read_bytes()
    try:
        encoding = str(yaml.reader.Reader(data).encoding)
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")


def read_yaml(path: Path) -> dict[str, Any]:
    return copy.deepcopy(_parsed(read_text(path), path))


@functools.lru_cache  # many variants read the same presets
def _parsed(text: str, path: Path) -> dict[str, Any]:
    _check_colons(text, path)
    try:
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise UserError(_syntax_message(error, path)) from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} cannot be read: {error}.") from None
    if not isinstance(content, dict | None):
        raise UserError(f"{path} should hold `key: value` lines.")
    return {str(key): value for key, value in (content or {}).items()}


def _check_colons(text: str, path: Path) -> None:
    """YAML reads `gamma:0.5` as one word, and then fails elsewhere or not at all."""
    for number, line in enumerate(text.splitlines(), 1):
        if found := TIGHT_COLON.search(LIST_QUOTE_OR_COMMENT.sub("", line)):
            raise UserError(
                f"{path}, line {number}: a colon needs a space after it. "
                f"Write `{found[1]}: {found[2]}`."
            )


def _syntax_message(error: yaml.MarkedYAMLError, path: Path) -> str:
    problem = str(error.problem)
    if "\\t" in problem:
        problem = "there is a tab. YAML needs spaces"
    elif "duplicate" not in problem:
        problem += ". Check the indentation here and above, and quote text that holds a colon"
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    return f"{path}, line {line}: {problem}."
