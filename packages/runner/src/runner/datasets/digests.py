"""Digests of the clips' content, remembered so that an unchanged file is read once."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from stat import S_ISDIR

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.memo import recall, remembering
from runner.files import digest, file_digest
from runner.progress import track


def with_digests(clips: Sequence[Clip]) -> tuple[Clip, ...]:
    """The clips, each with the digest and the stamp of its file.

    A file that is empty or can't be read gets a digest of its own, so that it passes for no other's copy.
    Decoding it then reports the cause.
    """
    stamps = {path: file_stamp(path) for path in dict.fromkeys(clip.path for clip in clips)}
    known = recall(stamps.values())
    if new := {stamp: path for path, stamp in stamps.items() if stamp not in known}:
        with remembering() as remember, ThreadPoolExecutor() as pool:
            contents = track(pool.map(_content, new.values()), "Indexing", len(new))
            for stamp, content in zip(new, contents, strict=True):
                known[stamp] = content or stamp
                if content:
                    remember(stamp, content)
    return tuple(replace(clip, stamp=(stamp := stamps[clip.path]), digest=known[stamp]) for clip in clips)


def content_digests(paths: Sequence[Path]) -> list[str]:
    """The digest of each video or folder of frames."""
    return [clip.digest for clip in with_digests([Clip(path, "", "") for path in paths])]


def is_unchanged(clip: Clip) -> bool:
    """Whether the clip's file is still the one that its digest names. Ask before caching what was read."""
    return not clip.stamp or clip.stamp == file_stamp(clip.path)


def file_stamp(path: Path) -> str:
    """A digest that changes whenever the content may have: the inode's change time can't be set back."""
    try:
        stats = [path.stat()]
        if S_ISDIR(stats[0].st_mode):
            stats = [file.stat() for file in vidsample.frame_files(path)]
    except OSError:
        stats = []
    return digest(
        os.fspath(path.absolute()), [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]
    )


def _content(path: Path) -> str | None:
    with suppress(OSError):
        is_folder = path.is_dir()
        files = vidsample.frame_files(path) if is_folder else [path]
        if files and all(file.stat().st_size for file in files):  # a pipe has no size, and would block
            return digest([file_digest(file) for file in files]) if is_folder else file_digest(path)
    return None
