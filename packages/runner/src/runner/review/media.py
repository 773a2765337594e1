"""Getting a video ready for the page: its frames' times, and a copy if browsers can't play it as it is."""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

import vidsample
from runner.files import atomic, digest, write_json
from vidsample.browser import frame_milliseconds, plays_exactly, rewrap_for_browser, write_browser_copy

_COPY_VERSION = 1  # rises when copies that were made before must be made again
_SMALL_SIDE = 360  # pixels, of a copy that is to be sent on
_SAMPLED_BYTES = 2**16  # at each of three places in a file, for its fingerprint


@dataclass(frozen=True)
class Media:
    """A video as the page needs it.

    Attributes:
        frames: the steps between its frames' times in milliseconds, deflated, in base 64.
        file: what the browser plays: the video or its copy. None if the copy has yet to be made.
        damaged: the [start, end] of each stretch that is black in the copy, since it can't be decoded.
    """

    duration: float
    frames: str
    file: Path | None
    damaged: list[list[float]] = field(default_factory=list)


def fingerprint(path: Path) -> str:
    """Tells one video from another at once, however long it is, and is the same wherever the video lies."""
    files = vidsample.frame_files(path) if path.is_dir() else [path]
    found = hashlib.sha256(str(len(files)).encode())
    for file in filter(Path.is_file, files[:: max(1, len(files) // 8)]):
        size = file.stat().st_size
        found.update(str(size).encode())
        with file.open("rb") as opened:
            for place in (0, size // 2, max(size - _SAMPLED_BYTES, 0)):
                opened.seek(place)
                found.update(opened.read(_SAMPLED_BYTES))
    return found.hexdigest()[:24]


def inspect(path: Path, copies: Path, *, small: bool = False) -> Media:
    """What is known of a video without copying it. With `small`, only a small copy will do.

    Raises `vidsample.VideoError` if it can't be read.
    """
    copy = _copy_path(path, copies, small)
    with suppress(OSError, ValueError, TypeError):
        known = json.loads(copy.with_suffix(".json").read_bytes())
        if known.pop("bytes") == copy.stat().st_size:
            return Media(**known, file=copy)
    with vidsample.Video(path) as video:
        steps = np.diff(frame_milliseconds(video), prepend=0).astype("<u4")
        frames = base64.b64encode(zlib.compress(steps.tobytes())).decode()
        plays = not small and plays_exactly(path, video)
        return Media(round(video.info.duration, 6), frames, path if plays else None)


def with_copy(
    media: Media, path: Path, copies: Path, advance: Callable[[float], None], *, small: bool = False
) -> Media:
    """Make the copy that `inspect` found lacking, in the folder `copies`.

    `advance` is called with each further amount of seconds that is done. It may raise, to stop.
    """
    copy = _copy_path(path, copies, small)
    with vidsample.Video(path) as video, atomic(copy) as scratch:
        if small or not rewrap_for_browser(path, video, scratch):
            size = {"short_side": _SMALL_SIDE} if small else {}
            damaged = write_browser_copy(video, scratch, advance=advance, **size)
            media = replace(media, damaged=[list(span) for span in damaged])
    known = {name: value for name, value in asdict(media).items() if name != "file"}
    write_json(copy.with_suffix(".json"), known | {"bytes": copy.stat().st_size})
    return replace(media, file=copy)


def short_names(paths: list[Path]) -> list[str]:
    """For each path, its name with as many of its folders as tell it from the others: cage1/video.mp4."""
    names = [path.name for path in paths]
    for depth in range(2, max((len(path.parts) for path in paths), default=0) + 1):
        seen: dict[str, list[int]] = {}
        for number, name in enumerate(names):
            seen.setdefault(name, []).append(number)
        for number in (number for same in seen.values() if len(same) > 1 for number in same):
            names[number] = Path(*paths[number].parts[-depth:]).as_posix()
    return names


def _copy_path(path: Path, copies: Path, small: bool) -> Path:
    try:
        return copies / f"{digest(fingerprint(path), small, _COPY_VERSION)}.mp4"
    except OSError as error:
        raise vidsample.VideoError(path, error.strerror or str(error)) from error
