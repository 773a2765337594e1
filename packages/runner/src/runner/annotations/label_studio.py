"""Reading and writing Label Studio's JSON tasks.

`TimelineLabels` count frames from 1 and include both ends, at the `frameRate` of the labelling configuration.
That rate is 24 unless it was set, whatever the video's is, and no export holds it.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.annotations.ranges import Annotations, Range, collect, pick_tiers
from runner.annotations.text import read_text
from runner.annotations.times import MAX_SECONDS
from runner.errors import UserError, some

Json = dict[str, Any]

_VIDEO_KEYS = ("video", "video_url", "videoUrl", "url")
_RATE = "--fps: the frameRate of the project's <Video> tag, which is 24 unless it was set"


def read_label_studio(path: Path, fps: float | None, tiers: Sequence[str]) -> Annotations:
    """The ranges of a JSON or JSON-MIN export. `tiers` picks among several sets of labels."""
    try:
        tasks = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}") from error
    tasks = tasks if isinstance(tasks, list) else [tasks]
    held = {key for task in tasks if isinstance(task, dict) for key, value in task.items() if value}
    if tasks and isinstance(tasks[0], dict) and {"video", "model", "label", "error"} <= tasks[0].keys():
        raise UserError(f"{path} is what `runner predict --json` prints; write its events with --csv instead")
    reader = _Reader(path, fps, predictions="predictions" in held and "annotations" not in held)
    for number, task in enumerate(tasks, 1):
        try:
            reader.read(task, f"task {task.get('id', number)}")
        except (AttributeError, KeyError, TypeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "it is laid out differently"
            raise UserError(f"{path}: item {number} is no task of a Label Studio export: {cause}") from error
    if tasks and not reader.videos:
        raise UserError(f"{path} holds no ranges: none of its tasks has an annotation or a prediction")
    picked = pick_tiers(path, tiers, reader.marks, "set of labels") or list(reader.marks)
    if not tiers and len(picked) > 1:
        raise UserError(
            f"{path} has several sets of labels; say with --tier which to read: {some(picked, 100)}"
        )
    reader.skipped.update(
        {f"ranges of {name}": len(marks) for name, marks in reader.marks.items() if name not in picked}
    )
    skipped = [f"{what} ({count})" for what, count in reader.skipped.items() if count]
    notes = [f"not used: {some(skipped, 30)}"] if skipped else []
    if reader.predictions:
        notes.append("no task has an annotation, so the predictions are read")
    if fps and not reader.counts_frames:
        notes.append("--fps is not used, since its times are not in frames")
    return collect(path, [one for name in picked for one in reader.marks[name]], notes, reader.videos)


def label_studio_text(annotations: Annotations, fps: float | None) -> str:
    """A task for each video, to import. A model's events become predictions, and others annotations."""
    if fps is None:
        raise UserError(f"Label Studio counts frames; give their rate with {_RATE}")
    guessed = all(one.probability is not None and not one.status for one in annotations.ranges)
    tasks = []
    for video, ranges in annotations.by_video().items():
        results = []
        for number, one in enumerate(ranges, 1):
            first = round(one.start * fps) + 1
            frames = {"start": first, "end": max(first, round(one.end * fps))}
            result = {
                "id": f"event{number}",
                "type": "timelinelabels",
                "from_name": "videoLabels",
                "to_name": "video",
            }
            score = {} if one.probability is None else {"score": one.probability}
            results.append({**result, "value": {"ranges": [frames], "timelinelabels": [one.label]}, **score})
        kind = "predictions" if guessed and annotations.ranges else "annotations"
        tasks.append({"data": {"video": video, "fps": fps}, kind: [{"result": results}]})
    return json.dumps(tasks) + "\n"


class _Reader:
    """Gathers the ranges of one task after another."""

    def __init__(self, path: Path, fps: float | None, predictions: bool) -> None:
        self.path, self.fps, self.predictions = path, fps, predictions
        self.marks: dict[str, list[Range]] = {}  # by the name of their set of labels
        self.videos: list[str] = []
        self.skipped: Counter[str] = Counter()
        self.counts_frames = False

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
        results = self._results(task) if "data" in task else self._short_results(task, video)
        if results is None:
            self.skipped["tasks with no annotation"] += 1
            return
        self.videos.append(video)
        for number, result in enumerate(results, 1):
            if marks := list(self._ranges(video, result, f"{where}, region {result.get('id', number)}")):
                self.marks.setdefault(result["from_name"], []).extend(marks)
            else:
                self.skipped[f"{result['type']} results with no labelled range"] += 1

    def _results(self, task: Json) -> list[Json] | None:
        """The results of a task's best annotation: the one marked as ground truth, or else the latest."""
        made = task.get("predictions" if self.predictions else "annotations") or []
        done = [one for one in made if not one.get("was_cancelled")]
        self.skipped["skipped annotations"] += len(made) - len(done)
        self.skipped["drafts"] += len(task.get("drafts") or ())
        self.skipped["predictions"] += 0 if self.predictions else len(task.get("predictions") or ())
        if not done:
            return None
        self.skipped["annotations other than a task's ground truth or latest"] += len(done) - 1
        best = max(
            reversed(done), key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or "")
        )
        return list(best["result"])

    def _short_results(self, row: Json, video: str) -> list[Json] | None:
        """The same from JSON-MIN: a row for each annotation, and in it a list for each set of labels."""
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

    def _ranges(self, video: str, result: Json, place: str) -> Iterator[Range]:
        value = result.get("value") or {}
        if "ranges" in value:
            if self.fps is None:
                raise UserError(
                    f"{self.path} counts frames, but doesn't say at what rate; give it with {_RATE}"
                )
            self.counts_frames = True
            frames = [self._span(span, place, lowest=1) for span in value["ranges"]]
            spans = [((first - 1) / self.fps, last / self.fps) for first, last in frames]
        elif "labels" in value and "start" in value and "text" not in value:  # on the sound track, in seconds
            spans = [self._span(value, place, lowest=0)]
        else:
            return
        labels = value.get("timelinelabels") or value.get("labels") or []
        if not isinstance(labels, list) or not all(
            isinstance(label, str) and label.strip() for label in labels
        ):
            raise UserError(f"{self.path}, {place}: the labels must be a list of names, got {labels!r}")
        score = result["score"] if isinstance(result.get("score"), int | float) else None
        for label in labels:
            for start, end in spans:
                yield Range(video, round(start, 6), round(end, 6), label.strip(), place, score)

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
