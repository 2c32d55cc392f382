"""Files that are either whole or absent."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO


@contextlib.contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, then rename. A lock elsewhere ensures one writer per path."""
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        with temporary.open("wb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write(path: Path, content: str | bytes, durable: bool = False) -> None:
    with replacing(path, durable) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def read_json(path: Path) -> Any:
    """The file's contents, or None if it is absent or a power cut emptied it."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
