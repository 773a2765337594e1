"""Finding the stretches of recordings that a sentence describes best, with no example and no teaching."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks, peak_widths
from torch import Tensor

import vidsample
from runner.annotations.record import Event, Record, Unreadable
from runner.annotations.writing import Written, write_records
from runner.datasets.clips import Clip, Region
from runner.datasets.loading import FilePath, load_unlabelled
from runner.errors import UserError
from runner.machine import Machine
from runner.models.streaming_chunks import Chunk, joined_gaps
from runner.models.streaming_frames import Gap, Opened
from runner.models.streaming_subjects import Subjects
from runner.models.words import WordModel
from runner.models.words_frames import FPS, watch_words
from runner.models.words_texts import checked_text
from runner.notes import Note
from runner.params import Decoding
from runner.progress import progress_bar, say

MODEL = "search"  # what the events name as their model


@dataclass(frozen=True)
class Hits:
    """What a search found.

    Attributes:
        events: the best stretches, best first, as unreviewed events.
        scores: each one's cosine with the sentence, at its best frame. They only rank the events of one
            search: there are best hits even where nothing fits the sentence.
        records: the same events, and the time that couldn't be read, for each video that has either.
        notes: on the videos that were left out, and the time that couldn't be read.
    """

    events: list[Event]
    scores: list[float]
    records: list[Record]
    notes: list[str]

    def save(self, path: FilePath, *, overwrite: bool = False) -> Written:
        """Writes the events, in the format that the file's suffix names, as `runner convert` does."""
        videos = [record.video for record in self.records]
        return write_records(self.records, Path(path), overwrite=overwrite, inputs=videos)


class Stretch(NamedTuple):
    """Seconds of a video around a peak of the score."""

    score: float
    start: float
    end: float


def search(
    text: str,
    videos: FilePath | Iterable[FilePath | Clip],
    *,
    top: int = 10,
    label: str | None = None,
    region: Region | None = None,
    machine: Machine | None = None,
    decoding: Decoding | None = None,
    words: WordModel | None = None,
) -> Hits:
    """The `top` stretches of all the videos whose frames fit `text` best.

    The frames' features are cached, so only the first search of a video is slow.

    Args:
        text: what can be seen in one picture, such as "a person falls over".
        videos: a file, a folder of them, or a list of these.
        label: of the events. By default it is the text.
        region: (left, top, right, bottom) as fractions of the picture: the part to look at.
        words: the model, to keep it loaded between searches. It replaces `machine` and `decoding`.

    Raises:
        UserError: before any video is read, for an empty or over-long text or a model that can't be fetched.
    """
    text = checked_text(text, "the text to search for")
    label = text if label is None else checked_text(label, "the label")
    if top < 1:
        raise UserError(f"the number of hits must be at least 1, got {top}")
    region = Subjects({"": region}).regions[""] if region else None
    words = words or WordModel(machine, decoding)
    (vector,) = words.vectors({text: "the text to search for"})
    clips, notes = _clips(videos)
    best: list[tuple[Stretch, str]] = []
    records = {}
    for number, clip in enumerate(clips, 1):
        title = f"Searching {clip.name}" + f" ({number} of {len(clips)})" * (len(clips) > 1)
        stretches, records[clip.name] = _search_video(
            words, replace(clip, region=region or clip.region), vector, title
        )
        best = sorted([*best, *((one, clip.name) for one in stretches)], key=lambda hit: -hit[0].score)[:top]
        notes += [_note_on(clip.name, lost) for lost in records[clip.name].unreadable]
    say(*notes)
    events = [Event(video, one.start, one.end, label, origin="model", model=MODEL) for one, video in best]
    found: dict[str, list[Event]] = {}
    for event in events:
        found.setdefault(event.video, []).append(event)
    named = dict.fromkeys([*found, *(video for video, record in records.items() if record.unreadable)])
    kept = [replace(records[video], events=found.get(video, ())) for video in named]
    return Hits(events, [one.score for one, _ in best], kept, notes)


def stretches_of(scores: np.ndarray, start: float, end: float) -> list[Stretch]:
    """The peaks among the scores of the frames from `start` to `end` seconds: best first, and apart.

    A stretch lasts while the score stays in the upper half of its peak's prominence. So a long event is one
    hit, however its score wavers, and a brief one is no longer than it needs to be.
    """
    padded = np.pad(
        scores.astype(np.float64), 1, constant_values=scores.min() - 1e-6
    )  # ends can be peaks too
    peaks = find_peaks(padded)[0]
    _, _, lefts, rights = peak_widths(padded, peaks, rel_height=0.5)
    taken, stretches = np.zeros(len(padded), bool), []
    for n in np.argsort(-padded[peaks], kind="stable"):
        frames = slice(int(np.ceil(lefts[n])), int(rights[n]) + 1)
        if not taken[frames].any():
            taken[frames] = True
            first, last = (start + (edge - 1) / FPS for edge in (lefts[n], rights[n]))
            last = end if frames.stop > len(scores) else last
            stretches.append(Stretch(float(padded[peaks[n]]), round(max(first, start), 3), round(last, 3)))
    return stretches


def _clips(videos: FilePath | Iterable[FilePath | Clip]) -> tuple[list[Clip], list[str]]:
    given = [videos] if isinstance(videos, str | os.PathLike) else list(videos)
    found = load_unlabelled([one for one in given if not isinstance(one, Clip)])
    return [*(one for one in given if isinstance(one, Clip)), *found.clips], list(found.notes)


def _search_video(words: WordModel, video: Clip, vector: Tensor, title: str) -> tuple[list[Stretch], Record]:
    """All of a video's stretches, and its record without events. Only a number a frame is held."""
    scored: list[Chunk | Gap] = []
    lost = []
    try:
        for item in _with_progress(watch_words(words, video), title):
            if isinstance(item, Chunk):
                item = item._replace(features={"score": item.features["words"] @ vector})
            scored.append(item)
    except vidsample.VideoError as error:
        lost.append(Unreadable(scored[-1].end if scored else 0, cause=error.cause))
    stretches = []
    for has_frames, group in groupby(joined_gaps(scored), lambda item: isinstance(item, Chunk)):
        run: Sequence = list(group)
        if has_frames:
            scores = np.concatenate([chunk.features["score"].numpy() for chunk in run])
            stretches += stretches_of(scores, run[0].start, run[-1].end)
        else:
            lost += [Unreadable(gap.start, gap.end, gap.cause) for gap in run]
    size = video.path.stat().st_size if video.path.is_file() else None
    return stretches, Record(video.name, unreadable=lost, size=size)


def _with_progress(items: Iterator[Opened | Chunk | Gap], title: str) -> Iterator[Chunk | Gap]:
    """The chunks and the gaps, while a bar shows the seconds done. The first item tells the length."""
    opened, reached = next(items), 0.0
    with progress_bar(title, round(getattr(opened, "duration", None) or 0)) as advance:
        for item in items:
            if not isinstance(item, Opened):
                advance(item.end - reached)
                reached = item.end
                yield item


def _note_on(video: str, lost: Unreadable) -> Note:
    time = f" from {lost.start:.1f} s" * (lost.start > 0 or lost.end < np.inf)
    time += f" to {lost.end:.1f} s" * (lost.end < np.inf)
    return Note("unreadable", f"{video} was not searched{time}: {lost.cause}")
