"""What every reader shares: the user's options, the records that it fills in, and their last checks."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from runner.annotations.contents import Annotations
from runner.annotations.frame_times import STILLS_FPS, frame_edges, is_stills, on_own_clock
from runner.annotations.locating import VideoFinder, folders_of
from runner.annotations.names import name_parts
from runner.annotations.options import Reading
from runner.annotations.record import Event, Record, Unreadable, Watched
from runner.annotations.text import check_spellings, clean_label, loosely
from runner.errors import UserError, some
from runner.notes import Note


@dataclass
class Recording:
    """A `Record` that is still being read."""

    events: list[Event] = field(default_factory=list)
    watched: list[Watched] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    duration: float | None = None
    model: str = ""
    subjects: list[str] = field(default_factory=list)
    size: int | None = None


class Draft:
    """A file of annotations while it is read. `draft[video]` is that video's `Recording`.

    A reader adds to `used` each option that it heeds, so that the others can be named.
    """

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.fps = path, reading.get("fps")
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise UserError(f"the frame rate must be a number above 0, got {self.fps}")
        tiers = reading.get("tiers")
        self.tiers = [tiers] if isinstance(tiers, str) else list(tiers or ())
        self.columns, self.lengths = dict(reading.get("columns") or {}), dict(reading.get("lengths") or {})
        self.finder = VideoFinder(path, folders_of(reading.get("video_folder")))
        self.used: set[str] = set()
        self.labels_are_typed = True  # and so may be misspelled, unlike those from a list of codes
        self._video = str(reading.get("video") or "")
        self._recordings: dict[str, Recording] = defaultdict(Recording)
        self._names: dict[str, str] = {}
        self._spellings: dict[tuple[str, ...], str] = {}
        self._rates: dict[tuple[str, float | None], float] = {}
        self._edges: dict[str, Any] = {}  # see `frame_edges`
        self._notes: dict[tuple[str, str], list[str]] = defaultdict(list)

    def __getitem__(self, video: str) -> Recording:
        return self._recordings[self._name(video)]

    def add(self, event: Event) -> None:
        self[event.video].events.append(event)

    def note(self, code: str, text: str, *about: str) -> None:
        """Say `text` once, followed by all that it has been said `about`."""
        self._notes[code, text] += about

    def only_video(self, *stems: str) -> str:
        """The video of a file that names none: the user's, or the one named as the file or by `stems`."""
        if self._video:
            self.used.add("--video")
            typed = Path(self._video)  # it leads from the current folder, and names lead from the file's
            beside = self.path.parent.resolve() == Path.cwd().resolve()
            return str(typed.absolute()) if typed.exists() and not beside else self._video
        own = self.path.stem
        for stem in (*stems, own, own.removesuffix("_labels")):  # the last is DeepEthogram's way
            if len(paths := self.finder.beside(stem)) > 1:
                raise UserError(f"{self.path} names no video; say with --video which it is: {some(paths)}")
            if paths:
                self.note(
                    "video-by-name", "it names no video, so this one of its name is taken", str(paths[0])
                )
                return paths[0].name
        raise UserError(
            f"{self.path} names no video. Say which it is with --video, or put it beside the file under the"
            " same name; if a column names the videos, give --column path=HEADING"
        )

    def rate(self, video: str, stated: float | None = None, place: str = "") -> float:
        """The rate at which the file counts a video's frames: as `stated`, the user's, or the video's own."""
        if (video, stated) not in self._rates:
            self.used.add("--fps")
            if stated is not None and (
                stated <= 0 or not math.isclose(stated, self.fps or stated, rel_tol=1e-4)
            ):
                given = f", but --fps is {self.fps:g}" if self.fps else ""
                raise UserError(f"{self.path}, {place}: the fps is {stated:g}{given}")
            self._rates[video, stated] = self._rate(video, stated or self.fps)
        return self._rates[video, stated]

    def pick(self, names: Collection[str], kind: str = "") -> list[str]:
        """Those of `names` that the user's tiers match. With a `kind`, each tier must match some."""
        picked: list[str] = []
        for tier in self.tiers:
            like = [name for name in names if fnmatchcase(loosely(name), loosely(tier))]
            if matches := [tier] if tier in names else like:
                self.used.add(f"--tier {tier}")
            elif kind and f"--tier {tier}" not in self.used:
                raise UserError(f"{self.path} has no {kind} {tier!r}; it has {some(names, 100) or 'none'}")
            picked += matches
        return list(dict.fromkeys(picked))

    def finish(self) -> Annotations:
        """Check what was read, and make the records."""
        events = [event for recording in self._recordings.values() for event in recording.events]
        labels = {label: clean_label(label) for label in {event.label for event in events}}
        if self.labels_are_typed:
            check_spellings(self.path, ((event.place, labels[event.label]) for event in events))
            check_spellings(self.path, ((event.place, event.subject) for event in events), "subject")
        records = {}
        for video, one in self._recordings.items():
            one.events = list(self._cleaned(video, one.events, labels))
            records[video] = Record(video, **vars(one))
        records |= {
            video: on_own_clock(records[video], edges)
            for video, edges in self._edges.items()
            if video in records
        }
        for record in records.values():
            if pairs := list(_overlaps(record.events)):
                self.note("overlaps", "events of one label that overlap are all kept", *pairs)
        notes = [
            Note(code, f"{self.path}: {text}" + (f": {some(dict.fromkeys(about), 12)}" if about else ""))
            for (code, text), about in self._notes.items()
        ]
        return Annotations(self.path, records, notes, self._unused_options())

    def _name(self, video: str) -> str:
        """The first spelling of a video's path: `./a.mp4` is `a.mp4`."""
        if video not in self._names:
            parts = name_parts(unicodedata.normalize("NFC", video))
            self._names[video] = self._spellings.setdefault(parts, video)
        return self._names[video]

    def _rate(self, video: str, rate: float | None) -> float:
        path = self.finder.find(video)
        if path and is_stills(path):
            text = (
                f"these have no frame rate of their own, so their times are at {STILLS_FPS} frames a second"
            )
            self.note("stills-rate", text, video)
            return STILLS_FPS
        if rate is None and path and (edges := frame_edges(path)) is not None:
            rate = (len(edges) - 1) / float(edges[-1])
            self._edges[self._name(video)] = edges
            self.note(
                "own-rate", "frames are timed by each video's own clock", f"{video} ({rate:.5g} a second)"
            )
        if rate is None:
            raise UserError(
                f"{self.path} counts frames; give their rate with --fps, or put the video {video} beside it"
            )
        return rate

    def _cleaned(self, video: str, events: Iterable[Event], labels: dict[str, str]) -> Iterator[Event]:
        """The events under their video's one name, with clean labels, and each once."""
        seen = set()
        for event in events:
            label = labels[event.label]
            key = (
                event.start,
                event.end,
                label,
                event.subject,
                event.origin,
                event.rater,
                *event.extra.values(),
            )
            if key in seen:
                self.note("repeats", "events that repeat an earlier one count once", event.place)
            else:
                seen.add(key)
                is_clean = (event.video, event.label) == (video, label)
                yield event if is_clean else replace(event, video=video, label=label)

    def _unused_options(self) -> list[str]:
        given = [
            *["--fps"] * bool(self.fps),
            *["--video"] * bool(self._video),
            *(f"--tier {tier}" for tier in self.tiers),
            *(f"--column {name}" for name in self.columns),
            *(f"--length {name}" for name in self.lengths),
        ]
        return [option for option in given if option not in self.used]


def _overlaps(events: Iterable[Event]) -> Iterator[str]:
    """Each mark that starts before an earlier one of its label and subject has ended. `events` are sorted."""
    latest: dict[tuple[str, str], Event] = {}
    for event in events:
        if not event.is_guess and not event.is_point:
            before = latest.setdefault((event.subject, event.label), event)
            if before is not event and event.start < before.end:
                yield f"{event.label} ({event.place} with {before.place})"
            if event.end > before.end:
                latest[event.subject, event.label] = event
