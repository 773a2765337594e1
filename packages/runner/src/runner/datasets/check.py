"""What is in a dataset, and what is wrong with it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from statistics import median

from runner.datasets.clips import PARTS, Clip, Dataset, classes_of
from runner.datasets.memo import open_memo
from runner.datasets.prepared import DECODING_CODE
from runner.datasets.reading import describe
from runner.datasets.splits import crossing, source_units
from runner.datasets.workers import Unreadable, decode_each
from runner.files import code_digest, digest
from runner.params import Decoding
from runner.progress import track
from vidsample import VideoInfo


@dataclass(frozen=True)
class ClassFacts:
    name: str
    parts: list[str]
    clips: int
    sources: int | None


@dataclass(frozen=True)
class Feasible:
    """The largest episodes of one query a class that a part's readable clips can fill."""

    part: str
    way: int
    shot: int
    source_disjoint_shot: int | None


@dataclass(frozen=True)
class Findings:
    name: str
    clips: int
    classes: list[ClassFacts]
    seconds: tuple[float, float, float] | None  # the shortest, median and longest video
    sizes: dict[str, int]  # WIDTHxHEIGHT -> clips
    episodes: list[Feasible]
    unreadable: dict[str, str]  # name -> cause
    missing: tuple[str, ...]
    empty_classes: tuple[str, ...]
    crossing_duplicates: list[list[str]]
    duplicates: list[list[str]]  # within one part
    unlisted: tuple[str, ...]

    @property
    def sound(self) -> bool:
        return not (self.unreadable or self.missing or self.empty_classes or self.crossing_duplicates)


def check_dataset(dataset: Dataset, decoding: Decoding | None = None, workers: int | None = None) -> Findings:
    outcomes = _describe_all(dataset.clips, decoding or Decoding(), workers)
    infos = {clip: info for clip in dataset.clips if isinstance(info := outcomes[clip.digest], VideoInfo)}
    durations = [info.duration for info in infos.values() if not math.isnan(info.fps)]
    by_label = _grouped(dataset.clips, lambda clip: clip.label)
    by_part = _grouped(infos, lambda clip: clip.part or "all")
    copies = [clips for clips in _grouped(infos, lambda clip: clip.digest).values() if len(clips) > 1]
    crosses = set(crossing(infos, lambda clip: clip.digest))
    return Findings(
        name=dataset.name,
        clips=len(dataset.clips),
        classes=[_class_facts(by_label[label]) for label in classes_of(dataset.clips)],
        seconds=(min(durations), median(durations), max(durations)) if durations else None,
        sizes=dict(Counter(f"{info.width}x{info.height}" for info in infos.values()).most_common()),
        episodes=[_feasible(part, by_part[part]) for part in (*PARTS, "all") if part in by_part],
        unreadable={
            c.name: bad.cause for c in dataset.clips if isinstance(bad := outcomes[c.digest], Unreadable)
        },
        missing=dataset.missing,
        empty_classes=dataset.empty_classes,
        crossing_duplicates=[[clip.name for clip in clips] for clips in copies if clips[0].digest in crosses],
        duplicates=[[clip.name for clip in clips] for clips in copies if clips[0].digest not in crosses],
        unlisted=dataset.unlisted,
    )


def _describe_all(
    clips: Sequence[Clip], decoding: Decoding, workers: int | None
) -> dict[str, VideoInfo | Unreadable]:
    """By content digest. A clip that was sound once isn't decoded again."""
    how = digest(decoding.decoder, code_digest(*DECODING_CODE))
    with open_memo() as memo:
        known = memo.recall(how + clip.digest for clip in clips)
        found: dict[str, VideoInfo | Unreadable] = {
            k.removeprefix(how): VideoInfo(*v) for k, v in known.items()
        }
        new = {clip.digest: clip.path for clip in clips if clip.digest not in found}
        read = partial(describe, decoder=decoding.decoder)
        outcomes = decode_each(read, list(new.values()), timeout=decoding.timeout, workers=workers)
        for key, outcome in zip(new, track(outcomes, "Checking", len(new)), strict=True):
            found[key] = outcome
            if isinstance(outcome, VideoInfo):
                memo.keep(how + key, astuple(outcome))
    return found


def _class_facts(clips: list[Clip]) -> ClassFacts:
    parts: list[str] = [part for part in PARTS if any(clip.part == part for clip in clips)]
    sources = len({clip.group for clip in clips}) if any(clip.source for clip in clips) else None
    return ClassFacts(clips[0].label, parts, len(clips), sources)


def _feasible(part: str, clips: list[Clip]) -> Feasible:
    classes, unit = _grouped(clips, lambda clip: clip.label).values(), source_units(clips)
    apart = min(len(members) - min(Counter(map(unit, members)).values()) for members in classes)
    known = any(clip.source for clip in clips)
    return Feasible(part, len(classes), min(map(len, classes)) - 1, apart if known else None)


def _grouped(clips: Iterable[Clip], key: Callable[[Clip], str]) -> dict[str, list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[key(clip)].append(clip)
    return dict(groups)
