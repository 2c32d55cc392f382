"""Taking seeds from other folders under outputs/: finished ones, or the start of longer ones."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from seedsweep.config.algos import DqnConfig, EpsilonConfig, LearnerConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config
from seedsweep.store import folder, inputs, provenance
from seedsweep.store.seeds import SeedFolder, SeedResult


def budget_dependence(config: Config) -> list[str]:
    """What it would take for a run to be the start of one with more steps."""
    algo = config.algo
    needs = {
        "a budget in steps": not config.steps,
        "eval.every": not config.eval.every,
        "algo.final_lr_scale=1": isinstance(algo, LearnerConfig) and algo.final_lr_scale != 1,
        "algo.epsilon_steps": isinstance(algo, EpsilonConfig) and _epsilon_follows_budget(algo),
        "algo.prioritised=false": isinstance(algo, DqnConfig) and algo.prioritised,
        "a built-in agent (yours may read self.progress)": getattr(algo, "agent", None),
    }
    return [need for need, is_unmet in needs.items() if is_unmet]


def _epsilon_follows_budget(algo: EpsilonConfig) -> bool:
    falls = algo.epsilon_start != algo.epsilon_end and algo.epsilon_fraction > 0
    return falls and not algo.epsilon_steps and not getattr(algo, "noisy", False)


def mark_as_kept(root: Path, variant: Variant) -> None:
    """So that a longer run finds it without reading any manifest."""
    marker = root / "seeds" / variant.key / f"lineage-{variant.lineage}"
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text(str(variant.config.steps), "utf-8")


class _Donor(NamedTuple):
    """A variant in another folder: the same as ours, or the same but for a smaller budget."""

    budget: int
    root: Path
    key: str
    seeds: set[str]


class Donors:
    """The folders other than `root`, searched once for each variant that lacks a seed."""

    def __init__(self, root: Path, keeps_checkpoint: bool) -> None:
        self._root, self._keeps_checkpoint = root, keeps_checkpoint
        self._found: dict[str, list[_Donor]] = {}
        self._has_changed = functools.cache(lambda item: bool(inputs.changed([item])))

    def supply(self, variant: Variant, seed: int) -> bool:
        """Copy the most that any has of a seed. Return whether there was anything."""
        if variant.key not in self._found:
            self._found[variant.key] = sorted(self._search(variant), reverse=True)
        ours = SeedFolder(self._root, variant.key, seed)
        for donor in self._found[variant.key]:
            if str(seed) not in donor.seeds:
                continue
            theirs = SeedFolder(donor.root, donor.key, seed)
            with contextlib.suppress(FileNotFoundError):  # it has gone since the search
                if self._take(ours, theirs, is_whole=donor.key == variant.key):
                    return True
        return False

    def _take(self, ours: SeedFolder, theirs: SeedFolder, is_whole: bool) -> bool:
        result = theirs.result()
        needs_checkpoint = self._keeps_checkpoint or not is_whole
        if not self._is_current(result) or (needs_checkpoint and not theirs.kept.exists()):
            return False
        if is_whole:
            kept = {theirs.kept: ours.kept} if self._keeps_checkpoint else {}
            ours.copy(theirs, kept | {theirs.rows: ours.rows, theirs.policy: ours.policy})
            ours.write_result(result)
            return True
        if ours.checkpoint.exists():
            return False
        ours.copy(theirs, {theirs.kept: ours.checkpoint, theirs.rows: ours.rows})
        return True

    @functools.cached_property
    def _others(self) -> list[Path]:
        return [path for path in folder.find(folder.OUTPUTS) if not path.samefile(self._root)]

    def _search(self, variant: Variant) -> Iterator[_Donor]:
        can_continue = not budget_dependence(variant.config)
        for root in self._others:
            if (root / "seeds" / variant.key).is_dir():
                yield _donor(variant.config.budget, root, variant.key)
            if can_continue:
                for marker in root.glob(f"seeds/*/lineage-{variant.lineage}"):
                    steps = int(marker.read_text("utf-8") or 0)
                    if 0 < steps < variant.config.budget:
                        yield _donor(steps, root, marker.parent.name)

    def _is_current(self, result: SeedResult) -> bool:
        is_same_code = result.status == "finished" and result.code == provenance.code()
        return is_same_code and not any(map(self._has_changed, result.inputs.items()))


def _donor(budget: int, root: Path, key: str) -> _Donor:
    return _Donor(budget, root, key, {path.name for path in (root / "seeds" / key).iterdir()})
