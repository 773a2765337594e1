"""Telling which videos of two files of annotations are the same, and joining such files."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from runner.annotations.contents import Annotations
from runner.annotations.locating import locate, same_video
from runner.annotations.names import is_relative, name_parts, plain_name, same_upload, shared_tail, stem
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


def identities(annotations: Annotations, video_folder: str | Path | None = None) -> list[Identity]:
    """One for each video of the file, in order."""
    found = locate(annotations, video_folder).found
    known = []
    for name, record in annotations.records.items():
        file, parts = found.get(name), _folders(name)
        moved = file is not None and shared_tail(parts, file.absolute().parts[:-1]) < len(parts)
        size = file.stat().st_size if file and file.is_file() else record.size
        known.append(Identity(name, file, moved, size))
    return known


def pair(ours: Sequence[Identity], theirs: Sequence[Identity]) -> tuple[dict[str, str], list[Note]]:
    """For each of our videos that they have too, its name there.

    Two names are one video if they lead to one file or to copies of it. Where a file isn't there, they are if
    they end alike and nothing tells them apart.
    """
    by_file = {os.path.realpath(one.file): one for one in theirs if one.file}
    partners = {
        one.name: other.name
        for one in ours
        if one.file and (other := by_file.get(os.path.realpath(one.file))) and _fit(one, other)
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
    notes = [note for file in files for note in file.notes]
    for file in files:
        own = identities(file, video_folder)
        partners, assumed = pair(own, list(known.values()))
        notes += assumed
        changed = []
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
                continue
            if name in records:
                name = valid_text(own[index].file or file.path.parent / name)
                name += f" ({file.path})" * (name in records)
            records[name] = record.renamed(name)
            known[name] = own[index]._replace(name=name)
        if changed:
            notes.append(Note("marks-replaced", f"{file.path} corrects earlier marks: {some(changed, 4)}"))
    found = {name: one.file for name, one in known.items() if one.file}
    return replace(files[0], records=records, notes=list(dict.fromkeys(notes)), files=found)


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
    ours, theirs = _folders(one.name), _folders(other.name)
    shared = shared_tail(ours, theirs)
    if not _one_ends_other(one.name, other.name):
        # Folders are renamed when videos move to another machine, but day1 is never renamed day2.
        numbered = re.sub(r"\d+", "", ours[-1 - shared]) == re.sub(r"\d+", "", theirs[-1 - shared])
        one_tree = (is_relative(one.name) and is_relative(other.name)) or ours[:2] == theirs[:2]
        if numbered or (one_tree and not (one.file and other.file)):
            return 0
    return 1 + shared


def _folders(name: str) -> list[str]:
    """The folders in a path, without a drive or steps up."""
    return [part for part in name_parts(name)[:-1] if not re.fullmatch(r"/+|\.\.|~|\w:", part)]


def _one_ends_other(one: str, other: str) -> bool:
    ours, theirs = _folders(one), _folders(other)
    return shared_tail(ours, theirs) == min(len(ours), len(theirs))
