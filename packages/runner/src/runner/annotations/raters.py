"""Keeping raters apart: two people's marks of one event must not count as two events."""

from collections.abc import Iterable

from runner.annotations.record import Event, Record
from runner.errors import UserError

_SAME_POINT = 0.5  # seconds


def refuse_double_coding(records: Iterable[Record]) -> None:
    """Raise `UserError` if two raters have marked the same behaviour of one subject at the same time."""
    for record in records:
        latest: dict[tuple[str, str], Event] = {}
        for mark in (mark for mark in record.marks if mark.rater):
            before = latest.setdefault((mark.subject, mark.label), mark)
            if before.rater != mark.rater and mark.start < before.end + _SAME_POINT * before.is_point:
                raise UserError(
                    f"{before.rater} and {mark.rater} have both marked {mark.label} at {mark.start:g} s of"
                    f" {record.video}, so it would count twice. Pick one rater with --tier"
                )
            if mark.end >= before.end:
                latest[mark.subject, mark.label] = mark
