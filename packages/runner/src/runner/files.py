"""Writing files whole or not at all, and naming things by their content."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path for a file or a new folder, which becomes `path` only once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}{path.suffix}")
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


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def digest(*values: Any) -> str:
    """A short name for JSON-like values, which changes whenever they do."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def code_digest(*modules: str) -> str:
    """Changes with the source of these modules or packages, which are found without being imported."""
    files: list[Path] = []
    for module in modules:
        top, *rest = module.split(".")
        spec = find_spec(top)
        if spec is None:
            continue
        for root in spec.submodule_search_locations or [str(spec.origin)]:
            path = Path(root).joinpath(*rest)
            files += sorted(path.rglob("*.*")) if path.is_dir() else [path.with_suffix(".py")]
    return digest(
        [file_digest(file) for file in files if file.suffix in (".py", ".jinja") and file.is_file()]
    )


def cache_dir() -> Path:
    """Where features and file digests are kept between runs. It may be deleted at any time."""
    return Path(os.environ.get("FEWMOTION_CACHE") or platformdirs.user_cache_dir("fewmotion"))


def as_text(cell: str) -> str:
    """A user's text as a CSV cell. What a spreadsheet would run as a formula gets a leading quote."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
