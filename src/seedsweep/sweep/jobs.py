"""A job is one variant's group of seeds."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from seedsweep.config.experiment import Variant
from seedsweep.store.seeds import SeedFolder


@dataclass(frozen=True)
class Job:
    root: Path
    variant: Variant
    seeds: tuple[int, ...]
    code: dict[str, str]
    checkpoint_seconds: float
    tensorboard: bool = False

    @property
    def name(self) -> str:
        return f"{self.variant.key}-{self.seeds[0]}"

    def folder(self, seed: int) -> SeedFolder:
        return SeedFolder(self.root, self.variant.key, seed)

    def unfinished(self) -> tuple[int, ...]:
        return tuple(s for s in self.seeds if self.folder(s).result().status == "unfinished")

    def split(self, pieces: int) -> list["Job"]:
        """Near-equal groups."""
        count, pieces = len(self.seeds), min(pieces, len(self.seeds))
        edges = [count * piece // pieces for piece in range(pieces + 1)] if count else []
        return [replace(self, seeds=self.seeds[a:b]) for a, b in itertools.pairwise(edges)]

    def after_crash(self, cause: str) -> list["Job"]:
        """Halve the group until the seed at fault is alone, and then record the cause."""
        left = replace(self, seeds=self.unfinished())
        if len(self.seeds) > 1:
            return left.split(2)
        for folder in map(self.folder, left.seeds):
            folder.write_result(replace(folder.result(), status="failed", failure=cause))
        return []
