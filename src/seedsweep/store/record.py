"""Writing down what a folder is for: its manifest, and the configs that would run it again."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from seedsweep.config.experiment import Experiment, Variant
from seedsweep.config.trees import as_yaml
from seedsweep.store import atomic, folder, provenance, sources


def write(
    root: Path,
    experiment: Experiment,
    asked: list[Variant],
    facts: dict[str, dict[str, Any]],
    **notes: Any,
) -> None:
    """The tables will cover the variants of `experiment`, whose `facts` go by their keys.

    `asked` also has a search's other candidates. A later run must contradict none of them.
    """
    before = folder.read_manifest(root) if folder.has_manifest(root) else {}
    variants = [
        v.model_dump(mode="json", exclude={"sources", "given"}) | {"key": v.key} | facts[v.key]
        for v in experiment.variants
    ]
    manifest = experiment.header() | {
        "code": provenance.code(),
        "versions": _versions(asked),
        "hardware": provenance.hardware(),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "git_commit": provenance.git_commit(),
        "own_code": sources.copy_into(root, asked),
        "seeds": experiment.settings.seed_list,
        "variants": variants,
        "saved": _saved(before.get("saved", []), asked),
    }
    tried = {row["key"] for row in before.get("search", {}).get("candidates", ())}
    if any(v.key in tried and not v.candidate_of for v in asked):  # its winners, run again
        manifest["search"] = before["search"]
    folder.write_manifest(root, manifest | notes)

    if experiment.file:
        atomic.write(root / "experiment.yaml", experiment.file.read_bytes())
    if "search" in notes:  # under another name, so that a rerun leaves the search's report alone
        experiment = experiment.model_copy(update={"name": f"{experiment.name}-winners"})
        _write_config(root / "winners.yaml", experiment)
    _write_config(root / "config.yaml", experiment)


def _versions(variants: list[Variant]) -> dict[str, str]:
    distinct = {(v.config.env.model_dump_json(), v.code): v for v in variants}
    packages = {name for variant in distinct.values() for name in sources.packages(variant)}
    return provenance.versions() | provenance.versions_of(packages)


def _saved(earlier: list[dict[str, Any]], variants: list[Variant]) -> list[dict[str, Any]]:
    """Every variant that the folder has been asked for, once."""
    now = [{"env": v.env, "name": v.name, "key": v.key, "identity": v.identity} for v in variants]
    return list({(entry["env"], entry["name"]): entry for entry in earlier + now}.values())


def _write_config(path: Path, experiment: Experiment) -> None:
    atomic.write(path, as_yaml(experiment.resolved()))
