"""Content digests of clips, remembered so that an unchanged file is read once."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runner.datasets.folders import frame_files
from runner.datasets.memo import open_memo
from runner.files import digest, file_digest
from runner.progress import track


def content_digests(paths: Sequence[Path]) -> list[str]:
    """A file that can't be opened gets a digest of its path; decoding it then reports the cause."""
    stamps = [_stamp(path) for path in paths]
    with open_memo() as memo, ThreadPoolExecutor() as pool:
        known = memo.recall(stamps)
        new = {stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in known}
        for stamp, found in zip(
            new, track(pool.map(_content, new.values()), "Indexing", len(new)), strict=True
        ):
            known[stamp] = found
            memo.keep(stamp, found)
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
