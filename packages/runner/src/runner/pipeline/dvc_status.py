"""Asking DVC what differs from dvc.lock. Importing it takes a second, so it is asked only as a last resort.

`dvc status` can't be used, since it waits for the very stage that asks.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any


def is_forced(name: str) -> bool:
    """Whether DVC runs the stage `name` although it is up to date, which only `--force` makes it do."""

    def is_up_to_date(repo: Any) -> bool:
        (stage,) = repo.stage.collect(name)
        return not stage.changed_stage() and not any(entry.status() for entry in (*stage.deps, *stage.outs))

    return _ask(is_up_to_date)


def is_as_locked(output: Path) -> bool:
    """Whether `output` is exactly as DVC recorded it when its stage ended."""
    return _ask(lambda repo: not any(out.changed_checksum() for out in repo.find_outs_by_path(str(output))))


def _ask(question: Callable[[Any], bool]) -> bool:
    """The answer about the project's `dvc.repo.Repo`, or False if DVC has no record to answer from."""
    if not Path("dvc.lock").exists():
        return False
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo() as repo:
            return question(repo)
    except DvcException:
        return False
