"""Choosing, locking and describing an output folder, so that nothing stale is ever reused."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from seedsweep.config.experiment import Variant
from seedsweep.errors import UserError
from seedsweep.store import atomic, format_1, inputs, provenance

OUTPUTS = Path("outputs")
FORMAT = 2
FORMAT_KEY = "format_version"
OWN_LEFTOVERS = {".lock", ".manifest.json.tmp"}  # all that a kill during creation leaves
WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
MOST_REASONS = 6

Manifest = dict[str, Any]


def has_manifest(path: Path) -> bool:
    return atomic.read_json(path / "manifest.json") is not None


def _is_damaged(path: Path) -> bool:
    """Whether this is a folder of ours whose manifest cannot be read."""
    return not has_manifest(path) and any(path.glob("seeds/*/*/result.json"))


def read_manifest(path: Path) -> Manifest:
    manifest = atomic.read_json(path / "manifest.json")
    if manifest is None and _is_damaged(path):
        raise UserError(f"{path / 'manifest.json'} is damaged. Run its command again to mend it.")
    if not (isinstance(manifest, dict) and manifest.get("tool") == "seedsweep"):
        raise UserError(
            f"{path} is not a seedsweep output folder: it has no manifest.json of ours."
        )
    if manifest[FORMAT_KEY] > FORMAT:
        raise UserError(f"{path} has format {manifest[FORMAT_KEY]}. Upgrade seedsweep to open it.")
    return format_1.upgraded(manifest) if manifest[FORMAT_KEY] == 1 else manifest


def write_manifest(path: Path, manifest: Manifest) -> None:
    text = json.dumps({"tool": "seedsweep", FORMAT_KEY: FORMAT} | manifest, indent=1)
    atomic.write(path / "manifest.json", text + "\n", durable=True)


def find(root: Path) -> Iterator[Path]:
    """The output folders at or under a folder, in order of name."""
    for parent, children, files in os.walk(root):
        if "manifest.json" in files and ("seeds" in children or "config.yaml" in files):
            children.clear()
            yield Path(parent)
        children[:] = sorted(name for name in children if not name.startswith("."))


def file_name(text: str) -> str:
    """One that Linux, macOS and Windows all take."""
    name = re.sub(r"[^\w.-]+", "_", text).strip("._-")[:60].rstrip(".") or "run"
    return f"_{name}" if WINDOWS_DEVICE.fullmatch(name.partition(".")[0]) else name


def is_unused(path: Path) -> bool:
    if not path.exists():
        return True
    return path.is_dir() and {entry.name for entry in path.iterdir()} <= OWN_LEFTOVERS


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    return [f"{key}: {before.get(key)} there, {after.get(key)} now" for key in keys]


def conflicts(path: Path, variants: list[Variant]) -> list[str]:
    """Why these variants cannot join the folder. They can if it holds part of the same work."""
    if not _is_damaged(path):
        with_inputs = [variant for variant in variants if variant.runs_other_code]
        return _manifest_conflicts(path, variants) or _seed_conflicts(path, with_inputs)
    if not any((path / "seeds" / variant.key).is_dir() for variant in variants):
        return ["its manifest is damaged, and its seeds are of another config"]
    return _seed_conflicts(path, variants)


def _seed_conflicts(path: Path, variants: list[Variant]) -> list[str]:
    """Each seed records the code that trained it, and the files that it read."""
    code = provenance.code()
    other_code: dict[str, str] = {}
    read: set[tuple[str, str]] = set()
    for variant in variants:
        for folder in (path / "seeds" / variant.key).glob("[0-9]*"):
            record = atomic.read_json(folder / "result.json") or {}
            other_code.update(record.get("code", {}).items() - code.items())
            read.update(record.get("inputs", {}).items())
    return differences(code | other_code, code) + inputs.changed(read)


def _manifest_conflicts(path: Path, variants: list[Variant]) -> list[str]:
    try:
        manifest = read_manifest(path)
    except UserError:
        return ["seedsweep did not make it, or a later version did"]
    if changed := differences(manifest["code"], provenance.code()):
        return changed
    saved = {(entry["env"], entry["name"]): entry for entry in manifest["saved"]}
    for variant in variants:
        entry = saved.get((variant.env, variant.name))
        if entry and entry["key"] != variant.key:
            changed = differences(entry["identity"], variant.identity)
            return [f"{variant.name}: {change}" for change in changed]
    if {entry["key"] for entry in saved.values()}.isdisjoint(variant.key for variant in variants):
        return differences(manifest["saved"][0]["identity"], variants[0].identity)
    return []


def choose(out: str | None, name: str, variants: list[Variant]) -> tuple[Path, str]:
    """The folder for these variants, and a note if earlier results could not be reused."""
    if out is not None:
        path = Path(out).expanduser()
        _check_can_join(path, variants)
        return path, ""
    stem, note = file_name(name), ""
    pattern = re.compile(rf"{re.escape(stem)}(-\d+)?")
    earlier = [p for p in OUTPUTS.glob("*") if pattern.fullmatch(p.name) and not is_unused(p)]
    for path in sorted(earlier, key=lambda path: (len(path.name), path.name)):
        if not (reasons := conflicts(path, variants)):
            return path, ""
        note = f"Opening a new folder, as {path} differs:\n{_listed(reasons)}"
    path, numbers = OUTPUTS / stem, itertools.count(2)
    while not is_unused(path):
        path = OUTPUTS / f"{stem}-{next(numbers)}"
    return path, note


def _check_can_join(path: Path, variants: list[Variant]) -> None:
    if not is_unused(path) and (reasons := conflicts(path, variants)):
        raise UserError(
            f"{path} holds something else, and was left as it is:\n{_listed(reasons)}\n"
            "Give another out=, or leave it out."
        )


def _listed(reasons: list[str]) -> str:
    if len(reasons) > MOST_REASONS:
        reasons = [*reasons[:MOST_REASONS], f"and {len(reasons) - MOST_REASONS} more"]
    return "\n".join(f"  {reason}" for reason in reasons)


@contextlib.contextmanager
def owning(path: Path, variants: list[Variant]) -> Iterator[None]:
    """Be the folder's only writer. The lock ends with the process, however that ends."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(path / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another seedsweep is writing {path}. Wait for it, or stop it.") from None
    with held:
        _check_can_join(path, variants)  # another run may have filled it since it was chosen
        yield
