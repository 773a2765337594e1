"""Clips that would flatter a result: copies, ranges that overlap, and sources on both sides of a split."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from runner.datasets.clips import PARTS, Clip, Dataset, Part, grouped
from runner.datasets.sources import source_units
from runner.notes import Note


def without_duplicates(dataset: Dataset, *, ranges_too: bool = True) -> Dataset:
    """Counts each clip once, and notes what was left out. A dataset that keeps leaks only gets the notes.

    Of clips with the same frames one is kept, from the training part if there is one. If their labels differ,
    none is. Unless `ranges_too` is off, the same goes for ranges of a video, and of two with one label that
    mostly overlap, the first is kept.
    """
    same_frames = grouped(dataset.clips, lambda clip: clip.key).values()
    copies = [tuple(sorted(clips, key=_preference)) for clips in same_frames if len(clips) > 1]
    dataset = replace(dataset, copies=tuple(copies))
    extra: list[Clip] = []
    twice: list[str] = []
    crossing: list[str] = []
    disputed: list[str] = []
    for clips in copies:
        by_label = grouped(clips, lambda clip: clip.label)
        if len(by_label) > 1 and (ranges_too or clips[0].start is None):
            disputed.append(" = ".join(f"{clip.name} ({clip.label})" for clip in clips))
            extra += clips
            continue
        for same in (same for same in by_label.values() if len(same) > 1):
            (twice if same[0].part == same[-1].part else crossing).append(" = ".join(c.name for c in same))
            extra += same[1:]
    left_out = set(map(id, extra))
    overlaps = list(_overlaps([c for c in dataset.clips if id(c) not in left_out])) if ranges_too else []
    left_out |= {id(later) for _, later in overlaps}
    pairs = [f"{earlier.name} and {later.name}" for earlier, later in overlaps]
    one, none = ("all are kept",) * 2 if dataset.keeps_leaks else ("the first is kept", "none is used")
    for what, names in {
        Note("copies", f"Copies of one clip; {one}"): twice,
        Note("copies-across-split", f"Copies on both sides of the split; {one}"): crossing,
        Note("disputed-label", f"One clip under several labels; {none}"): disputed,
        Note("overlapping-ranges", f"Ranges of one label that mostly overlap; {one}"): pairs,
    }.items():
        dataset = dataset.naming(what, names)
    if dataset.keeps_leaks or not left_out:
        return dataset
    unit = source_units(dataset.clips)  # two sources that held copies of one clip stay one source
    sources = {clip.source for clip in dataset.clips}
    kept = (clip for clip in dataset.clips if id(clip) not in left_out)
    return replace(
        dataset, clips=tuple(replace(c, source=unit(c)) if unit(c) in sources else c for c in kept)
    )


def without_copies(dataset: Dataset, digests: Container[str], of: str) -> Dataset:
    """Leaves out the clips whose file has one of these digests, and notes that they are copies `of` what."""
    kept = tuple(clip for clip in dataset.clips if clip.digest not in digests)
    copies = [clip.name for clip in dataset.clips if clip.digest in digests]
    return replace(dataset, clips=kept).naming(Note("copies", f"Left out as copies of {of}"), copies)


def leaking(clips: Sequence[Clip]) -> list[Clip]:
    """The validation and test clips that share a source or a file with a clip of an earlier part."""
    unit = source_units(clips)
    earliest: dict[str, Part] = {}
    for part in PARTS:
        earliest = {unit(clip): part for clip in clips if clip.part == part} | earliest
    return [clip for clip in clips if clip.part and earliest[unit(clip)] != clip.part]


def seen_in(clips: Sequence[Clip], training: Sequence[Clip]) -> list[Clip]:
    """The ranges among `clips` that lie mostly within one of the `training` clips."""
    by_file = grouped(training, lambda clip: clip.digest)
    return [
        clip
        for clip in clips
        if clip.end is not None
        and any(_shared(clip, other) > _length(clip) / 2 for other in by_file.get(clip.digest, ()))
    ]


def _preference(clip: Clip) -> tuple[int, bool, int]:
    """Which copy to keep: the one that training sees, that has a source, and not "clip copy.mp4"."""
    return PARTS.index(clip.part or "train"), clip.source is None, len(clip.name)


def _overlaps(clips: Sequence[Clip]) -> Iterator[tuple[Clip, Clip]]:
    """An earlier and a later stretch of one file and label that share over half of the shorter one."""
    ranged = {clip.digest for clip in clips if clip.start is not None}
    for same in grouped((c for c in clips if c.digest in ranged), lambda c: (c.digest, c.label)).values():
        earlier, *others = sorted(same, key=lambda clip: (clip.start or 0, -_length(clip)))
        for clip in others:
            if _shared(earlier, clip) > min(_length(earlier), _length(clip)) / 2:
                yield earlier, clip
            else:
                earlier = clip


def _shared(one: Clip, other: Clip) -> float:
    """The seconds that two stretches of a file have in common; below 0 if there is a gap."""
    return round(min(one.end or math.inf, other.end or math.inf) - max(one.start or 0, other.start or 0), 6)


def _length(clip: Clip) -> float:
    return _shared(clip, clip)
