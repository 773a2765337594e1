"""The file of events that a run writes: whole at every instant, and brought up to date as videos end."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from runner.annotations import Record, read_ranges, write_records
from runner.annotations.writing import check_target
from runner.errors import UserError
from runner.files import refuse_overwriting
from runner.files.identity import same_file
from runner.files.listing import foreign_files
from runner.notes import Note
from runner.progress import say

_WRITING_SHARE = 0.02  # of a run's time, at most, goes into writing the file before the run's end


class EventsFile:
    """Checks at once that `path` may be written.

    Args:
        inputs: the files and folders that the run reads, which it may not replace.
        keep: files whose corrections the run keeps, so that one of them may be replaced.

    Attributes:
        earlier: the file, if it is there and people's work in it must be carried over.
        files: what was last written. A format that holds one video gives a file for each.
    """

    def __init__(
        self,
        path: Path,
        inputs: Iterable[str | os.PathLike[str] | None],
        keep: Sequence[Path],
        *,
        overwrite: bool,
    ) -> None:
        self._format = check_target(path)
        is_kept = path.exists() and any(file.exists() and same_file(file, path) for file in keep)
        self.path, self._overwrite = path, overwrite or is_kept
        refuse_overwriting(path, inputs, overwrite=True)
        if not self._overwrite and path.is_file() and foreign_files(path):
            raise UserError(
                f"{path} already exists, and fewmotion didn't write it, or it has been changed since. To "
                f"keep the corrections in it, add --keep {path}. Or choose another name, or give --overwrite"
            )
        if is_kept and not overwrite and foreign_files(path):
            _refuse_unmarked_edits(path)
            _keep_a_copy(path)
        carries = path.is_file() and self._format != ".vtt" and (is_kept or not overwrite)
        self.earlier = path if carries else None
        self.files = [path]
        self._due = 0.0

    def update(self, records: Callable[[], Sequence[Record]]) -> bool:
        """Writes the results so far to a CSV, and returns True; unless that was done a moment ago."""
        if self._format != ".csv" or (start := time.monotonic()) < self._due:
            return False
        with suppress(UserError):  # a spreadsheet may have it open; the last write will say so
            self.write(records())
        self._due = start + (time.monotonic() - start) / _WRITING_SHARE
        return True

    def write(self, records: Sequence[Record]) -> None:
        written = write_records(records, self.path, overwrite=self._overwrite)
        say(*written.notes)
        self.files = written.files
        self._overwrite = False  # what somebody changes in it from now on is theirs


def _refuse_unmarked_edits(path: Path) -> None:
    """Refuses a file with edits that keeping its corrections wouldn't keep."""
    edited = read_ranges(path)
    if any(note.code == "unused-columns" for note in edited.notes):
        raise UserError(f"{path} has columns of your own, which would be lost; give --output another name")
    if not any(record.seen_by_person for record in edited.records.values()):
        raise UserError(
            f"{path} has been edited, but all of its events are still guesses, so none would be kept. Give "
            "the rows that you changed the status corrected, in a column named status"
        )


def _keep_a_copy(path: Path) -> None:
    """A guess that was edited by hand, but given no status, can't be told from one that the model made."""
    names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
    copy = shutil.copy2(path, next(name for name in names if not name.exists()))
    text = (
        f"Of your edits to {path}, rows with a status such as corrected and rows that you added are kept. "
        f"Other rows count as guesses, and are replaced. The file as you left it is now {copy}."
    )
    say(Note("edited-output", text))
