"""A recogniser as a folder of JSON and safetensors files.

It holds no videos, and nothing in it is pickled.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

import fewshot
from fewshot.events.detector import EventDetector
from fewshot.events.windows import Windows
from runner.datasets.clips import Region
from runner.errors import UserError
from runner.files import atomic_output, file_digest, write_json
from runner.models.checkpoint import Checkpoint
from runner.models.names import RECOGNIZER
from runner.params import read_stored
from runner.prediction.examples import Examples
from runner.prediction.records import Report
from runner.prediction.teaching import Teacher

FORMAT = 1


class Index(BaseModel):
    """recognizer.json."""

    format: int = FORMAT
    classes: list[str]
    examples: list[str]  # the support clips' names; none with one class, which labels no clips
    knows_sources: bool
    usual_length: float  # of an example, in seconds
    region: Region | None
    report: Report
    tensors: dict[str, str]  # each safetensors file's digest


@dataclass(frozen=True)
class Saved:
    """What a `Teacher` learned, read back. It answers the same questions, and needs no video for that."""

    folder: Path
    index: Index
    _examples: Examples | None
    _detector: EventDetector

    @classmethod
    def load(cls, folder: Path, head: fewshot.Head) -> Self:
        index = read_stored(Index, folder / RECOGNIZER, FORMAT)
        for name, digest in index.tensors.items():
            if not (folder / name).is_file() or file_digest(folder / name) != digest:
                raise UserError(f"{folder / name} is missing or damaged; copy the recogniser's folder whole")
        try:
            support_set = fewshot.SupportSet.load(folder, head) if index.examples else None
            detector = EventDetector.load(folder)
        except ValueError as error:
            raise UserError(str(error)) from error
        examples = None if support_set is None else Examples(support_set, index.examples, index.knows_sources)
        return cls(folder, index, examples, detector)

    @property
    def classes(self) -> list[str]:
        return self.index.classes

    @property
    def usual_length(self) -> float:
        return self.index.usual_length

    @property
    def examples(self) -> Examples:
        if self._examples is None:
            raise UserError(f"{self.folder} knows one action, {self.classes[0]}; find it with --timeline")
        return self._examples

    def detector(self, windows: Windows | None = None) -> EventDetector:
        if windows not in (None, self._detector.windows):
            raise UserError(
                f"{self.folder} was taught with windows of {self._detector.windows.length:g} s; "
                "for others, give --window to `runner teach`"
            )
        return self._detector

    def report(self, windows: Windows | None = None) -> Report:
        self.detector(windows)
        return self.index.report


def save(
    taught: Teacher | Saved,
    checkpoint: Checkpoint,
    folder: Path,
    region: Region | None,
    windows: Windows | None,
) -> Report:
    """Learns all that isn't learned yet, and writes it with the exact model.

    It replaces only its own output.
    """
    detector, report = taught.detector(windows), taught.report(windows)
    examples = taught.examples if len(taught.classes) > 1 else None
    with atomic_output(folder) as scratch:
        checkpoint.save(scratch)
        detector.save(scratch)
        if examples:
            examples.support_set.save(scratch)
        index = Index(
            classes=taught.classes,
            examples=examples.names if examples else [],
            knows_sources=bool(examples and examples.knows_sources),
            usual_length=taught.usual_length,
            region=region,
            report=report,
            tensors={file.name: file_digest(file) for file in sorted(scratch.glob("*.safetensors"))},
        )
        write_json(scratch / RECOGNIZER, index.model_dump(mode="json"))
    return report
