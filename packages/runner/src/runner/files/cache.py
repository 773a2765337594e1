"""The cache of features and file digests. If it is read-only, full or damaged, that costs only time."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import platformdirs

from runner.files.writing import atomic

T = TypeVar("T")

_told: set[Path] = set()


def cache_dir() -> Path:
    """The cache's folder. It may not exist yet, and may be deleted at any time."""
    return Path(os.environ.get("FEWMOTION_CACHE") or platformdirs.user_cache_dir("fewmotion"))


@contextmanager
def cache_is_optional() -> Iterator[None]:
    """Ends the block quietly at a file or database error. The user is told once."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if (folder := cache_dir()) not in _told:
            from runner.progress import say

            _told.add(folder)
            cause = getattr(error, "strerror", None) or error
            say(f"Going on without the cache in {folder} ({cause}). FEWMOTION_CACHE can name another folder.")


def read_cached(path: Path, load: Callable[[Path], T]) -> T | None:
    """Returns `load(path)`, or None if the file is missing or damaged."""
    try:
        return load(path)
    except Exception:  # each loader has errors of its own, and all mean "compute it again"
        return None


def write_cached(path: Path, save: Callable[[Path], object]) -> None:
    """Calls `save` with a scratch path that then becomes `path`, if the cache can be written."""
    with cache_is_optional(), atomic(path) as scratch:
        save(scratch)
