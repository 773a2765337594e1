"""Reading a file of annotations for the page, which shows whatever it can and names the rest."""

from dataclasses import replace
from pathlib import Path

from runner.annotations import Annotations, Reading, Record, locate, overlay, read_ranges


def read_located(path: str | Path, reading: Reading) -> tuple[Annotations, dict[str, str]]:
    """The records, each under its video's absolute path; and for those that keep their name, why."""
    read = read_ranges(path, **reading)
    located = locate(read, reading.get("video_folder"))
    records: dict[str, Record] = {}
    for name, record in read.records.items():
        file = located.found.get(name)
        record = record.renamed(str(absolute(file))) if file else record
        records[record.video] = overlay(records[record.video], record) if record.video in records else record
    return replace(read, records=records, notes=[*read.notes, *located.notes]), located.missing


def absolute(video: Path) -> Path:
    """The file itself may be a link, as DVC makes them, whose target has no suffix. It isn't followed."""
    return video.absolute().parent.resolve() / video.name
