"""Writing records as a table with a row for each frame, and a column of 0 and 1 for each behaviour."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from runner.annotations.csv_writing import for_excel, table_text
from runner.annotations.frame_times import frame_edges, is_stills
from runner.annotations.record import Record
from runner.annotations.steps import COLUMNS, GUESS_SEPARATOR, LABEL_PREFIX
from runner.annotations.tables import plain
from runner.errors import UserError

Edges = NDArray[np.float64]  # (N + 1,): the start of each frame, and the end of the last

MAX_ROWS = 50_000_000  # 19 days at 30 frames a second
_ROWS_AT_ONCE = 100_000
_HEADINGS = {plain(one) for name, others in COLUMNS.items() for one in (name, *others, "", "index")}


def frames_text(records: Sequence[Record], files: Mapping[str, Path], fps: float | None) -> Iterator[str]:
    """The table, in pieces. Frames are at `fps`, or else those of each video, whose path `files` has.

    A frame has a label if its middle lies in the event, and every event has at least one frame. The column
    `watched` says whether a person watched the frame, and is empty if the record doesn't say. `guessed` names
    those of the frame's labels that are a model's guesses.
    """
    labels = sorted({event.label for record in records for event in record.events})
    optional = {
        "subject": any(record.subjects for record in records),
        "watched": True,
        "guessed": any(record.model or record.guesses for record in records),
        "model": any(record.model for record in records),
    }
    columns = [name for name, needed in optional.items() if needed]
    headings = [
        LABEL_PREFIX * (plain(one) in _HEADINGS or one.startswith(LABEL_PREFIX)) + one for one in labels
    ]
    names = "".join([*labels, *(name for record in records for name in (record.video, *record.subjects))])
    yield for_excel(names).removesuffix(names) + _line(["video", "frame", "time", *columns, *headings])
    room = MAX_ROWS
    for record in records:
        edges = _edges(record, files.get(record.video), fps, room // len(record.lanes))
        room -= len(edges) * len(record.lanes)
        video = _line([record.video]).rstrip("\n")
        for subject in record.lanes:
            for first, last, active in _runs(record, subject, edges):
                cells = {
                    "subject": subject,
                    "watched": None if record.leaves_watched_open else min(active[None], 1),
                    "guessed": GUESS_SEPARATOR.join(
                        one for one in labels if active[one, True] and not active[one, False]
                    ),
                    "model": record.model,
                }
                flags = [min(active[one, True] + active[one, False], 1) for one in labels]
                rest = _line([*(cells[name] for name in columns), *flags, ""]).removesuffix(",\n")
                times = enumerate(edges[first:last].round(6).tolist(), first)
                yield "".join(f"{video},{frame},{time},{rest}\n" for frame, time in times)


def _line(cells: Sequence[object]) -> str:
    return table_text([], [cells])


def _edges(record: Record, file: Path | None, fps: float | None, most: int) -> Edges:
    """The frames of the video or, if its length isn't known, up to the last that anything is said of."""
    own = frame_edges(file) if file else None
    if file and own is not None and (not fps or is_stills(file)):
        return own
    if not fps:
        raise UserError(f"give the frame rate with --fps, since the video {record.video} can't be read")
    length = record.last_time if own is None else own[-1]
    points = [int(event.start * fps + 1e-3) + 1 for event in record.events if event.is_point]
    if (frames := max(round(length * fps), *points, 1)) > most:
        raise UserError(f"a row for each frame would be over {MAX_ROWS:,} rows; give a lower --fps")
    return np.arange(frames + 1) / fps


def _runs(record: Record, subject: str, edges: Edges) -> Iterator[tuple[int, int, Counter[object]]]:
    """Runs of like frames, and how many events hold there, by (label, is a guess). None is being watched."""
    events = [event for event in record.events if event.subject == subject]
    spans: list[tuple[object, float, float]] = [
        *(((one.label, one.is_guess), one.start, one.end) for one in events),
        *((None, one.start, one.end) for one in events if not one.is_guess),
        *(
            (None, one.start, one.end)
            for one in record.watched
            if one.status != "assumed" and one.subject in ("", subject)
        ),
    ]
    frames, middles = len(edges) - 1, (edges[:-1] + edges[1:]) / 2
    changes: dict[int, Counter[object]] = defaultdict(Counter)
    for key, start, end in spans:
        first, last = map(int, middles.searchsorted([start, end]))
        if first == last:  # the frame that is on screen at its start
            first = min(int(edges.searchsorted(start + 1e-5)) - 1, frames - 1)
            last = first + 1
        changes[first][key] += 1
        changes[last][key] -= 1
    active: Counter[object] = Counter()
    for first, last in pairwise(sorted({*changes, *range(0, frames, _ROWS_AT_ONCE), frames})):
        active.update(changes[first])
        yield first, last, active
