"""One rater's edits.jsonl, to which each step is added, and synced, before the page shows it as done."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from runner.annotations.items import Item
from runner.annotations.project import read_steps, replay
from runner.annotations.text import clean_label

_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Name = Annotated[str, Field(max_length=1000)]
_Marks = Literal["", "accepted", "corrected", "added"]


class _Item(BaseModel):
    """What the page may store: see `runner.annotations.items`. `was` is a deleted mark's earlier status."""

    model_config = ConfigDict(allow_inf_nan=False)

    id: _Name
    video: Annotated[int, Field(ge=0)]
    start: _Seconds
    end: _Seconds
    label: Annotated[_Name, AfterValidator(clean_label)]
    subject: Annotated[_Name, AfterValidator(clean_label)]
    status: _Marks | Literal["deleted", "watched", "assumed"]
    was: _Marks | None = None
    probability: float | None = None
    cycles: _Seconds | None = None
    rater: _Name | None = None
    model: _Name | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.end < self.start:
            raise ValueError("it ends before it starts")
        if not self.label and self.status not in ("deleted", "watched", "assumed"):
            raise ValueError("an event needs a label")
        return self


class Step(BaseModel):
    """One edit, undo or redo: what it is called, and for each id its new item, or None if that goes."""

    kind: Literal["edit", "undo", "redo"]
    what: Annotated[str, Field(max_length=5000)]
    changes: Annotated[list[tuple[_Name, _Item | None]], Field(min_length=1)]


class Journal:
    """The steps of one rater, and the items that they lead to. Use it from one thread at a time.

    Attributes:
        steps: all that are on disk, oldest first.
        items: by id.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps, self._size = read_steps(path)
        self.items: dict[str, Item] = replay(self.steps)

    def append(self, step: Step) -> None:
        """Store a step. If this raises `OSError`, as on a full disk, the step is not taken."""
        stored: dict[str, Any] = step.model_dump(mode="json", exclude_none=True)
        stored["at"] = datetime.now(UTC).isoformat(timespec="seconds")
        line = json.dumps(stored, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
        with self.path.open("r+b", buffering=0) as file:
            try:
                file.truncate(self._size)  # drops a line that a crash has cut off
                file.seek(self._size)
                written = 0
                while written < len(line):
                    written += file.write(line[written:])
                os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(self._size)
                raise
        self._size += len(line)
        self.steps.append(stored)
        replay([stored], self.items)
