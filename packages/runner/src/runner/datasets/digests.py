"""Digests of the clips' content, remembered so that an unchanged file is read once."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from stat import S_ISDIR

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.memo import recall, remember
from runner.files import digest, file_digest
from runner.progress import track


def with_digests(clips: Sequence[Clip]) -> tuple[Clip, ...]:
    """The clips, each with the digest and the stamp of its file."""
    found = stamps_and_digests([clip.path for clip in clips])
    return tuple(replace(clip, stamp=one[0], digest=one[1]) for clip, one in zip(clips, found, strict=True))


def content_digests(paths: Sequence[Path]) -> list[str]:
    """The digest of each file or folder of frames."""
    return [content for _, content in stamps_and_digests(paths)]


def stamps_and_digests(paths: Sequence[Path]) -> list[tuple[str, str]]:
    """The `file_stamp` and the digest of each file or folder of frames.

    One that is empty or can't be read gets a digest of its own, so that it passes for no other's copy.
    Decoding it then reports the cause.
    """
    stamp_of = cache(file_stamp)
    stamps = [stamp_of(os.fspath(path)) for path in paths]
    known = recall(set(stamps))
    if new := {stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in known}:
        with ThreadPoolExecutor() as pool:
            contents = track(pool.map(_content, new.values()), "Indexing", len(new))
            for stamp, content in zip(new, contents, strict=True):
                known[stamp] = content or stamp
                if content:
                    remember(stamp, content)
    return [(stamp, known[stamp]) for stamp in stamps]


def is_unchanged(clip: Clip) -> bool:
    """Whether the clip's file is still the one that its digest names. Ask before caching what was read."""
    return not clip.stamp or clip.stamp == file_stamp(clip.path)


def file_stamp(path: str | Path) -> str:
    """A digest that changes whenever the content may have: the inode's change time can't be set back.

    Windows has no such time, so there an edit that keeps the file's size and restores its date goes unseen.
    """
    try:
        stats = [os.stat(path)]  # noqa: PTH116 - this runs for every clip of every command, and Path is slow
        if S_ISDIR(stats[0].st_mode):
            stats = [file.stat() for file in vidsample.frame_files(path)]
    except OSError:
        stats = []
    facts = [(one.st_size, one.st_mtime_ns, one.st_ctime_ns, one.st_ino) for one in stats]
    return hashlib.blake2b(os.fsencode(f"{os.path.abspath(path)}{facts}"), digest_size=12).hexdigest()  # noqa: PTH100


def _content(path: Path) -> str | None:
    with suppress(OSError):
        is_folder = path.is_dir()
        files = vidsample.frame_files(path) if is_folder else [path]
        if files and all(file.stat().st_size for file in files):  # a pipe has no size, and would block
            return digest([file_digest(file) for file in files]) if is_folder else file_digest(path)
    return None
