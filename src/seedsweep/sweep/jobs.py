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


@dataclass(frozen=True)
class Training(Job):
    code: dict[str, str]  # as it was when the sweep began
    checkpoint_seconds: float
    keeps_checkpoint: bool


@dataclass(frozen=True)
class Evaluation(Job):
    """It plays the policy that another folder has saved."""

    trained: SeedFolder
    format: int  # of that folder
    env_steps: int  # that the policy trained for
    updates: int
