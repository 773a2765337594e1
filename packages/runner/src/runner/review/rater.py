"""One rater's part of a project: their marks, and the guesses of the model that they taught."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import filelock
from pydantic import ValidationError

from runner.annotations.items import Findings, Item, findings_of, guessed_record, items_of, marked_record
from runner.annotations.overlaying import overlay
from runner.annotations.project import EDITS, GUESSES, RATERS, load_guesses, raters_of, replay
from runner.annotations.record import Record, Watched
from runner.errors import UserError
from runner.files import write_text
from runner.review.folder import ProjectFolder
from runner.review.journal import Journal, Step

_NAME = re.compile(r"\w([\w .'-]{0,38}\w)?")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # no folder's name on Windows


class Outdated(Exception):
    """A tab sent a step without having seen all the steps before it."""


def rater_name(folder: Path, name: str) -> str:
    """The name of a rater's folder: `name`, or the spelling that the project already has."""
    name = name.strip()
    if not _NAME.fullmatch(name) or _DEVICE.fullmatch(name):
        raise UserError(f"{name!r} can't be a rater's name; use up to 40 letters, digits and spaces")
    return next((known for known in raters_of(folder) if known.casefold() == name.casefold()), name)


class Rater:
    """Only one app at a time has a rater open. Its threads may share it.

    Attributes:
        stored: the content of guesses.json. It is replaced, never altered.
        revision: rises whenever the guesses that the page shows may have changed.
    """

    def __init__(self, folder: ProjectFolder, name: str) -> None:
        self.name, self.path, self._folder = name, folder.path / RATERS / name, folder
        self.path.mkdir(exist_ok=True)
        self._file_lock = filelock.FileLock(self.path / ".lock", timeout=0, thread_local=False)
        try:
            self._file_lock.acquire()
        except filelock.Timeout:
            raise UserError(
                f"{name}'s work is open in another runner annotate; use that, or stop it"
            ) from None
        try:
            if not (self.path / EDITS).exists():
                write_text(self.path / EDITS, "")
            self._journal, self.stored = Journal(self.path / EDITS), load_guesses(self.path / GUESSES)
        except BaseException:
            self.close()
            raise
        self._lock, self._storing = threading.Lock(), threading.Lock()
        self._sampled = 0  # the stretches of the blind sample that the page knows of
        self.revision, self._revised = 0, dict.fromkeys(map(int, self.stored["videos"]), 0)

    def close(self) -> None:
        self._file_lock.release()

    @property
    def step_count(self) -> int:
        return len(self._journal.steps)

    def steps_since(self, count: int) -> list[dict[str, Any]]:
        """The steps after the first `count`."""
        return self._journal.steps[count:]

    def append(self, step: Step, seen: int) -> None:
        """Store a step, which was made after `seen` others. Raises `Outdated` if there are more by now."""
        items = [item for _, item in step.changes if item]
        if any(item.video >= len(self._folder.project.videos) for item in items):
            raise UserError("the step names a video that the project lacks")
        with self._lock:
            if seen != self.step_count:
                raise Outdated
            self._journal.append(step)
        self._folder.add_labels(item.label for item in items)

    def items(self, steps: int | None = None) -> dict[int, list[Item]]:
        """The marks and the watched time by video: as they are now, or were after so many `steps`."""
        by_video = defaultdict(list)
        with self._lock:
            is_now = steps in (None, self.step_count)
            for item in (self._journal.items if is_now else replay(self._journal.steps[:steps])).values():
                by_video[item["video"]].append(item)
        return by_video

    def marks(self, video: int, items: list[Item], path: Path, duration: float | None) -> Record:
        """The record of the rater's `items` in one video."""
        size = self._folder.project.videos[video].size
        return marked_record(str(path), items, self.name, duration=duration, size=size)

    def findings(self, video: int) -> Findings:
        return self.stored["videos"].get(str(video), {})

    def store_findings(self, videos: Mapping[int, Findings], **more: Any) -> None:
        """Replace what the model found in some videos. `more` are other entries of guesses.json."""
        with self._storing:
            found = self.stored["videos"] | {str(video): one for video, one in videos.items()}
            stored = self.stored | more | {"videos": found}
            write_text(self.path / GUESSES, json.dumps(stored, separators=(",", ":")) + "\n")
            self.stored = stored
            self._revise(videos)
        self._folder.add_labels(sorted({row[2] for one in videos.values() for row in one["guesses"]}))

    def guesses_since(self, revision: int) -> dict[int, list[list[Any]]]:
        """The guesses of the videos that changed after `revision`. Those in the blind sample stay here."""
        shown = {}
        for video in [video for video, changed in self._revised.items() if changed > revision]:
            shown[video] = self.findings(video).get("guesses", [])
            if sample := self._folder.project.sample_in(video):
                blind = Record("", watched=[Watched(*span) for span in sample])
                shown[video] = findings_of(overlay(guessed_record("", self.findings(video)), blind))[
                    "guesses"
                ]
        return shown

    def follow_sample(self) -> None:
        """If the blind sample has grown, have the page drop its guesses there."""
        if len(sample := self._folder.project.sample) != self._sampled:
            with self._storing:
                self._sampled = len(sample)
                self._revise(video for video, _, _ in sample)

    def take_in(self, records: Mapping[int, Record], source: str) -> int:
        """Add the marks of a file as one step, and its guesses to videos that have none.

        What was taken in before, though it may have been edited since, isn't added again. Nor is a mark that
        overlaps one of the same label. Returns the number of the latter.
        """
        seen = {name for step in self._journal.steps for name, _ in step["changes"]}
        own, new, clashes = self.items(), [], 0
        for video, record in records.items():
            for item in items_of(record, video):
                if item["id"] not in seen:
                    clash = any(_is_same_event(item, other) for other in own[video])
                    clashes += clash
                    new += [(item["id"], item)] * (not clash)
        if new:
            self._folder.add_labels(sorted({item["label"] for _, item in new}, key=str.casefold))
            try:
                step = Step.model_validate({"kind": "edit", "what": f"Read {source}", "changes": new})
            except ValidationError as error:
                raise UserError(
                    f"{source} has a mark that can't be kept: {error.errors()[0]['msg']}"
                ) from error
            self.append(step, self.step_count)
        found = {video: one for video, one in records.items() if one.guesses or one.model or one.unreadable}
        if fresh := {
            video: findings_of(one) for video, one in found.items() if not self.findings(video).get("taught")
        }:
            self.store_findings(fresh)
        return clashes

    def _revise(self, videos: Iterable[int]) -> None:
        self._revised = self._revised | dict.fromkeys(videos, self.revision + 1)
        self.revision += 1


def _is_same_event(item: Item, other: Item) -> bool:
    alike = item["label"] and (item["label"], item["subject"]) == (other["label"], other["subject"])
    touching = item["start"] == other["start"] or (
        item["start"] < other["end"] and other["start"] < item["end"]
    )
    return bool(alike and touching)
