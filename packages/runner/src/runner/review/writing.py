"""Writing the review page that opens from disk, and the copies of videos that it plays."""

import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack
from urllib.parse import quote

from runner.annotations.items import findings_of, items_of
from runner.annotations.options import Reading
from runner.annotations.record import VIDEO_END, Record
from runner.errors import UserError, listing, some
from runner.files import digest, refuse_overwriting, write_output
from runner.files.home import expand_home
from runner.files.listing import list_file
from runner.notes import Note
from runner.progress import progress_bar
from runner.review.html import page_html
from runner.review.media import Media, inspect, short_names, with_copy
from runner.review.reading import read_located
from runner.terminal import valid_text
from vidsample import VideoError

_COPIES = "copies"
_WHEN_MISSING = (
    "has moved or changed, or this browser can't play this part. Run runner review again, with "
    "--video-folder or --copy; your corrections are kept."
)


@dataclass(frozen=True)
class Review:
    """What `write_review` made: the page, how many events and videos it has, and notes for the user."""

    path: Path
    events: int
    videos: int
    notes: list[Note]


def write_review(
    events: str | Path,
    output: str | Path = "review",
    *,
    copy: bool = False,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> Review:
    """Write `output`/index.html, a page for correcting the file `events`, which `read_ranges` reads.

    The page plays the videos where they are. Those that a browser can't play, or with `copy` all, get a copy
    in `output`/copies. A video that can't be read is named, and its events are kept. Without `overwrite`,
    nothing is replaced that fewmotion didn't write.
    """
    output = expand_home(output)
    refuse_overwriting(page := output / "index.html", [events], overwrite=overwrite)
    read, missing = read_located(events, reading)
    if not read.records:
        raise UserError("\n".join([f"{events} holds no events", *read.notes]))
    records = list(read.records.values())
    paths = [Path(record.video) for record in records]
    names = [valid_text(name) for name in short_names(paths)]
    media = [missing.get(one.video) or _prepared(Path(one.video), output / _COPIES, copy) for one in records]
    causes = {name: one for name, one in zip(names, media, strict=True) if isinstance(one, str)}
    if len(causes) == len(media):
        advice = "\nSay where they are with --video-folder" * bool(missing)
        raise UserError(f"no video of {events} can be read:{listing(dict(list(causes.items())[:8]))}{advice}")
    records = [
        replace(record, duration=record.duration or one.duration) if isinstance(one, Media) else record
        for record, one in zip(records, media, strict=True)
    ]
    notes = [*read.notes, *_notes(names, paths, media, copy)]
    late = [
        one.place for record in records for one in record.events if one.start > (record.duration or VIDEO_END)
    ]
    notes += [
        Note("past-the-end", f"{events}: events that start after their video's end: {some(late)}")
    ] * bool(late)
    deleted = {span.label for record in records for span in record.watched if span.label}
    labels = deleted.union(event.label for event in read.events)
    data = {
        "id": f"{_folder_id(page)}-{_events_id(records)}",
        "title": valid_text(Path(events).name),
        "saveAs": f"{valid_text(Path(events).stem).removesuffix('-reviewed')}-reviewed.csv",
        "labels": sorted(labels, key=lambda label: (label.casefold(), label)),
        "videos": [_video(*one, output) for one in zip(names, records, media, strict=True)],
        "marks": [item for number, record in enumerate(records) for item in items_of(record, number)],
        "guesses": {number: findings_of(record)["guesses"] for number, record in enumerate(records)},
        "notes": notes,
    }
    write_output(page, page_html(data, served=False), overwrite=overwrite)
    _remove_old_copies(output / _COPIES, {one.file for one in media if isinstance(one, Media)})
    return Review(page, len(read.events), len(records), notes)


def _prepared(path: Path, copies: Path, small: bool) -> Media | str:
    """A video that is ready to play, or why it can't be read."""
    try:
        media = inspect(path, copies, small=small)
        if media.file is None:
            with progress_bar(f"Copying {path.name}", media.duration) as advance:
                media = with_copy(media, path, copies, advance, small=small)
            assert media.file
            for file in (media.file, media.file.with_suffix(".json")):
                list_file(file)
        return media
    except VideoError as error:
        return error.cause


def _notes(names: list[str], paths: list[Path], media: list[Media | str], copy: bool) -> list[Note]:
    notes, copied = [], []
    for name, path, one in zip(names, paths, media, strict=True):
        if isinstance(one, str):
            notes.append(Note("unreadable-video", f"{name} can't be shown, but its events are kept: {one}"))
            continue
        copied += [name] * (one.file != path and not copy)
        if spans := [f"{start:.0f} to {end:.0f} s" for start, end in one.damaged]:
            notes.append(Note("damaged-video", f"{name} is damaged, so its copy is black at {some(spans)}"))
    text = f"Browsers can't play these with exact times, so the page shows copies: {some(copied)}"
    return notes + [Note("copied-videos", text)] * bool(copied)


def _video(name: str, record: Record, media: Media | str, output: Path) -> dict[str, Any]:
    """What the page knows of a video. It tries each of the `sources` in turn."""
    unreadable = findings_of(record)["unreadable"]
    known = {
        "name": name,
        "path": valid_text(record.video),
        "bytes": record.size,
        "subjects": record.subjects,
        "unreadable": unreadable,
        "rows": _fixed_rows(record),
    }
    if isinstance(media, str):
        problem = f"{name} can't be read: {media}"
        return known | {"sources": [], "duration": None, "problem": problem, "state": "can't be read"}
    assert media.file
    if media.file != Path(record.video):
        sources = [f"{_COPIES}/{media.file.name}"]
    else:  # the second still holds after the page and its videos have moved together
        sources = [media.file.as_uri()]
        if media.file.anchor == output.resolve().anchor:
            relative = Path(os.path.relpath(media.file, output.resolve()))
            sources.append(quote(os.fsencode(relative.as_posix())))
    return known | {
        "sources": sources,
        "whenMissing": _WHEN_MISSING,
        "duration": media.duration,
        "frames": media.frames,
        "unreadable": unreadable + [[*span, "damaged"] for span in media.damaged],
    }


def _fixed_rows(record: Record) -> list[dict[str, Any]]:
    """The rows of the saved CSV that no edit changes: what the model couldn't read, and whom it watched."""
    rows: list[dict[str, Any]] = [
        {"start": start, "end": end, "error": cause, "subject": subject, "status": "unreadable"}
        for start, end, cause, subject in findings_of(record)["unreadable"]
    ]
    rows += [{"subject": subject, "status": "unreviewed"} for subject in record.subjects or [""]]
    rows = [row | {"model": record.model} for row in rows]
    endless = [span for span in record.watched if span.end == VIDEO_END and record.duration is None]
    return rows + [{"start": span.start, "subject": span.subject, "status": span.status} for span in endless]


def _folder_id(page: Path) -> str:
    """Names the folder's corrections in the browser. It stays with the folder, wherever that goes."""
    with suppress(OSError):
        if found := re.search(rb'id="data">\{"id":"([0-9a-f]{16})-', page.read_bytes()):
            return found[1].decode()
    return secrets.token_hex(8)


def _events_id(records: list[Record]) -> str:
    """Changes with the events, but not with where their videos lie."""
    return digest(
        [(Path(one.video).name, repr(one.renamed("").events), repr(one.watched)) for one in records]
    )


def _remove_old_copies(copies: Path, in_use: set[Path | None]) -> None:
    for file in copies.glob(f"{'[0-9a-f]' * len(digest())}.*"):
        if file.with_suffix(".mp4") not in in_use:
            with suppress(UserError, PermissionError):  # it is not ours, or a browser has it open
                refuse_overwriting(file)
                file.unlink()
