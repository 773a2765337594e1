"""The `~` with which a path that a user typed may begin."""

import os
from pathlib import Path


def expand_home(place: str | os.PathLike[str]) -> Path:
    """`~/a` is in the home folder, but `~old.avi` is just a name.

    For that name, `Path.expanduser` raises on Linux, and makes up another user's home on Windows.
    """
    path = Path(place)
    if os.name == "nt" and path.parts[:1] != ("~",):
        return path
    return Path(os.path.expanduser(path))  # noqa: PTH111
