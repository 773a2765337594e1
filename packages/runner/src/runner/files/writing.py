"""Writing a file whole or not at all."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_SCRATCH = re.compile(r"\..*\.[0-9a-f]{8}(\.[^.]*)?")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Gives a scratch path for a file or a new folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem[:50]}.{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as written:
                os.fsync(written)
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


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
