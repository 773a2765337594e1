"""A user's own head or backbone, named in params as `module:Class`."""

import importlib
import sys
from pathlib import Path
from typing import TypeVar

from runner.errors import UserError

C = TypeVar("C")


def load_class(path: str, base: type[C]) -> type[C]:
    """The module may be installed, or lie in the current folder."""
    module, _, name = path.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"can't import {path}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{path} must be a subclass of {base.__name__}")
    return found
