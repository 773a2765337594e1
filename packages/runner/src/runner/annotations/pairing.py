"""Telling which videos of two files of annotations are the same, and joining such files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from runner.annotations.contents import Annotations
from runner.annotations.locating import locate, same_video
from runner.annotations.names import (
    is_relative,
    is_root,
    name_parts,
    numbered_alike,
    plain_name,
    same_upload,
    shared_tail,
    stem,
)
from runner.annotations.overlaying import overlay
from runner.annotations.record import Record
from runner.errors import UserError, some
from runner.notes import Note
from runner.terminal import valid_text


class Identity(NamedTuple):
    """What is known of which video a record is about."""

    name: str
    file: Path | None  # if it was found
    moved: bool  # whether it was found under another path than its name
    size: int | None


def identify(
    annotations: Annotations, video_folder: str | Path | None = None
) -> tuple[Annotations, list[Identity]]:
    """The file with one record for each video, and in the same order, what is known of each."""
    located = locate(annotations, video_folder)
    if located.ambiguous:
        video = located.ambiguous[0]
        raise UserError(f"{annotations.path}: {video} {located.missing[video]}; write its path in full")
    records, known = one_record_each(annotations.records, located.found), []
    for name, record in records.items():
        file, parts = located.found.get(name), _folders(name)
        moved = file is not None and shared_tail(parts, file.absolute().parts[:-1]) < len(parts)
        size = file.stat().st_size if file and file.is_file() else record.size
        known.append(Identity(name, file, moved, size))
    return replace(annotations, records=records, notes=[*annotations.notes, *located.notes]), known


def one_record_each(records: Mapping[str, Record], files: Mapping[str, Path]) -> dict[str, Record]:
    """One file's records, where those of several names of one video are one, under the first name."""
    joined: dict[str, Record] = {}
    names: dict[str, str] = {}
    for video, record in records.items():
        name = names.setdefault(os.path.realpath(files[video]), video) if video in files else video
        if first := joined.get(name):
            other = record.renamed(name)
            record = replace(
                first,
                events=list(dict.fromkeys([*first.events, *other.events])),
                watched=[*first.watched, *other.watched],
                unreadable=[*first.unreadable, *other.unreadable],
                model=first.model or other.model,
                subjects=[*first.subjects, *other.subjects],
            )
        joined[name] = record
    return joined


def pair(ours: Sequence[Identity], theirs: Sequence[Identity]) -> tuple[dict[str, str], list[Note]]:
    """For each of our videos that they have too, its name there.

    Two names are one video if they lead to one file or to copies of it. Where a file isn't there, they are if
    they end alike and nothing tells them apart.
    """
    by_place = {_place(one): one for one in theirs}
    partners = {
        one.name: other.name for one in ours if (other := by_place.get(_place(one))) and _fit(one, other)
    }
    taken = set(partners.values())
    groups: dict[str, tuple[list[Identity], list[Identity]]] = {}
    for side, (videos, done) in enumerate([(ours, partners), (theirs, taken)]):
        for one in videos:
            if one.name not in done:
                groups.setdefault(plain_name(stem(name_parts(one.name)[-1])), ([], []))[side].append(one)
    assumed = []
    for left, right in groups.values():
        fits = sorted(
            ((fit, a, b) for a in left for b in right if (fit := _fit(a, b))), key=lambda one: -one[0]
        )
        while fits:
            best, one, other = fits[0]
            rivals = [(a, b) for fit, a, b in fits if fit == best and (a is one or b is other)]
            if len(rivals) > 1:
                pairs = some(f"{a.name} and {b.name}" for a, b in rivals)
                raise UserError(f"can't tell which videos are the same: {pairs}; write their folders alike")
            partners[one.name] = other.name
            if not (one.file and other.file) and not _one_ends_other(one.name, other.name):
                assumed.append(f"{one.name} and {other.name}")
            fits = [fit for fit in fits if fit[1] is not one and fit[2] is not other]
    text = f"Taken for one video by their name, though their folders differ: {some(assumed, 4)}"
    return partners, [Note("paired-by-name", text)] * bool(assumed)


def join(files: Sequence[Annotations], video_folder: str | Path | None = None) -> Annotations:
    """One record for each video of `files`, with each file over those before it: see `overlay`.

    A video keeps the first name that it has, unless another video has that too.
    """
    records: dict[str, Record] = {}
    known: dict[str, Identity] = {}
    notes: list[Note] = []
    for file, own in (identify(file, video_folder) for file in files):
        partners, assumed = pair(own, list(known.values()))
        notes += [*file.notes, *assumed]
        changed, guessed_anew = [], []
        for index, (name, record) in enumerate(file.records.items()):
            if name in partners:
                earlier = records[partners[name]]
                if not known[earlier.video].file:
                    known[earlier.video] = known[earlier.video]._replace(file=own[index].file)
                records[earlier.video] = joined = overlay(earlier, record.renamed(earlier.video))
                kept = {(mark.start, mark.end, mark.label, mark.subject) for mark in joined.marks}
                lost = (
                    mark
                    for mark in earlier.marks
                    if (mark.start, mark.end, mark.label, mark.subject) not in kept
                )
                changed += [f"{mark.label} at {mark.start:g} s of {name}" for mark in lost]
                guessed_anew += [name] * _has_other_guesses(earlier, record)
                continue
            if name in records:
                name = valid_text(own[index].file or file.path.parent / name)
                name += f" ({file.path})" * (name in records)
            records[name] = record.renamed(name)
            known[name] = own[index]._replace(name=name)
        if changed:
            notes.append(Note("marks-replaced", f"{file.path} corrects earlier marks: {some(changed, 4)}"))
        if guessed_anew:
            text = (
                f"{file.path} has other guesses than the files before it, and its own count in"
                f" {some(guessed_anew, 4)}. If they are an older model's, give this file first"
            )
            notes.append(Note("guesses-replaced", text))
    found = {name: one.file for name, one in known.items() if one.file}
    return replace(files[0], records=records, notes=list(dict.fromkeys(notes)), files=found)


def _has_other_guesses(earlier: Record, later: Record) -> bool:
    """Whether two runs of a model made the guesses. A review keeps at least one end of each."""
    ends = {time for guess in earlier.guesses for time in (guess.start, guess.end)}
    return bool(ends) and any(ends.isdisjoint((guess.start, guess.end)) for guess in later.guesses)


def _fit(one: Identity, other: Identity) -> int:
    """How well two videos fit: 0 if they are different ones, and more for each folder that they share."""
    first, second = name_parts(one.name)[-1], name_parts(other.name)[-1]
    if one.file and other.file:
        if not same_video(one.file, other.file):
            return 0
        if not (one.moved or other.moved):
            return 1 + shared_tail(_folders(one.name), _folders(other.name))
    elif len({one.size, other.size} - {None}) > 1 or not (
        same_upload(first, second) or same_upload(stem(first), second) or same_upload(first, stem(second))
    ):
        return 0
    # Against a name that leads nowhere, the path at which the other was found says more than its name.
    names = [
        str(own.file.absolute())
        if own.file and not (one.file and other.file) and not _folders(own.name)
        else own.name
        for own in (one, other)
    ]
    ours, theirs = map(_folders, names)
    shared = shared_tail(ours, theirs)
    if not _one_ends_other(*names):
        one_tree = all(map(is_relative, names)) or ours[:2] == theirs[:2]
        if numbered_alike(ours[-1 - shared], theirs[-1 - shared]) or (
            one_tree and not (one.file and other.file)
        ):
            return 0
    return 1 + shared


def _place(one: Identity) -> object:
    return os.path.realpath(one.file) if one.file else name_parts(one.name)


def _folders(name: str) -> list[str]:
    """The folders in a path, without a drive or steps up."""
    return [part for part in name_parts(name)[:-1] if not is_root(part)]


def _one_ends_other(one: str, other: str) -> bool:
    ours, theirs = _folders(one), _folders(other)
    return shared_tail(ours, theirs) == min(len(ours), len(theirs))
