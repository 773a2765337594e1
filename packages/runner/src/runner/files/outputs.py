"""Files and folders that a user asks a command to write. None replaces an input, or a user's own file."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from runner.errors import UserError
from runner.files.digests import digest
from runner.files.ledger import Ledger, contents
from runner.files.writing import atomic, write_text

Place = str | os.PathLike[str]

# Nothing that reads a folder of videos, frames or lists takes these for data.
_NEVER_DATA = (".csv", ".tsv", ".json", ".html", ".vtt", ".eaf", ".svg", ".pdf", ".onnx", ".tex", ".md")


def refuse_overwriting(output: Place | None, inputs: Iterable[Place | None] = ()) -> None:
    """Raises a UserError unless `output`, a file or a folder, is safe to write. Call it before the work.

    `inputs` are the files and folders that the command reads; None, and names that are no path, are skipped.
    The output may not be one of them or hold one, under any spelling or link, nor lie where an input folder
    would take it for data. If it exists, `atomic_output` must have written it under this name, and it must
    be unchanged. So a part of an earlier output is not replaced, nor a folder that holds earlier outputs.
    """
    if output is None:
        return
    target = _resolved(output)
    for given in filter(None, inputs):
        if (source := _resolved(given)).exists():
            _refuse_input(target, source, output, given)
    ledger = _ledger(target)
    if others := [file for file in contents(target) if file not in ledger]:
        what = "it" if others == [target] else others[0].relative_to(target)
        raise UserError(
            f"{output} already exists, and fewmotion didn't write {what} as this output, or it has been "
            "changed since. Choose another name, or delete it first"
        )
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"{output} can't be written: {folder} is not a folder that you may write to")


@contextmanager
def atomic_output(output: Place) -> Iterator[Path]:
    """As `atomic`, for a user's file or folder: it replaces only what an earlier `atomic_output` wrote."""
    refuse_overwriting(output)
    target = _resolved(output)
    with atomic(target) as scratch:
        yield scratch
        refuse_overwriting(output)  # the block may have taken hours
        if target.is_dir() and not scratch.is_dir():
            raise UserError(f"{output} is a folder; give a file's name")
        if target.is_dir():
            shutil.rmtree(target)
        elif scratch.is_dir():
            target.unlink(missing_ok=True)
    for file in contents(target):
        _ledger(target).add(file)


def write_output(output: Place, text: str) -> None:
    """Writes `text` as UTF-8, through `atomic_output`."""
    with atomic_output(output) as scratch:
        write_text(scratch, text)


def _refuse_input(target: Path, source: Path, output: Place, given: Place) -> None:
    if target.exists() and any(map(target.samefile, (source, *source.parents))):
        relation = "is" if target.samefile(source) else "holds"
        raise UserError(f"{output} {relation} the input {given}; choose another name for the output")
    harmless = target.suffix.lower() in _NEVER_DATA and target.parent.is_dir()  # a new folder is a new class
    if source.is_dir() and not harmless:
        above = {_identity(parent) for parent in target.parents if parent.exists()}
        if above & _folders_read(source):
            raise UserError(
                f"{output} lies in the input folder {given}, where it would be read as data; "
                "choose a place outside it"
            )


def _folders_read(root: Path) -> set[tuple[int, int]]:
    """The identities of `root` and of all folders below it, through links too."""
    seen = {_identity(root)}
    for folder, children, _ in os.walk(root, followlinks=True):
        found = {name: _identity(Path(folder, name)) for name in children}
        children[:] = [name for name in children if found[name] not in seen]
        seen.update(found.values())
    return seen


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _resolved(place: Place) -> Path:
    # Unlike Path's methods, these raise nothing for a name such as ~old.avi, or for a loop of links.
    return Path(os.path.realpath(os.path.expanduser(place)))  # noqa: PTH111


def _ledger(output: Path) -> Ledger:
    """The files that were written as `output`. It is kept apart from the cache, which users may delete."""
    return Ledger(platformdirs.user_state_path("fewmotion") / "written" / digest(str(output)))
