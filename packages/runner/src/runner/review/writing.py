"""Writing the review page: one HTML file that holds the events, the style and the scripts."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from runner.annotations import Annotations, Range, find_videos, read_ranges
from runner.annotations.locating import moved_notes
from runner.annotations.ranges import overlaps
from runner.errors import UserError, some
from runner.files import atomic_output, digest, refuse_overwriting, write_output
from runner.terminal import valid_text

_SCRIPTS = (
    "events.js",
    "saving.js",
    "looks.js",
    "player.js",
    "timeline.js",
    "queue.js",
    "keys.js",
    "main.js",
)
_COPIES = "copies"


@dataclass(frozen=True)
class Review:
    """What `write_review` made: the page, how many events and videos it has, and notes, as sentences."""

    path: Path
    events: int
    videos: int
    notes: list[str]


def write_review(
    events: str | Path,
    output: str | Path = "review",
    *,
    video_folder: str | Path | None = None,
    copy: bool = False,
    fps: float | None = None,
    tiers: str | Sequence[str] | None = None,
) -> Review:
    """Write `output`/index.html, a page for correcting the file `events`, which `read_ranges` reads.

    The page plays the videos where they are. Those that a browser can't play, or with `copy` all, get a small
    copy in `output`/copies. Nothing is replaced that fewmotion didn't write.
    """
    output = Path(output).expanduser()
    refuse_overwriting(page := output / "index.html", [events])
    folders = [Path(video_folder).expanduser()] if video_folder else []
    read = read_ranges(events, fps=fps, tiers=tiers, folders=folders)
    if not read.videos:
        raise UserError("\n".join([f"{events} holds no events", *read.notes]))
    found = find_videos(read.videos, read.path, folders)
    paths = {name: _whole(path) for name, path in found.items()}
    names = {path: name for name, path in reversed(paths.items())}  # two names may lead to one video
    videos = {path: _video(names[path], path, output, copy) for path in dict.fromkeys(paths.values())}
    notes = read.notes + moved_notes(found)
    if copied := [one["name"] for one in videos.values() if one["copied"] and not copy]:
        notes.append(f"Browsers can't play these as they are, so the page shows small copies: {some(copied)}")
    if late := [one.place for one in read.ranges if one.start >= videos[paths[one.video]]["duration"]]:
        notes.append(f"{events}: events that start after their video's end: {some(late)}")
    numbers = {path: number for number, path in enumerate(videos)}
    data = _data(read, {name: numbers[path] for name, path in paths.items()})
    data["id"] = digest(data["events"], data["labels"], [one["path"] for one in videos.values()])
    write_output(page, _html({**data, "videos": list(videos.values()), "notes": notes}))
    _remove_old_copies(output, {one["sources"][0] for one in videos.values()})
    return Review(page, len(read.ranges), len(videos), notes)


def _whole(path: Path) -> Path:
    """An absolute path. The file itself may be a link, as DVC makes them, whose target has no suffix."""
    return path.parent.resolve() / path.name


def _video(name: str, path: Path, output: Path, copy: bool) -> dict[str, Any]:
    """What the page knows of a video. It tries each of the `sources` in turn."""
    from runner.review.playable import playable_duration, write_copy

    if not copy and (duration := playable_duration(path)):
        # The first survives moving the page with its videos, and the second moving it alone.
        sources = [path.as_uri()]
        if path.anchor == output.resolve().anchor:
            sources.insert(0, quote(os.fsencode(Path(os.path.relpath(path, output.resolve())).as_posix())))
        return {
            "name": name,
            "path": valid_text(path),
            "sources": sources,
            "duration": duration,
            "copied": False,
        }
    states = [(file.stat().st_size, file.stat().st_mtime_ns) for file in [path, *sorted(path.glob("*"))]]
    source = f"{_COPIES}/{digest(str(path), states)}.mp4"
    if not (output / source).exists():
        with atomic_output(output / source) as scratch:
            write_copy(path, scratch)
    if not (duration := playable_duration(output / source)):
        raise UserError(f"{output / source} is damaged; delete it, and it will be made again")
    return {
        "name": name,
        "path": valid_text(path),
        "sources": [source],
        "duration": duration,
        "copied": True,
    }


def _data(read: Annotations, numbers: dict[str, int]) -> dict[str, Any]:
    """The events for the page, as rows: video, start, end, label, probability, status."""
    predicted = any(one.probability is not None or one.status for one in read.ranges)
    labels = sorted(
        {one.label for one in read.ranges} - ({read.unknown} if predicted else set()), key=str.casefold
    )

    def status(one: Range) -> str:
        # What a person labelled elsewhere stays an example, whether or not it is looked at again.
        return one.status or ("unreviewed" if one.probability is not None or one.label not in labels else "")

    return {
        "title": read.path.name,
        "saveAs": f"{read.path.stem.removesuffix('-reviewed')}-reviewed.csv",
        "labels": labels,
        "unknown": read.unknown,
        "exclusive": not overlaps(read.ranges),
        "events": [
            [numbers[one.video], one.start, one.end, one.label, one.probability, status(one)]
            for one in read.ranges + read.background
        ],
    }


def _html(data: dict[str, Any]) -> str:
    def source(name: str) -> str:
        return (files("runner.review") / "page" / name).read_text(encoding="utf-8")

    return Template(source("index.html")).substitute(
        style=source("style.css"),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # a label may be "</script>"
        scripts="\n".join(map(source, _SCRIPTS)),
    )


def _remove_old_copies(output: Path, in_use: set[str]) -> None:
    for file in (output / _COPIES).glob(f"{'[0-9a-f]' * len(digest())}.mp4"):
        if f"{_COPIES}/{file.name}" not in in_use:
            with suppress(UserError):  # not ours
                refuse_overwriting(file)
                file.unlink()
