"""Writing a file or a folder whole or not at all."""

import ctypes
import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_SCRATCH = re.compile(r"\..*\.fewmotion-[0-9a-f]{8}(\.[^.]*)?")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # Linux's constants; macOS's RENAME_SWAP is 2 as well


@contextmanager
def atomic(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Gives a scratch path for a file or a folder, which replaces `path` if the block succeeds.

    It doesn't ask whose `path` is: for a name that a user chose, use `atomic_output`.
    With `sync`, the new content is on the disk before the old goes, so a power cut leaves one of them.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem[:50]}.fewmotion-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        for file in filter(Path.is_file, (scratch, *scratch.rglob("*")) if sync else ()):
            with file.open("rb+") as written:
                os.fsync(written)
        if scratch.is_dir() and path.exists():
            _swap(scratch, path)
        else:
            scratch.replace(path)
    finally:
        _delete(scratch)


def is_scratch(path: Path) -> bool:
    """Whether `path` is named as `atomic` names its scratch files, which a killed process leaves behind."""
    return bool(_SCRATCH.fullmatch(path.name))


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8. The bytes of a file name that isn't UTF-8 are written as they were."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


def write_json(path: Path, value: Any) -> None:
    """Writes `value` as indented JSON."""
    write_text(path, json.dumps(value, indent=1) + "\n")


def as_text(cell: str) -> str:
    """A user's text as a CSV cell. What a spreadsheet would run as a formula gets a leading quote.

    So does such text that already has one: a reader that strips one quote always gets the text back.
    """
    return f"'{cell}" if cell.lstrip("'").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _swap(new: Path, path: Path) -> None:
    """Moves the folder `new` to `path`, and what was there to `new`.

    Windows and some network drives can't do that in one step. There the old folder steps aside, under a
    name that its owner would find after a crash, and returns if anything stops the new one.
    """
    if _exchange(os.fsencode(new), os.fsencode(path)):
        return
    aside = path.with_name(f"{path.name[:50]}-previous-{uuid.uuid4().hex[:8]}")
    try:
        path.rename(aside)
        new.rename(path)
    finally:
        if aside.exists():
            aside.rename(new if path.exists() else path)


def _exchange(first: bytes, second: bytes) -> bool:
    """Asks the system to exchange two names in one step, and says whether it did."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renameat2"):
        return libc.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _RENAME_EXCHANGE) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(first, second, _RENAME_EXCHANGE) == 0


def _delete(scratch: Path) -> None:
    if scratch.is_dir():
        shutil.rmtree(scratch, ignore_errors=True)  # on Windows, another program may hold a file open
    else:
        scratch.unlink(missing_ok=True)
