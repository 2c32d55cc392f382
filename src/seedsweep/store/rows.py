"""CSV text. Workers format their own seeds' rows, and episodes.csv only joins them."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow
import pyarrow.csv

from seedsweep.config.envs import EPISODE_COLUMNS
from seedsweep.core.records import Array

# What a bare pandas.read_csv takes for a missing value.
_MISSING = {"", "#n/a", "#n/a n/a", "#na", "1.#ind", "1.#qnan", "<na>", "n/a", "nan", "null"}
_CHUNK = 1 << 20


def as_text(name: str) -> str:
    """An apostrophe keeps a name from being read as a formula, or as a missing value."""
    risky = name.startswith(tuple("=+-@")) or name.lower() in _MISSING or name in ("NA", "None")
    return f"'{name}" if risky else name


def _column(values: Array) -> Any:
    # pyarrow.array would import pandas into every worker.
    values = np.ascontiguousarray(values)
    kind = pyarrow.from_numpy_dtype(values.dtype)
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])


def _column_with_gaps(values: Array) -> Any:
    present = np.packbits(~np.isnan(values), bitorder="little")
    buffers = [pyarrow.py_buffer(part) for part in (present, np.ascontiguousarray(values))]
    return pyarrow.Array.from_buffers(pyarrow.float64(), len(values), buffers)


def format_episodes(batches: Sequence[tuple[str, Array, Array | None, Array]]) -> bytes:
    """Rows from `phase` on, for batches of (phase, episode records, successes, infos)."""
    phases, records, successes, infos = zip(*batches, strict=True)
    is_eval = np.repeat([phase == "eval" for phase in phases], [len(part) for part in records])
    offsets, letters = np.array([0, 5, 9], np.int32), b"traineval"
    names = pyarrow.StringArray.from_buffers(2, *map(pyarrow.py_buffer, (offsets, letters)))
    columns = [pyarrow.DictionaryArray.from_arrays(_column(is_eval.view(np.int8)), names)]
    for field in ("env_steps", "episode", "episode_return", "length"):
        columns.append(_column(np.concatenate([part[field] for part in records])))
    columns.append(_flags(successes, [len(part) for part in records]))
    columns.append(_column(np.concatenate([part["truncated"] for part in records]).view(np.int8)))
    columns += map(_column_with_gaps, np.concatenate(infos).T)
    sink = pyarrow.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(
        pyarrow.RecordBatch.from_arrays(columns, [""] * len(columns)), sink, options
    )
    return bytes(sink.getvalue())


def _flags(parts: Sequence[Array | None], lengths: list[int]) -> Any:
    return pyarrow.concat_arrays(
        [
            pyarrow.nulls(length, pyarrow.int8()) if part is None else _column(part.view(np.int8))
            for part, length in zip(parts, lengths, strict=True)
        ]
    )


def join_episodes(out: BinaryIO, parts: Sequence[tuple[str, str, int, Path, list[str]]]) -> None:
    """Write episodes.csv from (env, variant, seed, rows file, info keys), in constant memory."""
    all_keys = list(dict.fromkeys(key for *_, keys in parts for key in keys))
    out.write(_line([*EPISODE_COLUMNS, *map(as_text, all_keys)]) + b"\n")
    for env, variant, seed, rows, keys in parts:
        prefix = _line([as_text(env), as_text(variant), seed, ""])
        with rows.open("rb") as stream:
            while chunk := stream.read(_CHUNK) + stream.readline():
                if keys != all_keys:
                    chunk = b"".join(_with_keys(row, keys, all_keys) for row in chunk.splitlines())
                out.writelines((prefix, chunk[:-1].replace(b"\n", b"\n" + prefix), b"\n"))


def _line(cells: list[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n").encode()


def _with_keys(row: bytes, keys: list[str], all_keys: list[str]) -> bytes:
    """With empty cells for the keys that only other variants have."""
    shared, *cells = row.rsplit(b",", len(keys))
    own = dict(zip(keys, cells, strict=True))
    return b",".join([shared, *(own.get(key, b"") for key in all_keys)]) + b"\n"
