"""The files for a paper, in a rater's folder `export`, and the agreement on the blind sample."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from runner.annotations.csv_writing import csv_text, for_excel
from runner.annotations.csv_writing import table_text as as_csv
from runner.annotations.intervals import Interval, inside, union
from runner.annotations.items import guessed_record
from runner.annotations.overlaying import overlay
from runner.annotations.project import EDITS, RATERS, raters_of, read_project
from runner.annotations.record import Record, Unreadable
from runner.errors import UserError, counted
from runner.files import refuse_overwriting, write_output
from runner.review import sample
from runner.review.folder import ProjectFolder
from runner.review.learner import Learner
from runner.review.library import Library
from runner.review.rater import Rater
from runner.summaries.agreement import Agreement, agreement, agreement_tables
from runner.summaries.clip import write_clip
from runner.summaries.ethogram import draw_ethogram
from runner.summaries.figures import draw_bland_altman
from runner.summaries.methods import methods_paragraph
from runner.summaries.table import summarize, table_text
from runner.terminal import valid_text

Part = dict[str, Any]  # of a dialog: a heading, and any of a text, a table, an image and files

_EXPORT = "export"
_LONGEST_CLIP = 600.0  # seconds
_DRAWING = threading.Lock()  # matplotlib draws in one thread at a time


class Results:
    """Each method returns the parts of the dialog that the page then shows.

    Attributes:
        files: what has been written, by name. The server gives out no others.
    """

    def __init__(self, folder: ProjectFolder, library: Library, rater: Rater, learner: Learner) -> None:
        self._folder, self._library, self._rater, self._learner = folder, library, rater, learner
        self.files: dict[str, Path] = {}

    def export(self, bins: float | None) -> list[Part]:
        """Write the events, the table with time bins of `bins` seconds, the ethogram and the methods."""
        records = self._records()
        if not any(record.events or record.watched for record in records):
            raise UserError("nothing is marked or found yet")
        teaching = self._rater.stored.get("teaching", {})
        compared = next((one for name, one in self._comparisons() if name is None), None)
        methods = methods_paragraph(
            records, model=teaching.get("model", ""), taught=self._learner.taught(), agreement=compared
        )
        table = table_text(summarize(records, bins))
        picture = self._write("ethogram.png", partial(draw_ethogram, self._records(blind=True)))
        files = [
            [self._write_text("table.csv", table), "counts, durations and latencies, for R or Excel"],
            [self._write_text("events.csv", csv_text(records)), "every event, and the watched time"],
            [self._write_text("methods.txt", methods + "\n"), "the paragraph below"],
            [picture, "the picture below"],
        ]
        unlabelled = sum(not record.model and not record.unreadable for record in records) if teaching else 0
        warning = f" The model has yet to label {counted(unlabelled, 'video')}." * bool(unlabelled)
        marks = self._learner.marks()
        if teaching and any(self._unscored(video, marks.get(video)) for video in range(len(records))):
            warning += (
                " The picture lacks the guesses in the part of the blind sample that is still to score."
            )
        where = f"They are in {valid_text(self._rater.path / _EXPORT)}. Your marks count over the guesses."
        return [
            {"heading": "Files", "text": where + warning, "files": files},
            {"heading": "Methods", "text": methods},
            {"heading": "Ethogram", "image": picture},
        ]

    def agreement(self) -> list[Part]:
        """Compare the model, and each other rater, with this rater on the stretches that both have scored."""
        parts: list[Part] = []
        for other, compared in self._comparisons():
            suffix = f"-with-{other}" if other else ""
            tables = [(title, [header, *rows]) for title, header, rows in agreement_tables(compared)]
            text = "\n".join(as_csv([title], rows) for title, rows in tables)
            picture = self._write(f"agreement{suffix}.png", partial(draw_bland_altman, compared))
            files = [
                [self._write_text(f"agreement{suffix}.csv", text), "these figures"],
                [picture, "this plot"],
            ]
            parts += [
                {"heading": f"{other or 'The model'} against {self._rater.name}"},
                *({"text": title, "table": rows} for title, rows in tables),
                {"image": picture, "files": files},
            ]
        if not parts:
            raise UserError("score a stretch of the sample, and teach the model, first")
        return parts

    def clip(self, video: int, start: float, end: float) -> list[Part]:
        """Write a stretch of a video with its labels drawn in."""
        if video >= len(self._library.entries) or not self._library.duration(video):
            raise UserError("that video can't be read")
        end = min(end, self._library.duration(video) or 0)
        if not 0 < end - start <= _LONGEST_CLIP:
            raise UserError(
                f"a clip may last up to {_LONGEST_CLIP / 60:.0f} minutes; zoom in, or choose an event"
            )
        record = self._records(blind=True)[video]
        name = self._write(
            f"clip-{video + 1}-{start:.0f}s.mp4", lambda path: write_clip(record, path, start=start, end=end)
        )
        return [{"text": f"It is in {valid_text(self._rater.path / _EXPORT)}.", "files": [[name, ""]]}]

    def _guesses(self, video: int) -> Record:
        size, entry = self._folder.project.videos[video].size, self._library.entries[video]
        path, duration = str(self._library.path(video)), self._library.duration(video)
        record = guessed_record(path, self._rater.findings(video), duration=duration, size=size)
        is_lost = entry.problem and not duration and not record.unreadable
        return replace(record, unreadable=[Unreadable(cause=entry.problem)]) if is_lost else record

    def _records(self, *, blind: bool = False) -> list[Record]:
        """The marks over the guesses. With `blind`, no guess shows in the sample that is still to score."""
        marks, records = self._learner.marks(), []
        for video in range(len(self._library.entries)):
            record = self._guesses(video)
            if blind and (hidden := self._unscored(video, marks.get(video))):
                shown = [one for one in record.events if not inside(one.start, one.end + 1e-6, hidden)]
                record = replace(record, events=shown)
            records.append(overlay(record, marks[video]) if video in marks else record)
        return records

    def _unscored(self, video: int, marks: Record | None) -> list[Interval]:
        stretches = self._stretches(video)
        return union(set(stretches).difference(sample.scored(marks, stretches) if marks else ()))

    def _comparisons(self) -> list[tuple[str | None, Agreement]]:
        """The agreement with this rater's marks: of the model, named None, and of each other rater."""
        own, found = self._learner.marks(), []
        scored = {video: sample.scored(own[video], self._stretches(video)) for video in own}
        for other in [None, *(name for name in raters_of(self._folder.path) if name != self._rater.name)]:
            theirs = read_project(self._folder.path / RATERS / other / EDITS) if other else []
            by_path, compared, truth = {record.video: record for record in theirs}, [], []
            for video, stretches in scored.items():
                record = by_path.get(own[video].video, Record("")) if other else self._guesses(video)
                if shared := sample.scored(record, stretches) if other or not record.model else stretches:
                    compared.append(sample.within(record, shared, watched=bool(other)))
                    truth.append(sample.within(own[video], shared, watched=True))
            if truth:
                found.append((other, agreement(compared, truth)))
        return found

    def _stretches(self, video: int) -> list[tuple[float, float]]:
        return [(start, end) for number, start, end in self._folder.project.sample if number == video]

    def _write_text(self, name: str, text: str) -> str:
        return self._write(name, lambda path: write_output(path, for_excel(text)))

    def _write(self, name: str, write: Callable[[Path], object]) -> str:
        """A file that the user has edited stays, and the new one gets a number. Returns the name."""
        first = path = self._rater.path / _EXPORT / name
        for number in range(2, 100):
            try:
                refuse_overwriting(path)
                break
            except UserError:
                path = first.with_stem(f"{first.stem}-{number}")
        with _DRAWING:
            write(path)
        self.files[path.name] = path
        return path.name
