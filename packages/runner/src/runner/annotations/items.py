"""A record as the review page holds it, and as a project of `runner annotate` stores it: plain JSON.

A person's part of a record is a list of *items*. Each has an `id`, the `video`'s number, a `start`, an `end`,
a `label`, a `subject` and a `status`, which is that of an `Event` or of a `Watched` span. The model's part
is many times larger, so its guesses are rows: start, end, label, subject, probability, cycles, model.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from runner.annotations.record import VIDEO_END, Event, Record, Unreadable, Watched
from runner.annotations.unmarked import margins
from runner.files import digest

Item = dict[str, Any]
Findings = dict[str, Any]  # what a model found in one video: guesses, unreadable, subjects and model

_SPANS = ("watched", "assumed", "deleted")
_ALWAYS = ("start", "end", "label", "subject", "status")
_IF_GIVEN = ("probability", "rater", "cycles", "model")


def items_of(record: Record, video: int) -> list[Item]:
    """The marks and the watched time of a record, with the margins that it assumes written down.

    An item's id follows from its content. A span to the end of a video of unknown length is left out.
    """
    items = {}
    last = VIDEO_END if record.duration is None else record.duration
    own: list[Event | Watched] = [*record.marks, *record.watched, *margins(record)]
    for one in own:
        item: Item = {"video": video} | {name: getattr(one, name) for name in _ALWAYS}
        item |= {name: getattr(one, name) for name in _IF_GIVEN if getattr(one, name, None) not in (None, "")}
        if item["status"] in ("watched", "assumed"):
            item["end"] = min(item["end"], last)
        if item["start"] <= item["end"] < VIDEO_END:
            items[digest(item)] = item
    return [{"id": name, **item} for name, item in items.items()]


def findings_of(record: Record) -> Findings:
    """The model's part of a record."""
    return {
        "guesses": [
            [one.start, one.end, one.label, one.subject, one.probability, one.cycles, one.model]
            for one in record.guesses
        ],
        "unreadable": [
            [one.start, None if one.end == VIDEO_END else one.end, one.cause, one.subject]
            for one in record.unreadable
        ],
        "subjects": list(record.subjects),
        "model": record.model,
    }


def marked_record(video: str, items: Iterable[Item], rater: str, **facts: Any) -> Record:
    """The record of a person's items in one video. `facts` are its other fields, such as `duration`."""
    events, watched = [], []
    for item in items:
        fields: Item = {name: item[name] for name in _ALWAYS} | {"rater": item.get("rater") or rater}
        if item["status"] in _SPANS:
            watched.append(Watched(**fields))
            continue
        if item["status"] == "accepted":
            fields |= {"probability": item.get("probability"), "model": item.get("model", "")}
        events.append(Event(video, **fields, cycles=item.get("cycles")))
    return Record(video, events, watched, **facts)


def guessed_record(video: str, findings: Mapping[str, Any], **facts: Any) -> Record:
    """The reverse of `findings_of`. `facts` are the record's other fields, such as `duration`."""
    events = [
        Event(video, start, end, label, subject, "model", "", probability, "", cycles, model)
        for start, end, label, subject, probability, cycles, model in findings.get("guesses", ())
    ]
    unreadable = [
        Unreadable(start, VIDEO_END if end is None else end, cause, subject)
        for start, end, cause, subject in findings.get("unreadable", ())
    ]
    model, subjects = findings.get("model", ""), findings.get("subjects", ())
    return Record(video, events, (), unreadable, model=model, subjects=subjects, **facts)
