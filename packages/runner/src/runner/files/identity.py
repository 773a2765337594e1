"""Whether two paths lead to one file."""

import os
from collections.abc import Hashable


def identity(path: str | os.PathLike[str]) -> Hashable:
    """A value that is equal for all paths to one file or folder, through links too.

    Some network drives on Windows give every file the number 0, so `samefile` takes them all for one.
    """
    status = os.stat(path)  # noqa: PTH116
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def same_file(one: str | os.PathLike[str], other: str | os.PathLike[str]) -> bool:
    return identity(one) == identity(other)
