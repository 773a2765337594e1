"""Files and folders that a user asks a command to write. None replaces an input, or a user's own file."""

import os
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.errors import UserError, some
from runner.files.home import expand_home
from runner.files.identity import identity, same_file
from runner.files.listing import foreign_files, list_file, list_folder
from runner.files.writing import atomic

Place = str | os.PathLike[str]

# Nothing that reads a folder of videos, frames or lists takes these for data.
_NEVER_DATA = (".csv", ".tsv", ".json", ".html", ".vtt", ".eaf", ".svg", ".pdf", ".onnx", ".tex", ".md")


def refuse_overwriting(
    output: Place | None,
    inputs: Iterable[Place | None] = (),
    *,
    overwrite: bool = False,
    known: Collection[str] = (),
) -> None:
    """Raises a UserError unless `output`, a file or a folder, is safe to write. Call it before the work.

    Args:
        output: if it exists, `atomic_output` must have written it, and it must be unchanged.
        inputs: the files and folders that the command reads; None, and names that are no path, are skipped.
            The output may not be one of them or hold one, under any spelling or link, nor lie where an
            input folder would take it for data.
        overwrite: also replace any single file, and an output folder whose files have been edited.
            Files that somebody added to a folder are never deleted, and nor is an input.
        known: the names of the files in this kind of folder, if an earlier release wrote it with no list.
    """
    if output is None:
        return
    target = _resolved(output)
    for given in filter(None, inputs):
        if (source := _resolved(given)).exists():
            _refuse_input(target, source, output, given)
    if target.is_dir() and (added := foreign_files(target, edited=False, known=known)):
        raise UserError(
            f"{output} already exists, and fewmotion didn't write "
            f"{some((file.relative_to(target) for file in added), 3)} as this output. "
            "Choose another name, or move those files away first"
        )
    if not overwrite and (others := foreign_files(target, known=known)):
        what = "it" if others == [target] else others[0].relative_to(target)
        raise UserError(
            f"{output} already exists, and fewmotion didn't write {what} as this output, or it has been "
            "changed since. Choose another name, or give --overwrite to replace it"
        )
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise UserError(f"{output} is a device or a pipe; give a file's name")
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"{output} can't be written: {folder} is not a folder that you may write to")


@contextmanager
def atomic_output(output: Place, *, overwrite: bool = False, known: Collection[str] = ()) -> Iterator[Path]:
    """Gives a scratch path for a file or a folder, which replaces `output` if the block succeeds.

    What is written is listed as fewmotion's. The arguments are those of `refuse_overwriting`.
    """
    refuse_overwriting(output, overwrite=overwrite, known=known)
    target, written = _resolved(output), False
    try:
        with atomic(target) as scratch:
            yield scratch
            refuse_overwriting(output, overwrite=overwrite, known=known)  # the block may have taken hours
            if scratch.is_dir():
                list_folder(scratch)
            elif target.is_dir():
                raise UserError(f"{output} is a folder; give a file's name")
            else:
                list_file(target, scratch)
            written = True
    except PermissionError as error:
        if not written:
            raise
        raise UserError(f"{output} can't be replaced. If a program has it open, close it there") from error


def write_output(output: Place, text: str, *, overwrite: bool = False) -> None:
    """Writes `text` as UTF-8, through `atomic_output`."""
    with atomic_output(output, overwrite=overwrite) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


def _refuse_input(target: Path, source: Path, output: Place, given: Place) -> None:
    if target.exists() and identity(target) in map(identity, (source, *source.parents)):
        relation = "is" if same_file(target, source) else "holds"
        raise UserError(f"{output} {relation} the input {given}; choose another name for the output")
    harmless = target.suffix.lower() in _NEVER_DATA and target.parent.is_dir()  # a new folder is a new class
    if source.is_dir() and not harmless:
        above = {identity(parent) for parent in target.parents if parent.exists()}
        if above & _folders_read(source):
            raise UserError(
                f"{output} lies in the input folder {given}, where it would be read as data; "
                "choose a place outside it"
            )


def _folders_read(root: Path) -> set[Hashable]:
    """The identities of `root` and of all folders below it, through links too."""
    seen = {identity(root)}
    for folder, children, _ in os.walk(root, followlinks=True):
        found = {name: identity(Path(folder, name)) for name in children}
        children[:] = [name for name in children if found[name] not in seen]
        seen.update(found.values())
    return seen


def _resolved(place: Place) -> Path:
    return Path(os.path.realpath(expand_home(place)))  # unlike `resolve`, it accepts a loop of links
