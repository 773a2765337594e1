"""Small facts about files, remembered between runs."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from runner.files import cache_dir


@dataclass(frozen=True)
class Memo:
    _database: sqlite3.Connection

    def recall(self, keys: Iterable[str]) -> dict[str, Any]:
        rows = (self._database.execute("SELECT * FROM memo WHERE key = ?", (key,)).fetchone() for key in keys)
        return {key: json.loads(value) for key, value in filter(None, rows)}

    def keep(self, key: str, value: Any) -> None:
        self._database.execute("INSERT OR REPLACE INTO memo VALUES (?, ?)", (key, json.dumps(value)))


@contextmanager
def open_memo() -> Iterator[Memo]:
    """What is kept is there at once, so an interrupted run loses nothing."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_dir() / "memo.sqlite", timeout=60, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value TEXT)")
        yield Memo(database)
