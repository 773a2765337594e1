"""Which ranges overlap."""

from collections.abc import Sequence

from runner.annotations.record import Event


def overlaps(ranges: Sequence[Event]) -> bool:
    """Whether any of the sorted `ranges` starts before an earlier one has ended."""
    return any(a.video == b.video and b.start < a.end for a, b in zip(ranges, ranges[1:], strict=False))  # noqa: RUF007
