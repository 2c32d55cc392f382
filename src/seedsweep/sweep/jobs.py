"""A job is one seed of one variant."""

from dataclasses import dataclass, replace
from pathlib import Path

from seedsweep.config.experiment import Variant
from seedsweep.store.seeds import SeedFolder


@dataclass(frozen=True)
class Job:
    root: Path
    variant: Variant
    seed: int
    code: dict[str, str]
    checkpoint_seconds: float
    keeps_checkpoint: bool = False

    @property
    def folder(self) -> SeedFolder:
        return SeedFolder(self.root, self.variant.key, self.seed)

    @property
    def is_unfinished(self) -> bool:
        return self.folder.result().status == "unfinished"

    def fail(self, cause: str) -> None:
        """For a seed whose process could not say so itself."""
        if self.is_unfinished:
            self.folder.write_result(replace(self.folder.result(), status="failed", failure=cause))


@dataclass(frozen=True, kw_only=True)
class Evaluation(Job):
    """A job that trains nothing, and plays the policy that another folder has saved."""

    trained: SeedFolder
    format: int  # of that folder
