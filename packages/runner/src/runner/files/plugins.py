"""A user's own head or backbone, named in params as `module:Class`."""

import importlib
import sys
import traceback
from pathlib import Path
from typing import TypeVar

from runner.errors import UserError

C = TypeVar("C")


def load_class(path: str, base: type[C]) -> type[C]:
    """Imports `module:Class`, a subclass of `base`. The module is installed, or in the current folder."""
    module, _, name = path.partition(":")
    _search(Path.cwd())
    importlib.invalidate_caches()
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            file = Path(*module.split(".")).with_suffix(".py")
            raise UserError(
                f"can't import {path}: there is no module {module}. Put {file} in {Path.cwd()}, "
                "name its folder in PYTHONPATH, or install it"
            ) from error
        raise UserError(f"can't import {path}: {describe_failure(error)}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{path} must be a subclass of {base.__name__}")
    return found


def search_project_of(checkpoint: Path) -> None:
    """Lets plugins be found in the project that holds the folder `checkpoint`, if it lies in one.

    That project goes before the current folder, where a module of the same name would be another one.
    """
    nearby = checkpoint.absolute().parents[:3]  # as far as PROJECT/models/NAME/seed-N
    if project := next((folder for folder in nearby if (folder / "params.yaml").is_file()), None):
        _search(project)


def describe_failure(error: Exception) -> str:
    """An exception in one line, with the last place in the user's own code that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    packages = {"site-packages", "dist-packages", "importlib", "runner", "fewshot", "motionexcite"}
    own = [one for one in frames if one.filename[0] != "<" and not packages & set(Path(one.filename).parts)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
