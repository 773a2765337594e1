"""Reading and writing ELAN's .eaf files, through pympi-ling."""

import mimetypes
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import ParseError

from pympi.Elan import Eaf

from runner.annotations.locating import name_parts, search_videos
from runner.annotations.ranges import Annotations, Range, collect, pick_tiers
from runner.annotations.text import check_text_file
from runner.errors import UserError, some

_OWN_TYPE = "fewmotion-events"  # the type of the tiers that `write_elan` makes; they are read without asking
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_elan(path: Path, tiers: Sequence[str], folders: Sequence[Path]) -> Annotations:
    """The annotations of `tiers`, or of the only tier that holds any, in the first video's time."""
    eaf = _open(path)
    sizes = {name: len(aligned) + len(referring) for name, (aligned, referring, *_) in eaf.tiers.items()}
    filled = [name for name, size in sizes.items() if size]
    own = [name for name in filled if eaf.tiers[name][2].get("LINGUISTIC_TYPE_REF") == _OWN_TYPE]
    picked = pick_tiers(path, tiers, sizes) or own or filled
    if not tiers and not own and len(filled) > 1:
        choices = some((f"{name} ({sizes[name]})" for name in filled), 100)
        raise UserError(f"{path} has several tiers; say with --tier which to read: {choices}")
    notes = (
        [f"tiers not used: {some(others)}"]
        if (others := [one for one in filled if one not in picked])
        else []
    )
    video, origin = _video(path, eaf, folders, notes)
    marks = []
    left_out: dict[str, list[str]] = {}
    for tier in picked:
        annotations = _annotations(path, eaf, tier)
        if unnamed := bool(annotations) and not any(label for *_, label in annotations):
            notes.append(f"the annotations of {tier} have no text, so they take the tier's name")
        for identifier, times, label in annotations:
            place = f"tier {tier}, {identifier if times is None else f'{times[0] / 1000:.3f} s'}"
            if times is None or not (label or unnamed):
                left_out.setdefault("text" if times else "times of their own", []).append(place)
            elif not 0 <= times[0] + origin <= times[1] + origin:
                raise UserError(f"{path}, {place}: it ends before it starts, or starts before the video")
            else:
                marks.append(
                    Range(video, (times[0] + origin) / 1000, (times[1] + origin) / 1000, label or tier, place)
                )
    notes += [
        f"annotations with no {lack} are left out: {some(places, 4)}" for lack, places in left_out.items()
    ]
    return collect(path, marks, notes, [video])


def write_elan(path: Path, video: str, ranges: Sequence[Range]) -> None:
    """Write one video's ranges. `video` is a URL, an absolute path, or relative to the file's folder.

    A tier can't hold annotations that overlap, so those go to further tiers: "events", "events 2" and so on.
    """
    eaf = Eaf(author="fewmotion")
    eaf.add_linguistic_type(_OWN_TYPE)
    eaf.add_tier("events", _OWN_TYPE)
    eaf.remove_tier("default")
    relative = not re.match(r"[/\\]|\w+:", video)
    url = (
        Path(os.path.normpath(path.absolute().parent / video)).as_posix()
        if relative
        else video.replace("\\", "/")
    )
    eaf.add_linked_file(
        url if "://" in url else f"file:///{url.lstrip('/')}",
        (video if video.startswith("../") else f"./{video}") if relative else None,
        mimetypes.guess_type(name_parts(video)[-1])[0] or "video/*",
    )
    ends = {"events": 0}
    for one in ranges:
        start = round(one.start * 1000)
        tier = next((name for name, end in ends.items() if end <= start), f"events {len(ends) + 1}")
        if tier not in ends:
            eaf.add_tier(tier, _OWN_TYPE)
        ends[tier] = max(round(one.end * 1000), start + 1)
        eaf.add_annotation(tier, start, ends[tier], _NOT_XML.sub("\ufffd", one.label))
    eaf.to_file(str(path))


def _open(path: Path) -> Eaf:
    check_text_file(path)
    try:
        eaf = Eaf(str(path))
    except OSError:
        raise
    except Exception as error:  # pympi raises a bare Exception for bad XML, and KeyError for a missing part
        cause = error.__context__ if isinstance(error.__context__, ParseError) else f"it lacks {error}"
        raise UserError(f"{path} can't be read as an ELAN file: {cause}") from error
    if (units := eaf.header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
        raise UserError(f"{path} counts time in {units}; save it again with ELAN, which writes milliseconds")
    return eaf


def _video(path: Path, eaf: Eaf, folders: Sequence[Path], notes: list[str]) -> tuple[str, int]:
    """The first linked video, and its time in ms when the annotations' time is 0."""
    media = [one for one in eaf.media_descriptors if not one.get("MIME_TYPE", "").startswith("audio")]
    names = [one[key] for one in media[:1] for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") if one.get(key)]
    if not names:
        raise UserError(f"{path} is linked to no video; add one in ELAN, under Edit > Linked Files")
    if others := [name_parts(one.get("MEDIA_URL", ""))[-1] for one in media[1:]]:
        notes.append(f"only the first linked video is used, not {some(others)}")
    origin = media[0].get("TIME_ORIGIN", "0").strip()
    if not re.fullmatch(r"-?\d+", origin):
        raise UserError(f"{path}: TIME_ORIGIN must be a whole number of milliseconds, got {origin!r}")
    video = next((name for name in names if search_videos([name], path, folders)[0]), names[0])
    return video.removeprefix("./"), int(origin)


def _annotations(path: Path, eaf: Eaf, tier: str) -> list[tuple[str, tuple[int, int] | None, str]]:
    """A tier's annotations: the id, the times in ms (None where they aren't its own), and the text."""
    aligned, referring, *_ = eaf.tiers[tier]
    texts = {name: one[2] for name, one in aligned.items()} | {
        name: one[1] for name, one in referring.items()
    }
    children = Counter(
        (eaf.annotations[name], one[0]) for _, refs, *_ in eaf.tiers.values() for name, one in refs.items()
    )

    def times(name: str) -> tuple[int, int] | None:
        for _ in eaf.tiers:  # up to an aligned parent; no chain is longer than the tiers are many
            own, refs, *_ = eaf.tiers[eaf.annotations[name]]
            if name in own:
                start, end = (eaf.timeslots[slot] for slot in own[name][:2])
                return None if start is None or end is None else (start, end)
            if children[eaf.annotations[name], refs[name][0]] > 1:  # one of several parts of its parent
                break
            name = refs[name][0]
        return None

    try:
        return [(name, times(name), " ".join(text.split())) for name, text in texts.items()]
    except KeyError as error:
        raise UserError(
            f"{path}, tier {tier}: an annotation refers to {error}, which the file lacks"
        ) from error
