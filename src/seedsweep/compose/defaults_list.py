"""Hydra's defaults list: which files a config is made of, and in what order.

`hydra.compose` does not say that. It also needs global state, which the caller's own @hydra.main
may hold, and would let a shipped file win over the user's. So this calls the step beneath it.
"""

import posixpath
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seedsweep.compose.files import read_text, read_yaml
from seedsweep.errors import UserError


def file_name(config_path: str) -> str:
    """As in `algo/dqn`, however a defaults list wrote it."""
    return posixpath.normpath(config_path).removesuffix(".yaml")


class _Source(FileConfigSource):
    """Gives Hydra the `defaults` and the `# @package` line of each file."""

    def __init__(self, files: dict[str, Path]) -> None:
        super().__init__(provider="seedsweep", path="")
        self.files = files

    def is_config(self, config_path: str) -> bool:
        return file_name(config_path) in self.files

    def is_group(self, config_path: str) -> bool:
        return bool(self.list(config_path, None))

    def list(self, config_path: str, results_filter: Any) -> list[str]:
        parts = map(posixpath.split, self.files)
        return sorted(name for folder, name in parts if folder == config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        path = self.files[file_name(config_path)]
        config = OmegaConf.create({"defaults": read_yaml(path).get("defaults", [])})
        header = self._get_header_dict(read_text(path))
        return ConfigResult(self.provider, str(path), config, header)


class Repository:
    """Preset files by name, as in `algo/dqn`."""

    def __init__(self, files: dict[str, Path]) -> None:
        self.source = _Source(files)
        repository = ConfigRepository(ConfigSearchPathImpl())
        repository.sources = [self.source]
        self._cached = CachingConfigRepository(repository)

    def defaults_list(self, primary: str, chosen: dict[str, str]) -> DefaultsList:
        texts = [f"{group}='{name}'" for group, name in chosen.items()]
        try:
            overrides = OverridesParser.create().parse_overrides(texts)
            return create_defaults_list(
                self._cached, primary, overrides, prepend_hydra=False, skip_missing=False
            )
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            raise UserError(str(error).partition("\nConfig search path")[0].strip()) from None
        except RecursionError:
            raise UserError(
                "A file's `defaults` lead back to itself. To extend a shipped file, "
                "give yours another name."
            ) from None
