"""Content digests of clips, remembered so that an unchanged file is read once."""

import os
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from runner.datasets.folders import frame_files
from runner.files import cache_dir, digest, file_digest
from runner.progress import track


def content_digests(paths: Sequence[Path]) -> list[str]:
    """A file that can't be opened gets a digest of its path; decoding it then reports the cause."""
    stamps = [_stamp(path) for path in paths]
    cache_dir().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_dir() / "digests.sqlite", timeout=60)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS digests (stamp TEXT PRIMARY KEY, digest TEXT)")
        lookup = "SELECT stamp, digest FROM digests WHERE stamp = ?"
        known = dict(row for stamp in stamps for row in database.execute(lookup, (stamp,)))
        new = {stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in known}
        with ThreadPoolExecutor() as pool:
            found = dict(zip(new, track(pool.map(_content, new.values()), "Indexing", len(new)), strict=True))
        database.executemany("INSERT OR REPLACE INTO digests VALUES (?, ?)", found.items())
    known |= found
    return [known[stamp] for stamp in stamps]


def _stamp(path: Path) -> str:
    """Changes whenever the content may have: the inode's change time can't be set back."""
    try:
        stats = [os.stat(file) for file in (frame_files(path) if path.is_dir() else [path])]  # noqa: PTH116
    except OSError:
        stats = []
    return digest(str(path.absolute()), [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats])


def _content(path: Path) -> str:
    try:
        return (
            digest([file_digest(file) for file in frame_files(path)]) if path.is_dir() else file_digest(path)
        )
    except OSError:
        return digest(str(path.absolute()))
