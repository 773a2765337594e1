"""The features of clips under one model, in one SQLite file. Whatever goes wrong with it costs only time."""

import json
import math
import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from runner.files import cache_is_optional

_KEYS_A_QUERY = 500  # within every SQLite's limit on parameters
_SET_UP = """
PRAGMA synchronous = OFF;
PRAGMA page_size = 16384;
CREATE TABLE IF NOT EXISTS features (
    key TEXT PRIMARY KEY, code TEXT, pixels TEXT, shapes TEXT, checksum INTEGER, data BLOB
);
"""
_INSERT = "INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?, ?, ?)"


@dataclass(frozen=True, slots=True)
class Entry:
    """One clip's features, as a batch of one, with digests of the code and the pixels that they came from."""

    features: dict[str, Tensor]
    code: str
    pixels: str


@dataclass(frozen=True)
class FeatureCache:
    """Entries by `Clip.key`. Each write is there at once, so a killed run loses nothing that it wrote."""

    file: Path

    def codes(self, keys: Sequence[str]) -> dict[str, str]:
        """`Entry.code` of those keys that are there, without reading their features."""
        return dict(self._select("key, code", keys))

    def read(self, keys: Sequence[str]) -> dict[str, Entry]:
        """The entries of those keys that are there and whole."""
        return {
            key: Entry(_unpacked(shapes, data), code, pixels)
            for key, code, pixels, shapes, checksum, data in self._select("*", keys)
            if isinstance(data, bytes) and checksum == _checksum(key, shapes, data)
        }

    def write(self, entries: Mapping[str, Entry]) -> None:
        """Adds or replaces entries."""
        rows = []
        for key, entry in entries.items():
            shapes = json.dumps({name: part.shape for name, part in entry.features.items()})
            data = b"".join(part.numpy().tobytes() for part in entry.features.values())
            rows.append((key, entry.code, entry.pixels, shapes, _checksum(key, shapes, data), data))
        if rows:
            self._use(lambda database: database.executemany(_INSERT, rows))

    def _select(self, columns: str, keys: Sequence[str]) -> list[Any]:
        rows: list[Any] = []

        def select(database: sqlite3.Connection) -> None:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                marks = ", ".join("?" * len(some))
                rows.extend(database.execute(f"SELECT {columns} FROM features WHERE key IN ({marks})", some))

        if keys:
            self._use(select)
        return rows

    def _use(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """One transaction on a new connection, since none may cross a fork. Damage removes the file."""
        with cache_is_optional():
            self.file.parent.mkdir(parents=True, exist_ok=True)
            try:
                with closing(sqlite3.connect(self.file, timeout=30)) as database, database:
                    database.text_factory = lambda text: text.decode(errors="replace")
                    database.executescript(_SET_UP)
                    work(database)
            except sqlite3.OperationalError:  # locked, full or read-only, but sound
                raise
            except sqlite3.DatabaseError:
                self.file.unlink(missing_ok=True)


def _checksum(key: str, shapes: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{key}{shapes}".encode()))


def _unpacked(shapes: str, data: bytes) -> dict[str, Tensor]:
    values = np.frombuffer(data, np.float32).copy()
    return {name: torch.from_numpy(values[place].reshape(shape)) for name, shape, place in _layout(shapes)}


@lru_cache(maxsize=16)
def _layout(shapes: str) -> list[tuple[str, list[int], slice]]:
    layout, end = [], 0
    for name, shape in json.loads(shapes).items():
        layout.append((name, shape, slice(end, end := end + math.prod(shape))))
    return layout
