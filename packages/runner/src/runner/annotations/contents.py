"""What a file of annotations holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from runner.annotations.record import Event, Record
from runner.notes import Note


@dataclass(frozen=True)
class Annotations:
    """A record for each video that a file names, and notes on what was unused, assumed or left out."""

    path: Path
    records: dict[str, Record]  # by the video, as the file names it; `locate` gives the path
    notes: list[Note] = field(default_factory=list)
    unused_options: list[str] = field(default_factory=list)  # those that don't apply to it, such as "--fps"
    files: dict[str, Path] = field(
        default_factory=dict
    )  # after `join`, the path of each video that was found

    @property
    def videos(self) -> list[str]:
        """All that the file names, those with no event too."""
        return list(self.records)

    @property
    def events(self) -> list[Event]:
        """People's marks and a model's guesses: video by video, in order of time."""
        return [event for record in self.records.values() for event in record.events]

    @property
    def ranges(self) -> list[Event]:
        """The events that have a length."""
        return [event for event in self.events if not event.is_point]

    @property
    def points(self) -> list[Event]:
        """The events that have none."""
        return [event for event in self.events if event.is_point]


def unknown_label(records: Iterable[Record]) -> str:
    """The label of guesses that are like no class: "unknown", or "(unknown)" if a class has that name."""
    taken = any(
        event.label == "(unknown)" or (event.label == "unknown" and not event.is_guess)
        for record in records
        for event in record.events
    )
    return "(unknown)" if taken else "unknown"
