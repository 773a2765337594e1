"""Which files fewmotion wrote. A list of their names and digests lies with them, and moves with them."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from runner.files.digests import file_digest
from runner.files.writing import is_scratch

CONTENTS = ".fewmotion-contents"  # in a folder that is one output, such as a recogniser: all of its files
OUTPUTS = ".fewmotion-outputs"  # in any other folder: the single files that were written there
_HEADING = "# The files that fewmotion wrote here, and so may replace while they are unchanged. Format 1.\n"
# File managers leave these in any folder that is looked at.
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory")


def contents(path: Path) -> list[Path]:
    """All that deleting `path` would lose: itself or, for a folder, the files and links at any depth."""
    if path.is_dir() and not path.is_symlink():
        kept = (one for one in sorted(path.iterdir()) if one.name not in (CONTENTS, OUTPUTS, *_LITTER))
        return [file for one in kept if not is_scratch(one) for file in contents(one)]
    return [path] if os.path.lexists(path) else []


def list_folder(folder: Path, files: Iterable[Path] | None = None) -> None:
    """Adds `files`, as they are now, to the list of the output folder. By default, all that it holds."""
    files = contents(folder) if files is None else files
    _append(folder / CONTENTS, {file.relative_to(folder).as_posix(): file for file in files})


def list_file(path: Path, content: Path | None = None) -> None:
    """Lists the single output `path`. `content` is the file that is about to replace it, if any.

    In a shared folder the list may be a colleague's, and closed to us. The file then counts as the user's.
    """
    with suppress(PermissionError):
        _append(path.with_name(OUTPUTS), {path.name: content or path})


def foreign_files(output: Path, *, edited: bool = True, known: Collection[str] = ()) -> list[Path]:
    """The files of `output`, a file or a folder, that fewmotion didn't write as part of it.

    With `edited`, so are those that it wrote and that have been changed since. `known` names files of a
    folder that count as fewmotion's if the folder has no list, since an earlier release wrote it.
    """
    folder, list_name = (output, CONTENTS) if output.is_dir() else (output.parent, OUTPUTS)
    listed = _read(folder / list_name)
    names = {name for _, name in listed}

    def is_ours(file: Path) -> bool:
        name = file.relative_to(folder).as_posix()
        if file.is_symlink() or not file.is_file():
            return False
        if not listed:
            return name in known
        return name in names and (not edited or (file_digest(file), name) in listed)

    return [file for file in contents(output) if not is_ours(file)]


def _append(list_path: Path, files: Mapping[str, Path]) -> None:
    """A list only grows, so that processes that write to one folder at once lose no lines."""
    lines = "".join(f"{file_digest(file)} {name}\n" for name, file in files.items())
    with list_path.open("ab") as stream:
        stream.write((("" if stream.tell() else _HEADING) + lines).encode(errors="surrogateescape"))


def _read(list_path: Path) -> set[tuple[str, str]]:
    """Each (digest, name) in a list."""
    text = ""
    with suppress(OSError):
        text = list_path.read_text("utf-8", "surrogateescape")
    return {line.partition(" ")[::2] for line in text.split("\n") if line}
