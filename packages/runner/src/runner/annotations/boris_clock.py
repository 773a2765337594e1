"""BORIS's way of keeping time and events, which its exports and its projects share.

An observation has one clock. It starts at the time offset, and runs on across the videos of player 1, so the
time in a video is the observation's, less the offset and the lengths of the videos before.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from runner.annotations.carrying import remark_fields, with_remark
from runner.annotations.drafts import Draft
from runner.annotations.frame_times import probe
from runner.annotations.names import name_parts
from runner.annotations.record import Event
from runner.annotations.text import check_spellings, clean_label
from runner.annotations.times import MAX_SECONDS
from runner.errors import UserError

SLACK = 1.0  # seconds by which BORIS and another program may differ over a video's length
TICK = 0.001  # BORIS keeps times to the millisecond
_NO_SUBJECT = "No focal subject"


class Coded(NamedTuple):
    """An event on the observation's clock. A key press, of which a state has two, has no length."""

    start: float
    end: float
    subject: str
    behavior: str
    modifiers: str
    comment: str
    place: str
    kind: str = ""  # of a key press: START, STOP, POINT, or "" for a state's that isn't said to be either


def paired(draft: Draft, presses: Iterable[Coded]) -> Iterator[Coded]:
    """Each point, and each start with the next stop of the same subject, behavior and modifiers."""
    states: dict[tuple[str, ...], list[Coded]] = defaultdict(list)
    for press in sorted(presses, key=lambda press: press.start):
        if press.kind == "POINT":
            yield press
        else:
            states[press.subject, clean_label(press.behavior), press.modifiers].append(press)
    unpaired: list[Coded] = []
    for own in states.values():
        started = None
        for _, at_once in groupby(own, key=lambda press: press.start):
            together = sorted(at_once, key=lambda press: press.kind != ("STOP" if started else "START"))
            for press in together:
                # BORIS gives all presses of one moment the same kind, so where bouts touch it means nothing.
                kind = press.kind if press.kind and len(together) == 1 else "STOP" if started else "START"
                if kind == "START":
                    unpaired += [started] if started else []
                    started = press._replace(kind=kind)
                elif started:
                    yield started._replace(end=press.start)
                    started = None
                else:
                    unpaired.append(press)
        unpaired += [started] if started else []
    if unpaired:  # a row whose code was retyped in a spreadsheet would pair the others wrongly
        check_spellings(
            draft.path,
            ((press.place, clean_label(press.behavior)) for own in states.values() for press in own),
        )
    for press in sorted(unpaired, key=lambda press: press.start):
        text = "rows that lack their other half are left out"
        draft.note("unpaired", text, f"{press.kind} of {press.behavior} ({press.place})")


def known_length(draft: Draft, video: str) -> float | None:
    """A video's length, as the user gave it or from the video itself."""
    for name in (video, name_parts(video)[-1]):
        if name in draft.lengths:
            draft.used.add(f"--length {name}")
            return draft.lengths[name]
    path = draft.finder.find(video)
    return info.duration if path and (info := probe(path)) else None


class Playlist:
    """The videos of one observation's first player, and where each lies on the observation's clock.

    `lengths` are those that BORIS states, with None for the others. Only the last may stay unknown.
    """

    def __init__(
        self, draft: Draft, videos: Sequence[str], lengths: Sequence[float | None], offset: float
    ) -> None:
        self.draft, self.videos, self.offset = draft, videos, offset
        known = [own or known_length(draft, video) for video, own in zip(videos[:-1], lengths, strict=False)]
        if None in known:
            video = videos[known.index(None)]
            raise UserError(
                f"{draft.path}: times run on from {video} into the next video, and the file lacks its length."
                f" Put the video beside it, or give --length '{name_parts(video)[-1]}=SECONDS'"
            )
        self.edges = list(accumulate([*filter(None, known), lengths[-1] or math.inf], initial=0.0))
        for video, length in zip(videos, [*known, lengths[-1]], strict=True):
            draft[video].duration = length or draft[video].duration

    def pieces(self, start: float, end: float) -> list[tuple[str, float, float]]:
        """A stretch of the observation's time, in each video that it touches."""
        start, end = start - self.offset, end - self.offset
        firsts, lasts = self.edges[:-1], self.edges[1:]
        if start == end and 0 <= start - lasts[-1] <= SLACK:
            start = end = lasts[-1] - TICK
        return [
            (video, round(max(start - first, 0), 6), round(min(end, last) - first, 6))
            for video, first, last in zip(self.videos, firsts, lasts, strict=True)
            if start < last and (first < end or first == start)
        ]

    def add(self, coded: Coded, rater: str = "") -> None:
        """Add an event in its video's own time. One that runs on into the next video is cut in two."""
        draft, note = self.draft, self.draft.note
        if coded.end - self.offset > MAX_SECONDS:
            raise UserError(
                f"{draft.path}, {coded.place}: {coded.end:.0f} s is a date, since the observation takes the"
                " media's creation time as its offset, and the file lacks those creation times. Untick that"
                " in BORIS, and code or shift the times so that they count from the first video's start"
            )
        end = coded.start if coded.end - coded.start < 1.5 * TICK else coded.end
        pieces = self.pieces(coded.start, end)
        if coded.start < self.offset:
            note(
                "before-start",
                "what lies before the video's start, less the offset, is left out",
                coded.place,
            )
        if end - self.offset > self.edges[-1] + (SLACK if pieces else 0):
            note("past-end", "what lies past the last video's end is left out", coded.place)
        if len(pieces) > 1:
            note("split", "events that run on into the next video are cut in two", coded.place)
        subject = "" if coded.subject == _NO_SUBJECT else coded.subject
        for video, first, last in pieces:
            event = Event(video, first, last, coded.behavior, subject, rater=rater, place=coded.place)
            draft.add(with_remark(draft, event, remark_fields(coded.comment)))


def choose(draft: Draft, observations: dict[str, list[Coded]]) -> dict[str, list[Coded]]:
    """The observations and subjects that the user's tiers name; all, where they name none."""
    subjects = dict.fromkeys(coded.subject for own in observations.values() for coded in own if coded.subject)
    picked = set(draft.pick([*subjects, *filter(None, observations)], "subject or observation"))
    names, subjects_picked = picked.intersection(observations), picked.intersection(subjects)
    chosen = {
        name: [coded for coded in own if not subjects_picked or coded.subject in subjects_picked]
        for name, own in observations.items()
        if not names or name in names
    }
    if left_out := sum(map(len, observations.values())) - sum(map(len, chosen.values())):
        draft.note("other-tiers", f"{left_out} rows of other subjects or observations are left out")
    return chosen


def raters(draft: Draft, videos: dict[str, Sequence[str]]) -> dict[str, str]:
    """For each observation with its `videos`: its name if another has one of them too, or else ""."""
    seen_in = defaultdict(list)
    for name, own in videos.items():
        for video in own:
            seen_in[video].append(name)
    shared = {video: names for video, names in seen_in.items() if len(names) > 1}
    for video, names in shared.items():
        text = "several observations of a video are read as several raters; --tier picks one"
        draft.note("several-raters", text, f"{video} ({', '.join(names)})")
    return {name: name if shared.keys() & set(own) else "" for name, own in videos.items()}
