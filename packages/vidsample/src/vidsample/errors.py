"""The one error that callers see, and the internal ones that lead to it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class VideoError(Exception):
    """A video can't be read as asked. `path` names it, and `cause` says why.

    A torch `DataLoader` rebuilds a worker's error from its message alone. `path` is then None.
    """

    def __init__(self, path: Path | str, cause: str | None = None) -> None:
        super().__init__(path, cause)
        self.path = None if cause is None else path
        self.cause = str(path) if cause is None else cause

    def __str__(self) -> str:
        return self.cause if self.path is None else f"{self.path}: {self.cause}"


class Unreadable(Exception):
    """Why a video can't be read, raised by code that doesn't know its name. It becomes a `VideoError`."""


class NeedsFullDecode(Exception):
    """The packets don't predict what the decoder shows, so only decoding from the start is exact."""


@contextmanager
def as_video_error(path: Path | str) -> Iterator[None]:
    """Report whatever goes wrong with a file as a `VideoError` that names it."""
    try:
        yield
    except Unreadable as error:
        raise VideoError(path, str(error)) from error.__cause__
    except Exception as error:
        if not hasattr(error, "strerror"):  # which the system's errors and FFmpeg's have
            raise
        # Windows has its own words for a missing file.
        cause = os.strerror(errno.ENOENT) if isinstance(error, FileNotFoundError) else error.strerror
        raise VideoError(path, cause or str(error)) from error
