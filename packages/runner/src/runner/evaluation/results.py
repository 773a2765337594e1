"""What an evaluation found, and where that came from: result.json, and what `runner eval --json` prints."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from runner.datasets.clips import Clip, Dataset, classes_of, fingerprint
from runner.models.record import Record
from runner.params import read_stored

FORMAT = 1


class Score(BaseModel):
    """In percent. A few-shot score has episodes; a classifier's is over the test clips."""

    way: int
    shot: int | None = None
    protocol: str  # "standard" or "source-disjoint"; for a classifier, how its clips were split
    episodes: int | None = None
    accuracy: float
    ci95: float
    per_class: dict[str, float]
    confusion: list[list[int]]  # rows are true classes and columns predicted ones, in the order of `classes`


class Tested(BaseModel):
    """The clips that were scored."""

    name: str
    fingerprint: str
    clips: int
    classes: list[str]
    synthetic: bool
    published_split: str | None
    skipped: dict[str, str]  # unreadable clips that were left out: name -> cause

    @classmethod
    def of(cls, dataset: Dataset, clips: Sequence[Clip], unreadable: dict[str, str]) -> Self:
        skipped = dataset.skipped | unreadable
        return cls(
            name=dataset.name,
            fingerprint=fingerprint(clips),
            clips=len(clips),
            classes=classes_of(clips),
            synthetic=dataset.synthetic,
            published_split=None if skipped else dataset.published_split,
            skipped=skipped,
        )


class Result(BaseModel):
    format: int = FORMAT
    model: str
    results: list[Score]
    warnings: list[str] = []  # what a reader must know before comparing these figures
    leaks: bool = False  # of a classifier: whether test clips share their sources with training clips
    data: Tested
    seed: int | None = None
    machine: dict[str, Any]
    checkpoint: Record

    @classmethod
    def load(cls, path: Path) -> Self:
        return read_stored(cls, path, FORMAT)

    @property
    def notes(self) -> list[str]:
        """The warnings, and what the data itself calls for."""
        synthetic = ["The videos are synthetic."] if self.data.synthetic else []
        skipped = [f"Unreadable clips left out: {len(self.data.skipped)}."] if self.data.skipped else []
        leaks = ["The split leaks: test and training clips share source videos."] if self.leaks else []
        return [*synthetic, *skipped, *leaks, *self.warnings]
