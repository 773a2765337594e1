"""Reading and writing ELAN's .eaf files (format 3.0 and those before it)."""

import datetime as dt
import mimetypes
import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from runner.annotations.carrying import KEY, read_record_remark, record_remark
from runner.annotations.drafts import Draft
from runner.annotations.names import is_relative, name_parts
from runner.annotations.record import Event, Record, Status
from runner.annotations.text import check_file
from runner.errors import UserError, some

# The types of the tiers that `elan_text` makes, with their events' origin and status. They are read unasked.
_OWN_TYPES: dict[str, tuple[Any, Any]] = {
    "fewmotion-unreviewed": ("model", ""),
    **{f"fewmotion-{status or 'events'}": ("person", status) for status in get_args(Status)},
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def read_elan(draft: Draft) -> None:
    """Add the annotations of the user's tiers, or of the only one that holds any, in the first video's time.

    A tier's participant is the subject, and its annotator the rater. An annotation of 1 ms is a point event.
    """
    path, root = draft.path, _open(draft.path)
    tiers = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
    filled = [name for name, tier in tiers.items() if len(tier)]
    own = [name for name in filled if tiers[name].get("LINGUISTIC_TYPE_REF") in _OWN_TYPES]
    picked = draft.pick(tiers, "tier") or own or filled
    if not draft.tiers and not own and len(filled) > 1:
        choices = some((f"{name} ({len(tiers[name])})" for name in filled), 100)
        raise UserError(f"{path} has several tiers; say with --tier which to read: {choices}")
    if others := [name for name in filled if name not in picked]:
        draft.note("other-tiers", "tiers not used", *others)
    video, origin = _video(draft, root)
    read_record_remark(draft, video, root.findtext(f"HEADER/PROPERTY[@NAME='{KEY}']"))
    draft[video].subjects.append("")
    times_of = _timing(root)
    for name in picked:
        tier = tiers[name]
        annotations = [
            (one, (one.findtext("ANNOTATION_VALUE") or "").strip()) for one in tier.iterfind("ANNOTATION/*")
        ]
        if unnamed := bool(annotations) and not any(label for _, label in annotations):
            draft.note("tier-as-label", "annotations take their tier's name where none has text", name)
        who = _OWN_TYPES.get(tier.get("LINGUISTIC_TYPE_REF", ""), ("person", ""))
        subject, rater = tier.get("PARTICIPANT", "").strip(), tier.get("ANNOTATOR", "").strip()
        model = draft[video].model if who[0] == "model" else ""
        for annotation, label in annotations:
            try:
                times = times_of(annotation)
            except (KeyError, ValueError) as error:
                raise UserError(
                    f"{path}, tier {name}: an annotation's time is missing or no number: {error}"
                ) from error
            place = f"tier {name}, {f'{times[0] / 1000:.3f} s' if times else annotation.get('ANNOTATION_ID')}"
            if not times or not (label or unnamed):
                lacking = "text" if times else "times of their own"
                draft.note("incomplete", f"annotations with no {lacking} are left out", place)
            elif not 0 <= times[0] + origin <= times[1] + origin:
                raise UserError(f"{path}, {place}: it ends before it starts, or starts before the video")
            else:
                start, end = ((time + origin) / 1000 for time in (times[0], times[times[1] - times[0] > 1]))
                draft.add(
                    Event(video, start, end, label or name, subject, *who, None, rater, None, model, place)
                )


def elan_text(record: Record, folder: Path) -> str:
    """One video's file, which will lie in `folder`. There is a tier for each subject, status and rater.

    A tier can't hold annotations that overlap, so those go to further tiers: "events", "events 2" and so on.
    """
    date = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="fewmotion", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    SubElement(header, "MEDIA_DESCRIPTOR", _media(record.video, folder))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(record.events))
    if remark := record_remark(record):
        SubElement(header, "PROPERTY", NAME=KEY).text = remark
    spans = [
        (start := round(one.start * 1000), max(round(one.end * 1000), start + 1)) for one in record.events
    ]
    order = SubElement(root, "TIME_ORDER")
    slots: dict[tuple[int, int], str] = {}
    for time, number, side in sorted(
        (span[side], number, side) for number, span in enumerate(spans) for side in (0, 1)
    ):
        slots[number, side] = f"ts{len(slots) + 1}"
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slots[number, side], TIME_VALUE=str(time))
    lanes: dict[tuple[str, str, str], dict[Element, int]] = {}  # the tiers of each kind, and where each ends
    names: Counter[str] = Counter()
    for number, (event, (start, end)) in enumerate(zip(record.events, spans, strict=True)):
        kind = "unreviewed" if event.is_guess else event.status or "events"
        ends = lanes.setdefault((event.subject, kind, event.rater), {})
        if (tier := next((tier for tier, last in ends.items() if last <= start), None)) is None:
            names[name := f"{event.subject} {kind}".strip()] += 1
            people = {
                key: one for key, one in (("PARTICIPANT", event.subject), ("ANNOTATOR", event.rater)) if one
            }
            name += f" {names[name]}" * (names[name] > 1)
            tier = SubElement(root, "TIER", people, TIER_ID=name, LINGUISTIC_TYPE_REF=f"fewmotion-{kind}")
        ends[tier] = end
        references = {f"TIME_SLOT_REF{side + 1}": slots[number, side] for side in (0, 1)}
        aligned = SubElement(
            SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", references, ANNOTATION_ID=f"a{number + 1}"
        )
        SubElement(aligned, "ANNOTATION_VALUE").text = event.label
    if not any(kind == "events" and not subject for subject, kind, _ in lanes):  # for a person's own marks
        SubElement(root, "TIER", TIER_ID="events", LINGUISTIC_TYPE_REF="fewmotion-events")
    for own in _OWN_TYPES:
        SubElement(
            root,
            "LINGUISTIC_TYPE",
            LINGUISTIC_TYPE_ID=own,
            TIME_ALIGNABLE="true",
            GRAPHIC_REFERENCES="false",
        )
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _media(video: str, folder: Path) -> dict[str, str]:
    """The attributes that link a video, which is a URL, an absolute path, or relative to `folder`."""
    url = (
        Path(os.path.normpath(folder.absolute() / video)).as_posix()
        if is_relative(video)
        else video.replace("\\", "/")
    )
    if "://" not in url:  # a network share keeps its server: file://nas/lab/a.mp4
        url = f"file:{url}" if url.startswith("//") else f"file:///{url.lstrip('/')}"
    relative = {"RELATIVE_MEDIA_URL": video if video.startswith("../") else f"./{video}"}
    return {
        "MEDIA_URL": url,
        "MIME_TYPE": mimetypes.guess_type(name_parts(video)[-1])[0] or "video/*",
        **(relative if is_relative(video) else {}),
    }


def _open(path: Path) -> Element:
    check_file(path)
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the others are for an encoding
        raise UserError(f"{path} can't be read as an ELAN file: {error}") from error
    if root.tag != "ANNOTATION_DOCUMENT" or (header := root.find("HEADER")) is None:
        raise UserError(
            f"{path} can't be read as an ELAN file: it lacks an ANNOTATION_DOCUMENT with a HEADER"
        )
    if (units := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
        raise UserError(f"{path} counts time in {units}; save it again with ELAN, which writes milliseconds")
    return root


def _video(draft: Draft, root: Element) -> tuple[str, int]:
    """The first linked video, and its time in ms when the annotations' time is 0."""
    media = [
        one
        for one in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        if not one.get("MIME_TYPE", "").startswith("audio")
    ]
    names = [
        name for one in media[:1] for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") if (name := one.get(key))
    ]
    if not names:
        return draft.only_video(), 0
    if others := [name_parts(one.get("MEDIA_URL", ""))[-1] for one in media[1:]]:
        draft.note("other-players", "only the first linked video is used, not", *others)
    origin = media[0].get("TIME_ORIGIN", "0").strip()
    if not re.fullmatch(r"-?\d+", origin):
        raise UserError(f"{draft.path}: TIME_ORIGIN must be a whole number of milliseconds, got {origin!r}")
    video = next((name for name in (*names, unquote(names[0])) if draft.finder.find(name)), names[0])
    return video.removeprefix("./"), int(origin)


def _timing(root: Element) -> Callable[[Element], tuple[int, int] | None]:
    """A function from an annotation to its times in ms, or to None if it has none of its own."""
    slots = {one.get("TIME_SLOT_ID"): one.get("TIME_VALUE") for one in root.iterfind("TIME_ORDER/TIME_SLOT")}
    tiers = root.findall("TIER")
    by_id = {one.get("ANNOTATION_ID"): one for tier in tiers for one in tier.iterfind("ANNOTATION/*")}
    parts = set()  # annotations that are one of several parts of their parent
    for tier in tiers:
        children = tier.findall("ANNOTATION/REF_ANNOTATION")
        siblings = Counter(one.get("ANNOTATION_REF") for one in children)
        parts |= {one for one in children if siblings[one.get("ANNOTATION_REF")] > 1}

    def times(annotation: Element) -> tuple[int, int] | None:
        for _ in tiers:  # up to an aligned parent; no chain is longer than the tiers are many
            if annotation.tag == "ALIGNABLE_ANNOTATION":
                start, end = (slots[annotation.get(f"TIME_SLOT_REF{side}")] for side in (1, 2))
                return None if start is None or end is None else (round(float(start)), round(float(end)))
            if annotation in parts:
                break
            annotation = by_id[annotation.get("ANNOTATION_REF")]
        return None

    return times
