"""Choosing, locking and describing an output folder, so that nothing stale is ever reused."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from seedsweep.config.experiment import Variant
from seedsweep.errors import UserError
from seedsweep.store import atomic, provenance

FORMAT = 1
FORMAT_KEY = "format_version"
OWN_LEFTOVERS = {".lock", ".manifest.json.tmp"}  # all that a kill during creation leaves

Manifest = dict[str, Any]


def read_manifest(path: Path) -> Manifest:
    manifest = atomic.read_json(path / "manifest.json")
    if not (isinstance(manifest, dict) and manifest.get("tool") == "seedsweep"):
        raise UserError(
            f"{path} is not a seedsweep output folder: it has no manifest.json of ours."
        )
    if manifest[FORMAT_KEY] > FORMAT:
        raise UserError(f"{path} has format {manifest[FORMAT_KEY]}. Upgrade seedsweep to open it.")
    return manifest


def write_manifest(path: Path, manifest: Manifest) -> None:
    text = json.dumps({"tool": "seedsweep", FORMAT_KEY: FORMAT} | manifest, indent=1)
    atomic.write(path / "manifest.json", text + "\n", durable=True)


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text).strip("._-")[:60] or "run"


def is_unused(path: Path) -> bool:
    if not path.exists():
        return True
    return path.is_dir() and {entry.name for entry in path.iterdir()} <= OWN_LEFTOVERS


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    return [f"{key}: {before.get(key)} there, {after.get(key)} now" for key in keys]


def conflicts(path: Path, variants: list[Variant]) -> list[str]:
    """Why these variants cannot join the folder. They can if it holds part of the same work."""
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
            return [
                f"{variant.name}: {d}" for d in differences(entry["identity"], variant.identity)
            ]
    if {entry["key"] for entry in saved.values()}.isdisjoint(variant.key for variant in variants):
        return differences(manifest["saved"][0]["identity"], variants[0].identity)
    return []


def choose(out: str | None, name: str, variants: list[Variant]) -> tuple[Path, str]:
    """The folder for these variants, and a note if earlier results could not be reused."""
    if out is not None:
        path = Path(out).expanduser()
        if not is_unused(path) and (reasons := conflicts(path, variants)):
            raise UserError(
                f"{path} holds something else, and was left as it is:\n{_listed(reasons)}\n"
                "Give another out=, or leave it out."
            )
        return path, ""
    stem = file_name(name)
    pattern = re.compile(rf"{re.escape(stem)}(-\d+)?")
    earlier = [
        p for p in Path("outputs").glob("*") if pattern.fullmatch(p.name) and not is_unused(p)
    ]
    reasons = []
    for path in sorted(earlier, key=lambda path: (len(path.name), path.name)):
        if not (reasons := conflicts(path, variants)):
            return path, ""
        last = path
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    path = next(path for name in names if is_unused(path := Path("outputs", name)))
    return path, f"Opening a new folder, as {last} differs:\n{_listed(reasons)}" if reasons else ""


def _listed(reasons: list[str]) -> str:
    more = [f"and {len(reasons) - 6} more"] * (len(reasons) > 6)
    return "\n".join(f"  {reason}" for reason in reasons[:6] + more)


@contextlib.contextmanager
def owning(path: Path, variants: list[Variant]) -> Iterator[None]:
    """Be the folder's only writer. The lock ends with the process, however that ends."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(path / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another seedsweep is writing {path}. Wait for it, or stop it.") from None
    with held:
        choose(str(path), "", variants)  # another run may have filled it since it was chosen
        yield
