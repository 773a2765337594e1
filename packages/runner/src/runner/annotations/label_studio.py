"""Reading and writing Label Studio's JSON tasks.

`TimelineLabels` count frames from 1 and include both ends, at the `frameRate` of the labelling configuration.
That rate is 24 unless it was set, whatever the video's is. An export holds it only if the tasks have `fps`.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from runner.annotations.carrying import (
    KEY,
    event_remark,
    read_record_remark,
    record_remark,
    remark_fields,
    with_remark,
)
from runner.annotations.drafts import Draft
from runner.annotations.record import Event, Record, Watched
from runner.annotations.times import MAX_SECONDS
from runner.errors import UserError, some

Json = dict[str, Any]

DEFAULT_FPS = 24  # Label Studio's own

_VIDEO_KEYS = ("video", "video_url", "videoUrl", "url")
_RATE = "--fps: the frameRate of the project's <Video> tag, which is 24 unless it was set"


def read_label_studio(draft: Draft, tasks: list[Json]) -> None:
    """Add the ranges of a JSON or JSON-MIN export. The user's tiers pick among several sets of labels."""
    path, reader = draft.path, _Reader(draft)
    draft.labels_are_typed = False
    for number, task in enumerate(tasks, 1):
        try:
            reader.read(task, f"task {task.get('id', number)}")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "it is laid out differently"
            raise UserError(f"{path}: item {number} is no task of a Label Studio export: {cause}") from error
    if tasks and not reader.videos:
        raise UserError(f"{path}: nothing is annotated: none of its tasks has a submitted annotation")
    picked = draft.pick(reader.events, "set of labels") or list(reader.events)
    if not draft.tiers and len(picked) > 1:
        raise UserError(
            f"{path} has several sets of labels; say with --tier which to read: {some(picked, 100)}"
        )
    for name, events in reader.events.items():
        reader.skipped[f"ranges of {name}"] = 0 if name in picked else len(events)
        for event in events if name in picked else ():
            draft.add(event)
    if skipped := [f"{what} ({count})" for what, count in reader.skipped.items() if count]:
        draft.note("unused-results", "not used", *skipped)


def label_studio_text(records: Sequence[Record], fps: float) -> str:
    """A task for each video, to import. Guesses become predictions, and people's marks annotations."""
    tasks = []
    for record in records:
        task: Json = {"data": {"video": record.video, "fps": fps}}
        if (remark := record_remark(record)) or bool(record.marks) == bool(record.guesses):
            task["data"][KEY] = remark
        if record.marks or record.says_watched:
            task["annotations"] = [{"result": _results(record.marks, "event", fps)}]
        if record.guesses or record.model:
            task["predictions"] = [{"result": _results(record.guesses, "guess", fps)}]
        tasks.append(task)
    return json.dumps(tasks) + "\n"


def _results(events: Sequence[Event], kind: str, fps: float) -> list[Json]:
    results = []
    for number, event in enumerate(events, 1):
        first = round(event.start * fps) + 1
        frames = {"start": first, "end": max(first, round(event.end * fps))}
        remark = event_remark(event, subject=event.subject, point=int(event.is_point))
        results.append(
            {
                "id": f"{kind}{number}",
                "type": "timelinelabels",
                "from_name": "videoLabels",
                "to_name": "video",
            }
            | {"value": {"ranges": [frames], "timelinelabels": [event.label]}}
            | ({} if event.probability is None else {"score": event.probability})
            | ({"meta": {"text": [remark]}} if remark else {})
        )
    return results


class _Reader:
    """Gathers the ranges of one task after another."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.path = draft, draft.path
        self.events: dict[str, list[Event]] = {}  # by the name of their set of labels
        self.videos: set[str] = set()
        self.skipped: Counter[str] = Counter()

    def read(self, task: Json, where: str) -> None:
        data = task.get("data", task)
        keys = (
            [key for key in _VIDEO_KEYS if key in data]
            or [key for key in data if "video" in key.lower()]
            or list(data)[: len(data) == 1]
        )
        video = next((data[key].strip() for key in keys if isinstance(data[key], str)), "")
        if not video:
            raise UserError(f'{self.path}, {where}: its data has no "video"; is this a Label Studio export?')
        marked, guessed = self._best(task) if "data" in task else (self._short(task, video), None)
        if marked is None and guessed is None and KEY not in data:
            self.skipped["tasks with no annotation"] += 1
            return
        self.videos.add(video)
        recording = self.draft[video]
        read_record_remark(self.draft, video, data.get(KEY))
        if marked == [] and not recording.watched:  # submitted with nothing marked
            recording.watched.append(Watched())
        for is_guess, results in ((False, marked), (True, guessed)):
            for number, result in enumerate(results or (), 1):
                place = f"{where}, region {result.get('id', number)}"
                events = [
                    self._by(event, result, is_guess) for event in self._ranges(video, result, data, place)
                ]
                if events:
                    self.events.setdefault(result["from_name"], []).extend(events)
                else:
                    self.skipped[f"{result['type']} results with no labelled range"] += 1

    def _best(self, task: Json) -> tuple[list[Json] | None, list[Json] | None]:
        """The results of a task's ground truth or latest annotation, and of its prediction."""
        made = task.get("annotations") or []
        done = [one for one in made if not one.get("was_cancelled")]
        predictions = task.get("predictions") or []
        best = max(
            reversed(done),
            key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or ""),
            default=None,
        )
        # An export may list predictions by their ids alone. An annotation made in Label Studio replaces them.
        standing = (
            [one for one in predictions if isinstance(one, dict)][-1:]
            if not best or (KEY in task["data"] and "id" not in best)
            else []
        )
        self.skipped["skipped annotations"] += len(made) - len(done)
        self.skipped["drafts"] += len(task.get("drafts") or ())
        self.skipped["predictions"] += len(predictions) - len(standing)
        self.skipped["annotations other than a task's ground truth or latest"] += max(len(done) - 1, 0)
        return list(best["result"]) if best else None, list(standing[0]["result"]) if standing else None

    def _short(self, row: Json, video: str) -> list[Json] | None:
        """The results in JSON-MIN: a row for each annotation, and in it a list for each set of labels."""
        if video in self.videos:
            raise UserError(f"{self.path} has several annotations of {video}; export as JSON, not JSON-MIN")
        results = [
            {"from_name": name, "type": name, "value": value}
            for name, values in row.items()
            if isinstance(values, list)
            for value in values
            if isinstance(value, dict)
        ]
        return results if results or row.get("annotation_id") else None

    def _by(self, event: Event, result: Json, is_guess: bool) -> Event:
        """The event with who made it, and all else that its result's remark says."""
        fields = remark_fields([*((result.get("meta") or {}).get("text") or ()), ""][0])
        if not is_guess and fields.pop("origin", ""):  # a prediction that a person has submitted
            fields["status"] = "accepted"
        score = result["score"] if is_guess and isinstance(result.get("score"), int | float) else None
        event = replace(
            event,
            subject=fields.get("subject", ""),
            origin="model" if is_guess else "person",
            probability=score,
        )
        return with_remark(
            self.draft, replace(event, end=event.start) if "point" in fields else event, fields
        )

    def _ranges(self, video: str, result: Json, data: Json, place: str) -> Iterator[Event]:
        value = result.get("value") or {}
        if "ranges" in value:
            fps = self._rate(data, place)
            frames = [self._span(span, place, lowest=1) for span in value["ranges"]]
            spans = [((first - 1) / fps, last / fps) for first, last in frames]
        elif "labels" in value and "start" in value and "text" not in value:  # on the sound track, in seconds
            spans = [self._span(value, place, lowest=0)]
        else:
            return
        labels = value.get("timelinelabels") or value.get("labels") or []
        if not isinstance(labels, list) or not all(isinstance(one, str) and one.strip() for one in labels):
            raise UserError(f"{self.path}, {place}: the labels must be a list of names, got {labels!r}")
        for label in labels:
            for start, end in spans:
                yield Event(video, round(start, 6), round(end, 6), label.strip(), place=place)

    def _rate(self, data: Json, place: str) -> float:
        given = self.draft.fps
        self.draft.used.add("--fps")
        if (fps := float(data.get("fps") or given or 0)) <= 0 or not math.isfinite(fps):
            raise UserError(f"{self.path} counts frames, but doesn't say at what rate; give it with {_RATE}")
        if given and not math.isclose(fps, given, rel_tol=1e-4):
            raise UserError(
                f"{self.path}, {place}: the task's fps is {fps:g}, but --fps is {given:g}; leave it out"
            )
        return fps

    def _span(self, span: Json, place: str, lowest: int) -> tuple[float, float]:
        start, end = span.get("start"), span.get("end")
        if not (
            isinstance(start, int | float)
            and isinstance(end, int | float)
            and lowest <= start <= end <= MAX_SECONDS
        ):
            rule = f"a range needs numbers with {lowest} <= start <= end <= {MAX_SECONDS:,}"
            raise UserError(f"{self.path}, {place}: {rule}, got {start!r} and {end!r}")
        return start, end
