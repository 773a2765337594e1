"""The examples that a user gives, from one place or several, as clips and as marked recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from fewshot.events.lessons import Recording
from fewshot.events.windows import Mark
from runner.annotations.text import loosely
from runner.datasets.clips import Clip, Region, classes_of, grouped
from runner.datasets.loading import FilePath, load_support
from runner.datasets.probing import durations
from runner.datasets.workers import Unreadable, refuse_unreadable
from runner.errors import UserError, listing, some
from runner.params import Data, Decoding
from runner.progress import say

Place = FilePath | Data


@dataclass(frozen=True)
class Support:
    """Labelled clips and ranges; and from reviews, ranges with no action and unchecked ones."""

    clips: list[Clip]
    background: list[Clip]
    unreviewed: list[Clip]

    @classmethod
    def load(cls, places: Sequence[Place]) -> Self:
        """Joins the places, and says what of them is not used. A later one corrects an earlier one."""
        clips: list[Clip] = []
        background: list[Clip] = []
        unreviewed: list[Clip] = []
        for place in places:
            dataset = load_support(place)
            for note in dataset.notes:
                say(note)
            decided = _by_file([*dataset.clips, *dataset.background])
            if outdated := {
                c for c in (*clips, *background) if any(_same_event(c, d) for d in decided.get(c.digest, ()))
            }:
                say(f"Given again in {dataset.name}, which counts: {some(sorted(c.name for c in outdated))}.")
            clips = [clip for clip in clips if clip not in outdated] + list(dataset.clips)
            background = [clip for clip in background if clip not in outdated] + list(dataset.background)
            unreviewed += dataset.unreviewed
        support = cls(clips, background, unreviewed)
        support._check_classes()
        return support

    @property
    def classes(self) -> list[str]:
        return sorted(classes_of(self.clips))

    @property
    def has_ranges(self) -> bool:
        return any(_is_range(clip) for clip in (*self.clips, *self.background))

    def cropped(self, region: Region | None, *, ranges_only: bool) -> Self:
        """The same examples, of which only `region` of the picture is looked at."""

        def crop(clips: list[Clip]) -> list[Clip]:
            return [replace(c, region=region) if _is_range(c) or not ranges_only else c for c in clips]

        return type(self)(crop(self.clips), crop(self.background), crop(self.unreviewed))

    def recordings(self, decoding: Decoding) -> list[tuple[Clip, Recording]]:
        """Each readable file that something is known of, as a whole clip and with its marks."""
        events, background, guesses = map(_by_file, (self.clips, self.background, self.unreviewed))
        firsts = (own[0] for own in (background | events).values())
        files = [replace(clip, name=str(clip.path), start=None, end=None) for clip in firsts]
        found, unreadable = [], {}
        for file, length in zip(files, durations(files, decoding), strict=True):
            if isinstance(length, Unreadable):
                unreadable[file.name] = length.cause
                continue
            marked, empty, guessed = (
                _marks(kind.get(file.digest, ()), length) for kind in (events, background, guesses)
            )
            found.append((file, Recording(length, marked, [mark[:2] for mark in empty], guessed)))
        refuse_unreadable(unreadable, decoding)
        if unreadable:
            say(f"Unreadable support videos left out: {len(unreadable)}{listing(unreadable)}")
        if lost := set(self.classes) - {label for _, one in found for *_, label in one.events}:
            raise UserError(f"no example of the class {min(lost)} can be read")
        return found

    def _check_classes(self) -> None:
        if not self.clips:
            raise UserError("the support has no examples: no range in it is accepted, corrected or added")
        if len(self.classes) < 2 and not self.has_ranges:
            raise UserError(
                f"the support has one class, {self.classes[0]}; it takes two or more to choose between"
            )
        spellings: dict[str, str] = {}
        for label in self.classes:
            if (other := spellings.setdefault(loosely(label), label)) != label:
                raise UserError(f"the support has both {other!r} and {label!r}; use one spelling")


def _is_range(clip: Clip) -> bool:
    return (clip.start, clip.end) != (None, None)


def _marks(clips: Iterable[Clip], length: float) -> list[Mark]:
    return sorted((clip.start or 0, min(clip.end or length, length), clip.label) for clip in clips)


def _by_file(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    return grouped(clips, lambda clip: clip.digest)


def _same_event(first: Clip, second: Clip) -> bool:
    """Of two clips of one file: whether they share over half of the time that either covers."""
    if first.end is None or second.end is None:
        return (first.start, first.end) == (second.start, second.end)
    starts, ends = (first.start or 0, second.start or 0), (first.end, second.end)
    return min(ends) - max(starts) > (max(ends) - min(starts)) / 2
