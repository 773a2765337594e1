"""Dividing a dataset: by class for few-shot learning, and within each class for supervised learning."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace

from natsort import natsorted

from runner.datasets.clips import PARTS, Clip, Dataset, Part, classes_of, note_naming
from runner.datasets.leaks import leaking, seen_in
from runner.datasets.sources import source_units
from runner.errors import UserError, some
from runner.files import digest
from runner.notes import Note

_SHARES: dict[Part, float] = {"test": 0.2, "val": 0.15}


@dataclass(frozen=True)
class Split:
    """The clips to train, validate and test on."""

    train: list[Clip]
    val: list[Clip]
    test: list[Clip]
    method: str  # listed, drawn, sources or clips
    notes: tuple[str, ...] = ()  # the leaks that were found, and what was done about them

    def without(self, names: Container[str]) -> "Split":
        """The same split without the clips of these names."""
        train, val, test = (
            [c for c in part if c.name not in names] for part in (self.train, self.val, self.test)
        )
        return Split(train, val, test, self.method, self.notes)

    @property
    def leaks(self) -> bool:
        """Whether some test clip has its source, or a copy of itself, in training or validation."""
        seen = {mark for clip in (*self.train, *self.val) for mark in (clip.group, clip.digest)}
        return any(clip.group in seen or clip.digest in seen for clip in self.test)

    @property
    def sources_known(self) -> bool:
        """Whether every clip has a source. If not, a split may leak although `leaks` is false."""
        return all(clip.source for clip in (*self.train, *self.val, *self.test))


def split_classes(dataset: Dataset, way: int) -> Split:
    """The dataset's own split, or else a fixed draw of a fifth of the classes each for val and test."""
    if any(clip.part for clip in dataset.clips):
        if shared := crossing(dataset.clips, lambda clip: clip.label):
            raise UserError(f"few-shot splits may not share a class, but these share {some(shared)}")
        return _split_by_class(dataset, lambda clip: clip.part, "listed")
    classes = sorted(classes_of(dataset.clips), key=digest)
    if len(classes) < 3 * way:
        raise UserError(
            f"{way}-way training needs {3 * way} classes, {way} each to train, validate and test, but "
            f"{dataset.name} has {len(classes)}. Lower `way`, or use `runner predict`, which trains nothing"
        )
    held = max(way, len(classes) // 5)
    parts: dict[str, Part] = {
        label: "test" if n < held else "val" for n, label in enumerate(classes[: 2 * held])
    }
    return _split_by_class(dataset, lambda clip: parts.get(clip.label, "train"), "drawn")


def split_clips(
    dataset: Dataset, method: str | None = None, classes: int | None = None, *, test: bool = True
) -> Split:
    """The first `classes` classes, each divided by `sources`, by `clips`, or as `listed`.

    With no method, a dataset that divides its classes' clips itself is taken at its word, but for the
    clips that would leak from it. Without `test`, no clips are set aside for testing.
    """
    labels = classes_of(dataset.clips)
    if len(labels) < (classes or 2):
        raise UserError(f"{classes or 2} classes are needed, but {dataset.name} has {len(labels)}")
    chosen = set(labels[:classes])
    clips = [clip for clip in dataset.clips if clip.label in chosen]
    divides_classes = bool(crossing(clips, lambda clip: clip.label))
    method = method or ("listed" if divides_classes else "sources")
    if method == "listed" and not divides_classes:
        raise UserError(
            "split is `listed`, but the dataset has no lists or folders that divide a class's clips"
        )
    unit = (lambda clip: digest(clip.name)) if method == "clips" else source_units(clips)
    shares = {part: share for part, share in _SHARES.items() if test or part != "test"}
    if method == "listed":
        clips, notes = _without_leaks(clips, keep=dataset.keeps_leaks)
        shares = {part: share for part, share in shares.items() if all(clip.part != part for clip in clips)}
        parts = _divide([clip for clip in clips if clip.part == "train"], unit, shares)
        split = _split(clips, lambda clip: parts[unit(clip)] if clip.part == "train" else clip.part, method)
        split = replace(split, notes=notes)
    else:
        parts = _divide(clips, unit, shares)
        split = _split(clips, lambda clip: parts[unit(clip)], method)
        if divides_classes:  # a split by class is meant for few-shot models
            split = replace(
                split, notes=(f"The dataset's own split is not used: clips are split by {method}.",)
            )
    if untrained := chosen - set(classes_of(split.train)):
        raise UserError(
            f"every class needs training clips, but the split leaves none for {some(sorted(untrained))}"
        )
    return split


def crossing(clips: Iterable[Clip], key: Callable[[Clip], str]) -> list[str]:
    """The values of `key` that are found in more than one part."""
    parts = defaultdict(set)
    for clip in clips:
        parts[key(clip)].add(clip.part)
    return [value for value, found in parts.items() if len(found) > 1]


def _without_leaks(clips: list[Clip], *, keep: bool) -> tuple[list[Clip], tuple[str, ...]]:
    """A listed split without its leaking clips, and a note. Training keeps its clips, so no model changes."""
    if not (leaks := leaking(clips)):
        return clips, ()
    what = "Test and validation clips whose source is on both sides of the split"
    if keep:
        return clips, (
            note_naming(Note("leaks-kept", f"{what}; all are kept"), [clip.name for clip in leaks]),
        )
    left_out = set(map(id, leaks))
    kept = [clip for clip in clips if id(clip) not in left_out]
    tested = set(classes_of(clip for clip in kept if clip.part == "test"))
    if lost := [label for label in classes_of(c for c in leaks if c.part == "test") if label not in tested]:
        sources = some(dict.fromkeys(clip.source or clip.name for clip in leaks), 4)
        raise UserError(
            f"the split leaks: every test clip of {some(lost)} has its source ({sources}) in training or "
            "validation too. Put each source in one part, or set `split: sources`. To keep the leak, set "
            "`allow_leaks: true` or give --allow-leaks"
        )
    return kept, (note_naming(Note("leaks-left-out", f"{what}, so left out"), [clip.name for clip in leaks]),)


def _split_by_class(dataset: Dataset, part_of: Callable[[Clip], Part | None], method: str) -> Split:
    """Leaves out the ranges whose frames training sees. A shared source gives no label away: it is noted."""
    split = _split(dataset.clips, part_of, method)
    seen = [clip.name for clip in seen_in([*split.val, *split.test], split.train)]
    split = split if dataset.keeps_leaks else split.without(set(seen))
    code, fate = (
        ("leaks-kept", "; all are kept") if dataset.keeps_leaks else ("leaks-left-out", ", so left out")
    )
    shared = sorted({clip.source for clip in split.train if clip.source} & {c.source for c in split.test})
    notes = {
        Note(code, f"Test and validation ranges that lie mostly within a training range{fate}"): seen,
        Note("shared-sources", "Sources that appear in both training classes and test classes"): shared,
    }
    return replace(split, notes=tuple(note_naming(what, names) for what, names in notes.items() if names))


def _divide(clips: Sequence[Clip], unit: Callable[[Clip], str], shares: dict[Part, float]) -> dict[str, Part]:
    """The part of each unit: a class's first go to test and its next to val. A shared unit is placed once."""
    units = defaultdict(set)
    for clip in clips:
        units[clip.label].add(unit(clip))
    if few := [f"{label} ({len(found)})" for label, found in units.items() if len(found) <= len(shares)]:
        raise UserError(f"a class needs {len(shares) + 1} sources to be split; too few in: {some(few)}")
    parts: dict[str, Part] = {}
    for found in sorted(units.values(), key=len):
        free = natsorted(found - parts.keys())
        for part, share in shares.items():
            lacking = max(1, round(share * len(found))) - sum(parts.get(name) == part for name in found)
            for name in free[: max(0, lacking)]:
                parts[name] = part
                free.remove(name)
        parts |= dict.fromkeys(free, "train")
    return parts


def _split(clips: Sequence[Clip], part_of: Callable[[Clip], Part | None], method: str) -> Split:
    train, val, test = ([clip for clip in clips if part_of(clip) == part] for part in PARTS)
    return Split(train, val, test, method)
