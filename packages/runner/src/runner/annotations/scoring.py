"""Scoring found events against true ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from fewshot.events.scores import EventScores, score_events
from runner.annotations.compared import by_subject, counted_time
from runner.annotations.contents import unknown_label
from runner.annotations.formats import read_several
from runner.annotations.frame_times import probe
from runner.annotations.options import Reading
from runner.annotations.pairing import identify, pair
from runner.annotations.raters import refuse_double_coding
from runner.annotations.record import Record
from runner.annotations.text import label_key
from runner.annotations.unmarked import Unmarked
from runner.errors import UserError, counted, some
from runner.notes import Note


@dataclass(frozen=True)
class Scored:
    """What `score` returns.

    Attributes:
        scores: their `unmarked` is "watched" if the truth says, for every video, which time was watched.
        videos: those that were scored.
        labelled_only: where the truth doesn't say, `scores` take whole videos as watched. These count only
            the labelled time of such videos. None if the two don't differ, or if `unmarked` was given.
        recordings: the video and subject of each row in the scores' `tallies`.
        files: the path of each of the truth's videos that was found.
        unsaid: the videos of which the truth doesn't say what was watched.
        edited: the videos in which a person has had a hand in the found events.
    """

    scores: EventScores
    videos: list[str]
    notes: list[Note]
    labelled_only: EventScores | None = None
    recordings: Sequence[tuple[str, str]] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    unsaid: Sequence[str] = ()
    edited: Sequence[str] = ()


def score(
    events: str | Path,
    truth: str | Path,
    *,
    overlap: float = 0.25,
    tolerance: float = 1.0,
    unmarked: Unmarked | None = None,
    ignore: Sequence[str] = (),
    only: Sequence[str] = (),
    **reading: Unpack[Reading],
) -> Scored:
    """Score the file `events` against the file `truth`, each in any format that `read_ranges` reads.

    The videos needn't be there, but those that are give their lengths. See `score_records` for the arguments.
    """
    found, true = read_several([events, truth], **reading)
    if not any(record.seen_by_person for record in true.records.values()):
        cause = "only a model's guesses, which are no truth" if true.events else "no ranges"
        way = ". If a person has checked them all, say so with `runner convert --checked`" * bool(true.events)
        raise UserError("\n".join([f"{truth} holds {cause}{way}", *true.notes]))
    (found, ours), (true, theirs) = (identify(side, reading.get("video_folder")) for side in (found, true))
    partners, assumed = pair(ours, theirs)
    if found.videos and not partners:
        raise UserError(
            f"{events} and {truth} share no video: one has {some(found.videos, 3)}, and the other"
            f" {some(true.videos, 3)}. If the videos have moved, say where they are with --video-folder"
        )
    measured = []
    for one, record in zip(theirs, true.records.values(), strict=True):
        info = probe(one.file) if one.file and not record.duration and record.seen_by_person else None
        measured.append(replace(record, duration=info.duration) if info else record)
    renamed = [
        record.renamed(partners.get(video) or video + " (another)" * (video in true.records))
        for video, record in found.records.items()
    ]
    scored = score_records(
        renamed, measured, overlap=overlap, tolerance=tolerance, unmarked=unmarked, ignore=ignore, only=only
    )
    notes = list(dict.fromkeys([*found.notes, *true.notes, *assumed, *scored.notes]))
    return replace(scored, notes=notes, files={one.name: one.file for one in theirs if one.file})


def score_records(
    found: Iterable[Record],
    truth: Iterable[Record],
    *,
    overlap: float = 0.25,
    tolerance: float = 1.0,
    unmarked: Unmarked | None = None,
    ignore: Sequence[str] = (),
    only: Sequence[str] = (),
) -> Scored:
    """Score all events of `found` against people's marks in `truth`. Records are paired by their `video`.

    Subjects are scored apart where both sides tell them apart. Guesses labelled `unknown` are no events.

    Args:
        unmarked: overrules what the truth says was watched: "background" counts whole videos, and "skip" only
            the time of its marks and of deleted events.
        overlap, tolerance, ignore, only: see `fewshot.score_events`.
    """
    if not 0 < overlap <= 1:
        raise UserError(f"the overlap must be above 0 and at most 1, got {overlap}")
    if not 0 <= tolerance <= 3600:
        raise UserError(f"the tolerance must be from 0 to 3600 seconds, got {tolerance}")
    ours, every = {record.video: record for record in found}, list(truth)
    true = [record for record in every if record.seen_by_person]
    refuse_double_coding([*ours.values(), *true])
    true_labels = {mark.label for record in true for mark in record.marks}
    unknown = {unknown_label(ours.values())} - true_labels
    found_labels = {one.label for record in ours.values() for one in record.events}
    spelled = _spellings(true_labels, found_labels, [*ignore, *only])

    guessed: dict[str, list[tuple[float, float, str]]] = {}
    marked: dict[str, list[tuple[float, float, str]]] = {}
    recordings: list[tuple[Record, str | None]] = []
    notes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for record in true:
        other = ours.get(record.video) or Record(record.video)
        for subject, theirs, own in by_subject(record, other, notes):
            key = str(len(recordings))
            recordings.append((record, subject))
            marked[key] = [(one.start, one.end, one.label) for one in theirs]
            guessed[key] = [
                (one.start, one.end, spelled[one.label]) for one in own if one.label not in unknown
            ]

    def scores(reading: Unmarked) -> EventScores:
        spans = {
            str(n): counted_time(record, subject, unmarked, reading)
            for n, (record, subject) in enumerate(recordings)
        }
        return run(background=spans)

    run = partial(
        score_events,
        guessed,
        marked,
        overlap=overlap,
        tolerance=tolerance,
        unmarked="skip",
        ignore={spelled[label] for label in ignore},
        only={spelled[label] for label in only} or None,
    )
    unsaid = [record.video for record in true if record.leaves_watched_open]
    edited = [one.video for one in true if one.video in ours and ours[one.video].seen_by_person]
    if mixed := [video for video in edited if ours[video].model or ours[video].guesses]:
        notes["corrected", "The found events hold a person's work, so this is no score of the model"] = mixed
    is_open = not unmarked and bool(unsaid)
    first, second = scores("background"), scores("skip") if is_open else None
    differs = second and (second.overall, second.classes) != (first.overall, first.classes)
    return Scored(
        replace(first, unmarked=unmarked or ("background" if is_open else "watched")),
        [record.video for record in true],
        [Note(code, f"{text}: {some(about)}") for (code, text), about in notes.items()]
        + list(_notes(ours, every, first, unknown, {spelled[label] for label in found_labels})),
        second if differs else None,
        [(record.video, subject or "") for record, subject in recordings],
        unsaid=unsaid,
        edited=edited,
    )


def _spellings(true: set[str], found: set[str], asked: Sequence[str]) -> dict[str, str]:
    """Each label in the truth's spelling, where it has one."""
    by_key = {label_key(label): label for label in [*sorted(found), *sorted(true)]}
    if strange := [label for label in asked if label_key(label) not in by_key]:
        raise UserError(
            f"neither file has the label {strange[0]!r}; they have {some(sorted(by_key.values()), 30)}"
        )
    return {label: label if label in true else by_key[label_key(label)] for label in [*found, *asked]}


def _notes(
    found: Mapping[str, Record],
    truth: Sequence[Record],
    scores: EventScores,
    unknown: set[str],
    given: set[str],
) -> Iterator[Note]:
    scored = [record.video for record in truth if record.seen_by_person]
    if others := sorted(found.keys() - set(scored)):
        text = "Not scored, since the truth says nothing of them (a row with a path alone would)"
        yield Note("unscored-videos", f"{text}: {some(others)}")
    if absent := [video for video in scored if video not in found]:
        yield Note(
            "absent-videos",
            f"Nothing was found in these videos, so their events count as missed: {some(absent)}",
        )
    if lost := [video for video in scored if video in found and found[video].unreadable]:
        yield Note("unreadable", f"Events in time that could not be read count as missed, in {some(lost)}")
    if guesses := sum(len(record.guesses) for record in truth):
        yield Note("guesses", f"The truth has {counted(guesses, 'unreviewed event')}; guesses are not used.")
    if unknowns := sum(one.label in unknown for record in found.values() for one in record.events):
        yield Note("unknown-events", f"Stretches that were found as unknown count as no event: {unknowns}")
    if scores.uncounted:
        yield Note(
            "uncounted",
            f"Found events outside the counted time are neither right nor wrong: {scores.uncounted}",
        )
    if never := [label for label in scores.classes if label not in given]:
        yield Note(
            "never-found", f"Never found: {some(never)}. If a label wasn't taught, leave it out with --ignore"
        )
    if never := [label for label, own in scores.classes.items() if not own.true]:
        yield Note(
            "never-true", f"Never true: {some(never)}. If a label wasn't marked, leave it out with --ignore"
        )
