"""The cache: a folder of small files with a size limit, from which the least recently used go first.

An entry is written whole under a scratch name and carries a checksum, so processes and machines can share
the folder without locks, and damage costs that entry alone. A cache that can't be used costs only time.
"""

import json
import math
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import platformdirs

from runner.errors import UserError
from runner.files.digests import digest
from runner.files.home import expand_home
from runner.files.writing import atomic

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")

DEFAULT_LIMIT_GB = 20
SUFFIX = ".fewmotion"  # only such files are ever deleted, so a folder that holds others is safe to name
_BLOCK = 4096  # bytes: the least that a file takes on a disk
_SLACK = 0.05  # the share of the limit that is written between two counts of the cache's size
_RECENT = 60  # seconds within which a second use isn't recorded

_told: set[Path] = set()


def cache_dir() -> Path:
    """The cache's folder. It may not exist yet, and may be deleted at any time."""
    return expand_home(os.environ.get("FEWMOTION_CACHE") or platformdirs.user_cache_dir("fewmotion"))


def cache_limit() -> int:
    """The most bytes that the cache may hold."""
    given = os.environ.get("FEWMOTION_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if 0 < float(given) < math.inf:
            return int(float(given) * 1e9)
    raise UserError(f"FEWMOTION_CACHE_GB must be a number of gigabytes above 0, such as 2.5, got {given!r}")


class Cache:
    """The entries of one `kind`, such as "features", that were computed with the same `settings`.

    `settings` are JSON values: all that an entry depends on, apart from what its name says. A name is part
    of a file's name, such as a video's digest and the number of a chunk.
    """

    def __init__(self, kind: str, *settings: Any) -> None:
        self.folder = cache_dir() / kind / digest(*settings)

    def __contains__(self, name: str) -> bool:
        """Whether the entry is there. It may yet turn out damaged, or be gone by the time it is read."""
        return os.path.exists(self._path(name))  # noqa: PTH110 - Path would triple the time for each clip

    def read(self, name: str) -> bytes | None:
        """The entry, or None if it is missing or damaged."""
        stored = read_and_touch(self._path(name))
        return data if stored[:4] == _checksum(name, data := stored[4:]) else None

    def write(self, name: str, data: bytes) -> None:
        """Adds or replaces an entry."""
        with cache_is_optional():
            try:
                with atomic(Path(self._path(name)), sync=False) as scratch:
                    scratch.write_bytes(_checksum(name, data) + data)
            except PermissionError:  # on Windows, an entry that another process is reading stays as it is
                if name not in self:
                    raise
            count_written(max(len(data), _BLOCK))

    def read_arrays(self, name: str) -> "dict[str, np.ndarray] | None":
        """What `write_arrays` stored, sorted by name, or None. The arrays are in memory, not mapped."""
        import numpy as np

        if (data := self.read(name)) is None:
            return None
        start = 8 + int.from_bytes(data[:8], "little")
        values = bytearray(data[start:])
        return {key: np.ndarray(shape, kind, values, at) for key, shape, kind, at in _layout(data[8:start])}

    def write_arrays(self, name: str, arrays: "Mapping[str, np.ndarray]") -> None:
        """Stores named arrays of numbers as one entry."""
        from safetensors.numpy import save

        self.write(name, save({key: array.copy() for key, array in arrays.items()}))  # copies are contiguous

    def _path(self, name: str) -> str:
        return f"{self.folder}{os.sep}{name}{SUFFIX}"


def read_and_touch(path: str | Path) -> bytes:
    """The bytes of a file in the cache, or none if it can't be read. Its time of change records the use."""
    data = b""
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        data = file.readall()
        if time.time() - os.fstat(file.fileno()).st_mtime > _RECENT:
            os.utime(path)
    return data


def count_written(size: int) -> None:
    """Notes that the cache has grown by `size` bytes, and now and then deletes what is past its limit.

    Measuring a large cache takes seconds, so writers keep a tally: a file that gains a byte for each block.
    """
    limit = cache_limit()
    with (cache_dir() / "tally").open("ab") as tally:
        tally.write(bytes(math.ceil(size / _BLOCK)))
        if tally.tell() * _BLOCK >= _SLACK * limit:
            tally.truncate(0)
            _trim(int((1 - _SLACK) * limit))


def _trim(room: int) -> None:
    """Keeps the most recently used entries that fit in `room` bytes."""
    entries = []
    for file in cache_dir().glob(f"*/*/*{SUFFIX}"):
        with suppress(OSError):  # another process is trimming too
            entries.append((file.stat(), file))
    for status, file in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        if (room := room - max(status.st_size, _BLOCK)) < 0:
            with suppress(OSError):
                file.unlink()


@contextmanager
def cache_is_optional() -> Iterator[None]:
    """Ends the block quietly at a file error. The user is told once."""
    try:
        yield
    except OSError as error:
        if (folder := cache_dir()) not in _told:
            from runner.notes import Note
            from runner.progress import say

            _told.add(folder)
            text = f"Going on without the cache in {folder} ({error.strerror or error})."
            say(Note("no-cache", f"{text} FEWMOTION_CACHE can name another folder."))


def read_cached(path: Path, load: Callable[[Path], T]) -> T | None:
    """Returns `load(path)`, or None if the file is missing or damaged."""
    try:
        return load(path)
    except Exception:  # each loader has errors of its own, and all mean "compute it again"
        return None


@lru_cache(maxsize=16)
def _layout(header: bytes) -> list[tuple[str, list[int], str, int]]:
    """Each array's name, shape, NumPy type and offset, from the header of a safetensors file.

    A model's clips all have the same header. Parsing it once makes reading thousands of them faster.
    """
    return [
        (name, one["shape"], _numpy_type(one["dtype"]), one["data_offsets"][0])
        for name, one in sorted(json.loads(header).items())
    ]


def _numpy_type(name: str) -> str:
    """safetensors counts bits, as in "F16", and NumPy bytes, as in "<f2"."""
    return "?" if name == "BOOL" else f"<{name[0].lower()}{int(name[1:]) // 8}"


def _checksum(name: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(name.encode())).to_bytes(4)
