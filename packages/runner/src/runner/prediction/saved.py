"""A recogniser as a folder of JSON and safetensors files. It holds no videos, and nothing in it is pickled.

| file | content |
|---|---|
| recognizer.json | the `Index`, with the digest of each other file |
| model.json, model.safetensors | the clip backbone and the head; published weights are only named |
| events.* | the event detector, with the excerpts of features that it learned from |
| support.* | the examples by which clips are labelled |
| labels.json | what people said of each video, so that corrections are kept and more can be taught |
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import fewshot
from fewshot.events.detector import EventDetector
from fewshot.events.windows import Windows
from runner.errors import UserError, some
from runner.files import atomic_output, file_digest, write_json, write_text
from runner.models.checkpoint import Checkpoint
from runner.models.names import RECOGNIZER
from runner.models.streaming import Subjects
from runner.models.version import FEATURES_VERSION
from runner.prediction.examples import Examples
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.index import LABELS, Index, Labels
from runner.prediction.records import Report
from runner.prediction.settings import Selection, known_files
from runner.project import WEIGHTS


@dataclass(frozen=True)
class Saved:
    """A saved recogniser, read whole into memory, so that its folder may be moved or replaced."""

    folder: Path
    index: Index
    labels: Labels
    examples: Examples | None
    _detector: EventDetector
    saved_at: float  # as a file's time

    @classmethod
    def load(cls, extractor: FeatureExtractor) -> Self:
        """The recogniser whose folder `extractor` has opened. Files that don't fit together are refused."""
        folder, index = extractor.folder, extractor.index
        assert folder
        assert index
        try:
            detector, examples = EventDetector.load(folder), None
            if index.examples:
                head = None if index.examples.pooled else extractor.checkpoint.head
                examples = Examples(fewshot.SupportSet.load(folder, head), index.examples)
        except ValueError as error:
            raise UserError(str(error)) from error
        _check_classes(folder, index.classes, "events.json", detector.classes)
        if examples:
            classes = [label for label in examples.support_set.classes if label != examples.index.background]
            _check_classes(folder, index.classes, "support.json", classes)
            if len(examples.support_set) != len(examples.index.names):
                raise UserError(
                    f"{folder / RECOGNIZER} and {folder / 'support.json'} list different examples"
                )
        if detector.windows.is_stream != bool(index.stream):
            raise UserError(f"{folder / 'events.json'} is another recogniser's; copy the folder whole")
        labels = Labels.read(folder)
        saved = cls(folder, index, labels, examples, detector, (folder / RECOGNIZER).stat().st_mtime)
        saved._check_features(extractor)
        if WEIGHTS in index.files:  # read now, since the folder may be another's by the time they are needed
            _ = extractor.checkpoint.net
        return saved

    @property
    def classes(self) -> list[str]:
        return self.index.classes

    @property
    def cyclic(self) -> list[str]:
        return self.index.cyclic

    @property
    def usual_length(self) -> float:
        return self.index.usual_length

    @property
    def zoom(self) -> float:
        return self.index.zoom

    @property
    def has_ranges(self) -> bool:
        return not self._detector.from_clips

    def detector(self, windows: Windows | None = None) -> EventDetector:
        """The saved detector. Other `windows` than its own are refused."""
        own = self._detector.windows
        if windows not in (None, own):
            how = "frame by frame" if own.is_stream else f"with windows of {own.length:g} s"
            raise UserError(
                f"{self.folder} was taught {how}; for other windows, give --window to `runner teach`"
            )
        return self._detector

    def report(self, windows: Windows | None = None) -> Report:
        """The report that it was saved with."""
        self.detector(windows)
        return self.index.report

    def for_saving(self, windows: Windows | None, *, clips: bool) -> tuple[Index, Examples | None]:
        """What it holds, to be saved as it is."""
        if clips and self.examples and self.examples.index.pooled:
            raise UserError(f"{self.folder} doesn't hold its ranges as clips; teach afresh with --clips")
        self.detector(windows)
        return self.index, self.examples

    def subjects(self) -> Subjects:
        """Whom it watches unless it is told otherwise."""
        if self.index.tracked:
            raise UserError(
                f"{self.folder} was taught from tracked animals; give these videos' tracks too, with --tracks"
            )
        return Subjects(self.index.regions)

    def selection_for(self, given: Selection) -> Selection:
        """How to teach more: as it was taught. Another choice couldn't reach its earlier examples."""
        for name, value in vars(given).items():
            if value and value != getattr(self.index.selection, name):
                raise UserError(
                    f"{self.folder} was taught with another --{name}, which holds for all that is added. "
                    "To change that, teach afresh from all the files"
                )
        return self.index.selection

    def labels_to_extend(self) -> Labels:
        """Its labels, if more can be taught on top of it."""
        if not (self.index.stream and self._detector.examples):
            raise UserError(
                f"{self.folder} doesn't hold its examples' features, so nothing can be added to it. "
                "Teach afresh, with --model fast, default or best, and with the files that it was taught "
                "from as --support too"
            )
        return self.labels

    def _check_features(self, extractor: FeatureExtractor) -> None:
        """New videos' features must be computed as its examples' were, or its answers would be wrong."""
        uses_clips = not self.index.stream or (self.examples and not self.examples.index.pooled)
        stream = self.index.stream and as_json(extractor.watcher.spec)
        if stream != self.index.stream or (uses_clips and self.index.clip_features != FEATURES_VERSION):
            raise UserError(
                f"{self.folder / RECOGNIZER} was taught by fewmotion {self.index.release or '0.1.0'}, which "
                "describes video with other features than this version, so it can't give the answers that it "
                "gave. Use that version, or teach it again from the same files"
            )


def save(
    folder: Path,
    index: Index,
    checkpoint: Checkpoint,
    detector: EventDetector,
    examples: Examples | None,
    labels: Labels,
    *,
    overwrite: bool,
) -> None:
    """Writes the folder whole, and only then lets it replace an earlier recogniser."""
    with atomic_output(folder, overwrite=overwrite, known=known_files(folder)) as scratch:
        checkpoint.save(scratch)
        detector.save(scratch)
        if examples:
            examples.support_set.save(scratch)
        unplaced = {
            key: replace(record, events=[replace(event, place="", extra={}) for event in record.events])
            for key, record in labels.recordings.items()
        }
        text = labels.model_copy(update={"recordings": unplaced, "format": 1}).model_dump_json()
        write_text(scratch / LABELS, text)
        files = {file.name: file_digest(file) for file in sorted(scratch.iterdir())}
        write_json(scratch / RECOGNIZER, index.model_copy(update={"files": files}).model_dump(mode="json"))


def as_json(value: object) -> object:
    """`value` as it would come back from a JSON file."""
    return json.loads(json.dumps(value))


def _check_classes(folder: Path, classes: list[str], file: str, own: list[str]) -> None:
    if sorted(classes) != sorted(own):
        raise UserError(
            f"{folder / RECOGNIZER} has the classes {some(classes)}, but {folder / file} has {some(own)}. "
            "Undo the edit, or copy the folder whole. To rename a class, rename its labels and teach again"
        )
