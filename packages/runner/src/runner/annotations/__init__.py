"""What people and models say of recordings, in the formats that people keep it in."""

from runner.annotations.contents import Annotations
from runner.annotations.csv_writing import csv_text
from runner.annotations.formats import parse_csv, read_ranges, read_several
from runner.annotations.locating import locate
from runner.annotations.options import Reading
from runner.annotations.overlaying import overlay
from runner.annotations.pairing import join
from runner.annotations.record import VIDEO_END, Event, Record, Unreadable, Watched
from runner.annotations.unmarked import split_time
from runner.annotations.writing import write_records

__all__ = [
    "VIDEO_END",
    "Annotations",
    "Event",
    "Reading",
    "Record",
    "Unreadable",
    "Watched",
    "csv_text",
    "join",
    "locate",
    "overlay",
    "parse_csv",
    "read_ranges",
    "read_several",
    "split_time",
    "write_records",
]
