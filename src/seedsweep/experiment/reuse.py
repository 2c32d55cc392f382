"""Taking seeds from other folders under outputs/: finished ones, or the start of longer ones."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from seedsweep.config.algos import DqnConfig, EpsilonConfig, LearnerConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config
from seedsweep.store import folder, inputs, provenance
from seedsweep.store.seeds import SeedFolder, SeedResult
from seedsweep.sweep.jobs import Job


def budget_dependence(config: Config) -> list[str]:
    """What it would take for a run to be the start of one with more steps."""
    algo = config.algo
    has_epsilon = isinstance(algo, EpsilonConfig) and not getattr(algo, "noisy", False)
    needs = {
        "a budget in steps": not config.steps,
        "eval.every": not config.eval.every,
        "algo.final_lr_scale=1": isinstance(algo, LearnerConfig) and algo.final_lr_scale != 1,
        "algo.epsilon_steps": has_epsilon and _epsilon_stretches(algo),  # type: ignore[arg-type]
        "algo.prioritised=false": isinstance(algo, DqnConfig) and algo.prioritised,
        "a built-in agent (yours may read self.progress)": getattr(algo, "agent", None),
    }
    return [need for need, is_unmet in needs.items() if is_unmet]


def _epsilon_stretches(algo: EpsilonConfig) -> bool:
    falls = algo.epsilon_start != algo.epsilon_end and algo.epsilon_fraction > 0
    return falls and not algo.epsilon_steps


def mark_as_kept(root: Path, variant: Variant) -> None:
    """So that a longer run finds it without reading any manifest."""
    (marker := root / "seeds" / variant.key / f"lineage-{variant.lineage}").parent.mkdir(
        parents=True, exist_ok=True
    )
    marker.write_text(str(variant.config.steps))


class Donors:
    """The other folders, searched once for each variant."""

    def __init__(self, root: Path) -> None:
        self._roots = [path for path in folder.find(folder.OUTPUTS) if not path.samefile(root)]
        self._found: dict[str, list[tuple[int, Path, str, set[str]]]] = {}
        self._has_changed = functools.cache(lambda item: bool(inputs.changed([item])))

    def supply(self, job: Job) -> bool:
        """Copy the most that any has of a job. Return whether there was anything."""
        ours, variant = job.folder, job.variant
        if variant.key not in self._found:
            self._found[variant.key] = [
                (budget, root, key, {path.name for path in (root / "seeds" / key).iterdir()})
                for budget, root, key in sorted(self._search(variant), reverse=True)
            ]
        for _, root, key, seeds in self._found[variant.key]:
            if str(job.seed) not in seeds:
                continue
            theirs = SeedFolder(root, key, job.seed)
            with contextlib.suppress(FileNotFoundError):  # it has no kept checkpoint, or has gone
                if not self._is_current(result := theirs.result()):
                    continue
                if key == variant.key:
                    kept = {theirs.kept: ours.kept} if job.keeps_checkpoint else {}
                    ours.copy(theirs, kept | {theirs.rows: ours.rows, theirs.policy: ours.policy})
                    ours.write_result(result)
                    return True
                if not ours.checkpoint.exists():
                    ours.copy(theirs, {theirs.kept: ours.checkpoint, theirs.rows: ours.rows})
                    return True
        return False

    def _search(self, variant: Variant) -> Iterator[tuple[int, Path, str]]:
        """Each one's budget, folder and key."""
        can_continue = not budget_dependence(variant.config)
        for root in self._roots:
            if (root / "seeds" / variant.key).is_dir():
                yield variant.config.budget, root, variant.key
            for marker in root.glob(f"seeds/*/lineage-{variant.lineage}") if can_continue else ():
                if 0 < (steps := int(marker.read_text() or 0)) < variant.config.budget:
                    yield steps, root, marker.parent.name

    def _is_current(self, result: SeedResult) -> bool:
        is_same_code = result.status == "finished" and result.code == provenance.code()
        return is_same_code and not any(map(self._has_changed, result.inputs.items()))
