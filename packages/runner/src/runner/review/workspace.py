"""All that a running app has open: the project, its videos, the model, and a desk for each rater."""

import getpass
import random
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import vidsample
from runner.annotations.contents import Annotations
from runner.annotations.intervals import union
from runner.annotations.locating import Located
from runner.annotations.options import Reading
from runner.annotations.project import EDITS, PROJECT, RATERS, raters_of, read_steps
from runner.annotations.text import label_key
from runner.errors import UserError, counted, some
from runner.files.home import expand_home
from runner.notes import Note
from runner.review import sample
from runner.review.background import Background
from runner.review.desk import Desk
from runner.review.folder import ProjectFolder, videos_in
from runner.review.library import Library
from runner.review.rater import Rater, rater_name
from runner.review.reading import read_located
from runner.review.watcher import VideoWatcher
from runner.review.watching import Watching
from runner.terminal import valid_text


class Workspace:
    """The arguments are those of `App`. Nothing runs in the background until `start`."""

    def __init__(
        self,
        project: Path,
        videos: Sequence[str | Path],
        annotations: Sequence[str | Path],
        rater: str | None,
        watching: Watching,
        reading: Reading,
    ) -> None:
        project = expand_home(project).resolve()
        paths, self.notes = videos_in(videos, project)
        files = [_read(file, reading) for file in annotations]
        if not paths and not any(file.records for file in files) and not (project / PROJECT).exists():
            raise UserError(f"there is no project {project} yet; give the videos to start one with")
        if not annotations and (idle := [name for name, value in reading.items() if value]):
            self.notes.append(Note("unused-options", f"Not used without --annotations: {some(idle)}"))
        watching.check()
        self._default = _default_rater(project) if rater is None else rater_name(project, rater)
        self.folder, self.background = ProjectFolder(project), Background()
        self._desks: dict[str, Desk] = {}
        self._lock = threading.Lock()
        first = Rater(self.folder, self._default)
        try:
            self.folder.add_videos(paths)
            for file in files:
                self._take_in(file, first)
            with self.folder.changing() as stored:
                stored.watching = asdict(watching.over(stored.watching))
            self.library = Library(self.folder, self.background)
            self.watcher = VideoWatcher(self.folder, self.library, self.background, self._on_watched)
            self._desks[first.name] = self._desk_of(first)
        except BaseException:
            first.close()
            raise
        lost = [f"{entry.name}: {entry.problem}" for entry in self.library.entries if entry.problem]
        self.notes += [Note("missing-videos", f"Videos that can't be shown: {some(lost, 4)}")] * bool(lost)

    def start(self) -> None:
        self.background.start(self.library.prepare_all)
        self.background.start(self.watcher.watch_all)

    def close(self) -> None:
        self.background.close()
        for desk in self._desks.values():
            desk.rater.close()

    def desk(self, name: str | None, *, create: bool = False) -> Desk:
        """The desk of a rater; by default, of the one whom the app was started for."""
        if desk := self._desks.get(name or self._default):
            return desk
        with self._lock:
            name = rater_name(self.folder.path, name or "")
            if name not in self._desks:
                if not create and name not in raters_of(self.folder.path):
                    raise UserError(f"the project has no rater {name}")
                self._desks = self._desks | {name: self._desk_of(Rater(self.folder, name))}
                self.background.start(self._desks[name].learner.catch_up)
            return self._desks[name]

    def draw_sample(self) -> None:
        """Add stretches to the blind sample, from time that no rater has ever marked."""
        videos = range(len(self.library.entries))
        self.library.opened.wait()
        durations = {n: self.library.duration(n) or 0 for n in videos if not self.library.entries[n].problem}
        with self.folder.changing() as project:
            taken = defaultdict(list)
            for video, start, end in project.sample:
                taken[video].append((start, end))
            for name in raters_of(self.folder.path):
                for step in read_steps(self.folder.path / RATERS / name / EDITS)[0]:
                    for item in filter(None, dict(step["changes"]).values()):
                        taken[item["video"]].append((item["start"], max(item["end"], item["start"] + 1e-3)))
            drawn = sample.draw(durations, {n: union(spans) for n, spans in taken.items()}, random.Random())
            if not drawn:
                raise UserError("no stretch is left that nobody has marked; add more videos")
            project.sample += map(list, drawn)

    def _desk_of(self, rater: Rater) -> Desk:
        return Desk(self.folder, self.library, self.watcher, self.background, rater, self.notes)

    def _on_watched(self, video: int) -> None:
        for desk in self._desks.values():
            desk.learner.catch_up([video])

    def _take_in(self, file: Annotations, rater: Rater) -> None:
        known = {label_key(label): label for label in self.folder.project.labels}
        for label in {event.label for event in file.events} - set(self.folder.project.labels):
            if other := known.get(label_key(label)):
                raise UserError(f"{file.path} has the label {label!r}, which the project spells {other!r}")
        numbers = self.folder.add_videos([Path(video) for video in file.records])
        records = dict(zip(numbers, file.records.values(), strict=True))
        self.notes += file.notes
        if taught := sum(bool(one.guesses and rater.findings(n).get("taught")) for n, one in records.items()):
            text = f"its guesses are not used for {counted(taught, 'video')} that your own model has labelled"
            self.notes.append(Note("unused-guesses", text).about(file.path))
        if clashes := rater.take_in(records, valid_text(file.path.name)):
            text = f"left out {counted(clashes, 'mark')} where the project has one of the same label"
            self.notes.append(Note("already-marked", text).about(file.path))


def _read(path: str | Path, reading: Reading) -> Annotations:
    """The records of the videos that are there, each with its length, where watched time may end."""
    file, missing = read_located(path, reading)
    if missing and len(missing) == len(file.records):
        Located(missing=missing).require(file.path)
    records = {name: record for name, record in file.records.items() if name not in missing}
    for name, record in records.items():
        if record.seen_by_person and record.duration is None:
            with suppress(vidsample.VideoError):
                records[name] = replace(record, duration=round(vidsample.probe(name).duration, 6))
    text = f"not used, since their videos weren't found (try --video-folder): {some(missing)}"
    return replace(
        file, records=records, notes=file.notes + [Note("missing", text).about(path)] * bool(missing)
    )


def _default_rater(project: Path) -> str:
    """The login name, unless only others have worked here: then an empty page would look like lost work."""
    try:
        name = rater_name(project, re.sub(r"\W+", " ", getpass.getuser())[:40])
    except (KeyError, OSError, UserError):  # a container's user may have no name
        name = "rater"
    raters = raters_of(project)
    if raters and name not in raters:
        raise UserError(f"say who is marking, with --rater and a new name or one of {some(raters)}")
    return name
