"""Asking DVC what differs from dvc.lock. That takes a second, so it is done only where nothing else tells."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def is_forced(stage: str) -> bool:
    """Whether DVC runs `stage` although it is up to date, which only `--force` makes it do."""
    changes = _changes()
    return changes is not None and stage not in changes


def is_as_locked(output: Path) -> bool:
    """Whether `output` is exactly as DVC recorded it when its stage ended."""
    if (changes := _changes()) is None:
        return False
    causes = (cause for stage in changes.values() for cause in stage if isinstance(cause, dict))
    return all(Path(name) != output for cause in causes for name in cause.get("changed outs", ()))


def _changes() -> dict[str, Any] | None:
    """Why each outdated stage is outdated, or None if DVC can't say."""
    if not Path("dvc.lock").exists():
        return None
    done = subprocess.run([sys.executable, "-m", "dvc", "status", "--json"], capture_output=True, check=False)
    return None if done.returncode else json.loads(done.stdout)
