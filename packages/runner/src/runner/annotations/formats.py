"""Choosing a file's format by its suffix."""

from collections.abc import Sequence
from pathlib import Path

from runner.annotations.ranges import Annotations
from runner.annotations.spreadsheet import read_csv


def read_ranges(
    path: str | Path, *, fps: float | None = None, tiers: Sequence[str] = (), extra: Sequence[str] = ()
) -> Annotations:
    """Read the ranges in a CSV. `extra` names other columns to keep."""
    return read_csv(Path(path), fps, extra)
