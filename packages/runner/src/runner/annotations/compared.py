"""What a score compares in one video: which subjects, and which time."""

from collections import defaultdict
from collections.abc import Iterator

from runner.annotations.intervals import Interval
from runner.annotations.record import VIDEO_END, Event, Record
from runner.annotations.text import loosely
from runner.annotations.unmarked import Unmarked
from runner.errors import UserError, some


def counted_time(
    record: Record, subject: str | None, unmarked: Unmarked | None, unsaid: Unmarked
) -> list[Interval]:
    """The time that counts besides that of the marks. `unsaid` settles a record that doesn't say."""
    end = record.duration or VIDEO_END
    if (unmarked or (unsaid if record.leaves_watched_open else None)) == "background":
        return [(0.0, end)]
    return [
        (span.start, min(span.end, end))
        for span in record.watched
        if span.status in ("deleted", "" if unmarked else "watched")
        and (subject is None or span.subject in ("", subject))
        and span.start <= end
    ]


def by_subject(
    true: Record, found: Record, notes: dict[tuple[str, str], list[str]]
) -> Iterator[tuple[str | None, list[Event], list[Event]]]:
    """Each subject of a video that can be scored, with its true and its found events. None is everyone.

    `notes` gains, under a code and a text, whatever is pooled or left out.
    """
    named = {one.subject for group in (true.marks, true.watched) for one in group} - {""}
    if (
        not named
        or not found.subjects
        or (len(named) == len(found.subjects) == 1 and named != set(found.subjects))
    ):
        if found.events and max(len(named), len(found.subjects)) > 1:
            notes[
                "subjects-pooled", "Only one side tells subjects apart, so they are scored together"
            ].append(true.video)
        yield None, true.marks, list(found.events)
        return
    spelled = {loosely(subject): subject for subject in named}
    if not spelled.keys() & set(map(loosely, found.subjects)):
        raise UserError(
            f"the subjects of {true.video} are {some(sorted(named))} in the truth, but {some(found.subjects)}"
            " in the found events; give them the same names"
        )
    theirs: dict[str, list[Event]] = defaultdict(list, {subject: [] for subject in sorted(named)})
    ours: dict[str, list[Event]] = defaultdict(list)
    for event in true.marks:
        theirs[event.subject].append(event)
    for event in found.events:
        ours[spelled.get(loosely(event.subject), event.subject)].append(event)
    everyone = any(span.status == "watched" and not span.subject for span in true.watched)
    for subject in dict.fromkeys([*theirs, *ours]):
        if subject in theirs or everyone:
            yield subject, theirs[subject], ours[subject]
        else:
            notes["subjects-unscored", "Subjects that the truth doesn't name are not scored"].append(
                f"{subject} in {true.video}"
            )
