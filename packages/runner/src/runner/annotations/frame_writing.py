"""Writing records as a table with a row for each frame, and a column of 0 and 1 for each behaviour."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from runner.annotations.csv_writing import for_excel, table_text
from runner.annotations.record import VIDEO_END, Record
from runner.annotations.steps import COLUMNS, GUESS_SEPARATOR, LABEL_PREFIX
from runner.annotations.tables import plain
from runner.annotations.unmarked import split_time
from runner.errors import UserError

MAX_ROWS = 50_000_000  # 19 days at 30 frames a second
_HEADINGS = {plain(one) for name, others in COLUMNS.items() for one in (name, *others, "", "index")}


def frames_text(records: Sequence[Record], rates: Mapping[str, float]) -> Iterator[str]:
    """The table, in pieces. `rates` has each video's frame rate.

    A frame has a label if its middle lies in the event, and every event has at least one frame. The column
    `watched` says whether a person watched the frame, and `guessed` which of its labels are a model's
    guesses.
    """
    lengths = {record.video: _frames(record, rates[record.video]) for record in records}
    if sum(lengths[record.video] * len(_subjects(record)) for record in records) > MAX_ROWS:
        raise UserError(f"a row for each frame would be over {MAX_ROWS:,} rows; give a lower --fps")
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
    for record in records:
        fps, video = rates[record.video], _line([record.video]).rstrip("\n")
        for subject in _subjects(record):
            for first, last, active in _runs(record, subject, fps, lengths[record.video]):
                guessed = [one for one in labels if active[one, True] and not active[one, False]]
                cells = {
                    "subject": subject,
                    "watched": min(active[None], 1),
                    "guessed": GUESS_SEPARATOR.join(guessed),
                    "model": record.model,
                }
                flags = [min(active[one, True] + active[one, False], 1) for one in labels]
                rest = _line([*(cells[name] for name in columns), *flags])
                yield "".join(
                    f"{video},{frame},{round(frame / fps, 6)},{rest}" for frame in range(first, last)
                )


def _line(cells: Sequence[object]) -> str:
    return table_text([], [cells])


def _subjects(record: Record) -> list[str]:
    unnamed = not record.subjects or any(not event.subject for event in record.events)
    return [*[""] * unnamed, *record.subjects]


def _frames(record: Record, fps: float) -> int:
    """How many frames the video has or, if that isn't known, up to the last that something is said of."""
    ends = [span.end for span in record.watched if span.status != "assumed" and span.end != VIDEO_END]
    last = max((_span(event.start, event.end, fps)[1] for event in record.events), default=1)
    return max(last, round((record.duration or max(ends, default=0)) * fps))


def _span(start: float, end: float, fps: float) -> tuple[int, int]:
    first = int(start * fps + 1e-3) if start == end else round(start * fps)
    return first, first + 1 if start == end else max(round(end * fps), first + 1)


def _runs(
    record: Record, subject: str, fps: float, frames: int
) -> Iterator[tuple[int, int, Counter[object]]]:
    """Runs of like frames, and how many events hold there, by (label, is a guess). None is being watched."""
    spans: list[tuple[object, int, int]] = [
        ((event.label, event.is_guess), *_span(event.start, event.end, fps))
        for event in record.events
        if event.subject == subject
    ]
    for start, end in split_time(record, subject=subject).watched:
        spans.append((None, min(round(start * fps), frames), round(min(end * fps, frames))))
    changes: dict[int, Counter[object]] = defaultdict(Counter, {0: Counter(), frames: Counter()})
    for key, first, last in spans:
        changes[first][key] += 1
        changes[last][key] -= 1
    active: Counter[object] = Counter()
    for first, last in pairwise(sorted(changes)):
        active.update(changes[first])
        yield first, last, active
