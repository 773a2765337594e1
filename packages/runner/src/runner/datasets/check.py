"""What is in a dataset, and what is wrong with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from runner.datasets.clips import PARTS, Clip, Dataset, classes_of, grouped
from runner.datasets.leaks import leaking
from runner.datasets.probing import inspect_clips
from runner.datasets.sources import source_units
from runner.datasets.splits import crossing
from runner.datasets.workers import Unreadable
from runner.params import Decoding
from vidsample import Gap


@dataclass(frozen=True)
class ClassFacts:
    """One class: the parts that hold it, and how many clips and sources it has."""

    name: str
    parts: list[str]
    clips: int
    sources: int | None  # None if unknown


@dataclass(frozen=True)
class Feasible:
    """The largest episodes of one query a class that a part's readable clips can fill."""

    part: str
    way: int
    shot: int
    source_disjoint_shot: int | None


@dataclass(frozen=True)
class Findings:
    """All that `runner check` reports."""

    name: str
    clips: int
    classes: list[ClassFacts]
    seconds: tuple[float, float, float] | None  # the shortest, median and longest clip
    sizes: dict[str, int]  # WIDTHxHEIGHT -> clips
    episodes: list[Feasible]
    unreadable: dict[str, str]  # name -> cause
    gaps: dict[str, list[Gap]]  # a video's path -> its stretches with no usable frames
    missing: tuple[str, ...]
    empty_classes: tuple[str, ...]
    crossing_duplicates: list[list[str]]  # in several parts, or under several labels
    duplicates: list[list[str]]  # within one part and class
    crossing_sources: list[str]  # test and validation clips whose source an earlier part has too
    unlisted: tuple[str, ...]
    notes: tuple[str, ...]
    details: dict[str, Sequence[str]]  # a note -> all that it is about
    faults: list[str]  # the kinds of fault that were found and that no setting allows

    @property
    def sound(self) -> bool:
        """Whether the dataset has no faults."""
        return not self.faults


def check_dataset(dataset: Dataset, decoding: Decoding | None = None, workers: int | None = None) -> Findings:
    """Decodes every video that wasn't found sound before, and sums up the dataset."""
    inspections = inspect_clips(dataset.clips, decoding or Decoding(), workers)
    outcomes = [(clip, one.info) for clip, one in zip(dataset.clips, inspections, strict=True)]
    gaps = {
        str(clip.path): one.gaps for clip, one in zip(dataset.clips, inspections, strict=True) if one.gaps
    }
    readable = [(clip, info) for clip, info in outcomes if not isinstance(info, Unreadable)]
    unreadable = {clip.name: bad.cause for clip, bad in outcomes if isinstance(bad, Unreadable)}
    seconds = [round((clip.end or info.duration) - (clip.start or 0), 6) for clip, info in readable]
    by_label = grouped(dataset.clips, lambda clip: clip.label)
    by_part = grouped((clip for clip, _ in readable), lambda clip: clip.part or "all")
    copies = grouped(dataset.copies, lambda clips: len({(clip.part, clip.label) for clip in clips}) > 1)
    leaks = leaking(dataset.clips) if crossing(dataset.clips, lambda clip: clip.label) else []
    faults = {
        "unreadable clips": unreadable,
        "videos with gaps": gaps,
        "missing videos": dataset.missing and not dataset.skips_missing,
        "class folders with no videos": dataset.empty_classes and not dataset.skips_missing,
        "copies in several parts or classes": True in copies and not dataset.keeps_leaks,
        "sources on both sides of the split": leaks and not dataset.keeps_leaks,
    }
    return Findings(
        name=dataset.name,
        clips=len(dataset.clips),
        classes=[_class_facts(by_label[label]) for label in classes_of(dataset.clips)],
        seconds=(min(seconds), median(seconds), max(seconds)) if seconds else None,
        sizes=dict(Counter(f"{info.width}x{info.height}" for _, info in readable).most_common()),
        episodes=[_feasible(part, by_part[part]) for part in (*PARTS, "all") if part in by_part],
        unreadable=unreadable,
        gaps=gaps,
        missing=dataset.missing,
        empty_classes=dataset.empty_classes,
        crossing_duplicates=[[clip.name for clip in clips] for clips in copies.get(True, ())],
        duplicates=[[clip.name for clip in clips] for clips in copies.get(False, ())],
        crossing_sources=[clip.name for clip in leaks],
        unlisted=dataset.unlisted,
        notes=dataset.notes,
        details=dataset.details,
        faults=[fault for fault, found in faults.items() if found],
    )


def _class_facts(clips: list[Clip]) -> ClassFacts:
    parts: list[str] = [part for part in PARTS if any(clip.part == part for clip in clips)]
    sources = len({clip.group for clip in clips}) if any(clip.source for clip in clips) else None
    return ClassFacts(clips[0].label, parts, len(clips), sources)


def _feasible(part: str, clips: list[Clip]) -> Feasible:
    classes, unit = grouped(clips, lambda clip: clip.label).values(), source_units(clips)
    apart = min(len(members) - min(Counter(map(unit, members)).values()) for members in classes)
    known = any(clip.source for clip in clips)
    return Feasible(part, len(classes), min(map(len, classes)) - 1, apart if known else None)
