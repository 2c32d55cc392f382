"""Files that are either whole or absent."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

RETRIES, RETRY_SECONDS = 40, 0.025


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
        _patiently(lambda: temporary.replace(path))
    finally:
        temporary.unlink(missing_ok=True)


def write(path: Path, content: str | bytes, durable: bool = False) -> None:
    with replacing(path, durable) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def read_json(path: Path) -> Any:
    """The file's contents, or None if it is absent or a power cut emptied it."""
    try:
        return json.loads(_patiently(path.read_bytes))
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None


def _patiently[T](action: Callable[[], T]) -> T:
    """Windows refuses to replace a file while another process reads it, and the other way round."""
    for _ in range(RETRIES):
        try:
            return action()
        except PermissionError:
            time.sleep(RETRY_SECONDS)
    return action()
