"""Small facts about files, remembered between runs. A memo that can't be used costs time, and no more."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

from runner.files import cache_dir, cache_is_optional

_KEYS_A_QUERY = 900  # older SQLites take 999 parameters
_SAVE_EVERY = 2.0  # seconds: the most work that a killed run loses
_LOCK_TIMEOUT = 2.0  # seconds; another run holds the lock for milliseconds


def recall(keys: Iterable[str]) -> dict[str, Any]:
    """The values that are remembered for any of these keys."""
    wanted = list(keys)
    found: dict[str, Any] = {}
    with suppress(sqlite3.Error, OSError, ValueError, TypeError), _database() as database:
        for first in range(0, len(wanted), _KEYS_A_QUERY):
            chunk = wanted[first : first + _KEYS_A_QUERY]
            rows = database.execute(f"SELECT * FROM memo WHERE key IN ({','.join('?' * len(chunk))})", chunk)
            found.update((key, json.loads(value)) for key, value in rows)
    return found


@contextmanager
def remembering() -> Iterator[Callable[[str, Any], None]]:
    """Gives a function that remembers a JSON value under a key. Values are saved in batches."""
    unsaved: dict[str, Any] = {}
    saved_at = time.monotonic()

    def remember(key: str, value: Any) -> None:
        nonlocal saved_at
        unsaved[key] = value
        if time.monotonic() - saved_at > _SAVE_EVERY:
            _save(unsaved)
            unsaved.clear()
            saved_at = time.monotonic()

    try:
        yield remember
    finally:
        if unsaved:
            _save(unsaved)


def _save(values: Mapping[str, Any]) -> None:
    rows = [(key, json.dumps(value)) for key, value in values.items()]
    with cache_is_optional(), _database() as database, database:
        database.executemany("INSERT OR REPLACE INTO memo VALUES (?, ?)", rows)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """A connection for one use, since none may be open when workers fork. A damaged file is deleted."""
    file = cache_dir() / "memo.sqlite"
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file, timeout=_LOCK_TIMEOUT)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value TEXT)")
            yield database
    except sqlite3.DatabaseError as error:
        if not isinstance(error, sqlite3.OperationalError):  # which means locked, read-only or full
            file.unlink(missing_ok=True)
        raise
