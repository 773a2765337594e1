"""Reading the JSON of two research formats: ActivityNet's segments, and FERAL's labels of each frame."""

from typing import Any

from runner.annotations.drafts import Draft
from runner.annotations.record import Event, Watched
from runner.annotations.runs import Step, add_steps
from runner.annotations.times import MAX_SECONDS
from runner.errors import UserError

Json = dict[str, Any]


def read_activitynet(draft: Draft, document: Json) -> None:
    """Add the segments under "database", of the subsets that the user's tiers name, or of all."""
    database = document["database"]
    every = dict.fromkeys(str(one["subset"]) for one in database.values() if one.get("subset"))
    subsets = draft.pick(every, "subset")
    if not subsets and len(every) > 1:
        draft.note("all-tiers", "all subsets are read together; --tier picks some", *every)
    for name, entry in database.items():
        subset = str(entry.get("subset") or "")
        if subsets and subset not in subsets:
            draft.note("other-tiers", "videos of other subsets are left out", name)
            continue
        video = f"v_{name}" if "youtube" in str(entry.get("url")) and not draft.finder.find(name) else name
        draft[video].duration = float(entry["duration"]) if entry.get("duration") else None
        if not entry["annotations"] and subset == "testing":
            draft.note(
                "withheld", "videos of the subset testing have no annotations, and count as not watched"
            )
        elif not entry["annotations"]:
            draft[video].watched.append(Watched())
        for number, one in enumerate(entry["annotations"], 1):
            (start, end), place = map(float, one["segment"]), f"{name}, annotation {number}"
            if not (0 <= start <= end <= MAX_SECONDS and _is_name(one["label"])):
                raise UserError(
                    f"{draft.path}, {place}: it needs a label, and a segment with 0 <= start <= end"
                )
            draft.add(Event(video, start, end, str(one["label"]), place=place))


def read_feral(draft: Draft, document: Json) -> None:
    """Add the runs of each class. A frame has a class's number, or else a 0 or 1 for each class."""
    draft.labels_are_typed = False
    given = document["class_names"]
    given = given if isinstance(given, dict) else dict(enumerate(given))
    if not all(map(_is_name, given.values())):
        raise UserError(f"{draft.path}: every class in class_names needs a name")
    names = {int(number): str(name) for number, name in given.items()}
    splits = {video: name for name, videos in (document.get("splits") or {}).items() for video in videos}
    for video, frames in document["labels"].items():
        if splits.get(video) == "inference" or not frames:
            draft.note("unlabelled", "videos with no labels, or listed for inference, are left out", video)
            continue
        fps = draft.rate(video)
        classes = [
            tuple(n for n, on in enumerate(one) if on) if isinstance(one, list) else (one,) for one in frames
        ]
        if strange := {number for own in set(classes) for number in own} - names.keys():
            raise UserError(f"{draft.path}: {video} has the class {strange.pop()!r}, which class_names lacks")
        labels = {own: frozenset((names[number], False) for number in own) for own in set(classes)}
        steps = [Step(round(frame / fps, 6), labels[own], line=frame) for frame, own in enumerate(classes)]
        add_steps(draft, video, steps, length=1 / fps)
    if splits:
        draft.note("unused-columns", "the splits are not used")


def _is_name(label: object) -> bool:
    return isinstance(label, str | int) and bool(str(label).strip())
