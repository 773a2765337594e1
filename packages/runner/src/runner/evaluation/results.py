"""What an evaluation found, and where that came from: result.json, and what `runner eval --json` prints."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel

from runner.datasets.clips import Clip, Dataset, classes_of, fingerprint
from runner.datasets.splits import Split
from runner.errors import some
from runner.models.record import ModelRecord
from runner.notes import Note
from runner.params import read_stored
from runner.terminal import valid_text

if TYPE_CHECKING:
    from runner.models.checkpoint import Checkpoint

FORMAT = 1  # keys may be added within a format, each with a default that is true of older files
NAMES_MARK = "+names"  # follows a model's name wherever a figure that used the classes' names is shown

_SPLITS = {"clips": "by clip", "listed": "as listed"}
_BY_SOURCE = {True: "sources apart", False: "sources unknown", None: "by source, where known"}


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
    published_split: str | None  # the benchmark, if these are exactly its test clips
    skipped: dict[str, str]  # unreadable clips that were left out: name -> cause
    missing: int = 0  # videos that the dataset lists, but that aren't there
    sources_known: bool | None = None  # whether every clip's source is known; None if that wasn't recorded

    @classmethod
    def of(cls, dataset: Dataset, split: Split, clips: Sequence[Clip], unreadable: dict[str, str]) -> Self:
        """`clips` are those of the split's test part that were scored."""
        skipped = dataset.skipped | unreadable
        whole = not skipped and not dataset.missing and len(clips) == len(split.test)
        return cls(
            name=valid_text(dataset.name),
            fingerprint=fingerprint(clips),
            clips=len(clips),
            classes=classes_of(clips),
            synthetic=dataset.synthetic,
            published_split=dataset.published_split if whole else None,
            skipped={name: valid_text(cause) for name, cause in skipped.items()},
            missing=len(dataset.missing),
            sources_known=split.sources_known or dataset.synthetic,  # a synthetic clip is its own source
        )


class UsedNames(BaseModel):
    """The words that a result used besides the examples."""

    model: str  # the repository of the model that read them, at one commit
    texts: dict[str, str]  # each class's name as words, or its description


class Result(BaseModel):
    """One model's scores on one dataset. A model that was trained with several seeds has one for each."""

    format: int = FORMAT
    model: str
    results: list[Score]
    validation: list[Score] = []  # on the validation classes, if a project's pipeline scored the model
    warnings: list[str] = []  # what a reader must know before comparing these figures
    warning_codes: list[str] = []  # the code of each warning, for programs; "" where it has none
    # Whether test clips share their sources with training clips. None where that can't be known.
    leaks: bool | None = False
    data: Tested
    seed: int | None = None  # of the episodes
    machine: dict[str, Any]
    checkpoint: ModelRecord
    unlabelled: int = 0  # the unlabelled clips that it learned from too: any make it semi-supervised
    names: UsedNames | None = None  # if so, it can't be compared with a result from examples alone
    seen_labels: list[str] = []  # the benchmarks whose labels its published weights were trained on

    @classmethod
    def of(cls, checkpoint: "Checkpoint", data: Tested, warnings: Sequence[str], **others: Any) -> Self:
        """A result with the checkpoint's record, and with the warnings that its training calls for."""
        record = checkpoint.record
        notes = [*checkpoint.leak_notes(data.name, data.classes), *training_warnings(record), *warnings]
        return cls(
            model=valid_text(record.name) + (NAMES_MARK if others.get("names") else ""),
            data=data,
            warnings=list(map(valid_text, notes)),
            warning_codes=[getattr(note, "code", "") for note in notes],
            checkpoint=record.model_copy(update={"trained_on": None, "validated_on": None}),  # they are long
            seen_labels=checkpoint.seen_labels,
            **others,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a result.json."""
        return read_stored(cls, path, FORMAT)

    @property
    def notes(self) -> list[Note]:
        """All that a reader must know: what the data itself calls for, and then the warnings."""
        applies = {
            Note("synthetic", "The videos are synthetic."): self.data.synthetic,
            Note("unreadable", f"Unreadable clips left out: {len(self.data.skipped)}."): self.data.skipped,
            Note("leak-kept", "The split leaks: test and training clips share source videos."): self.leaks,
        }
        warnings = (Note(*pair) for pair in zip_longest(self.warning_codes, self.warnings, fillvalue=""))
        return list(
            dict.fromkeys([*filter(applies.get, applies), *training_warnings(self.checkpoint), *warnings])
        )

    @property
    def training_seed(self) -> int | None:
        """The seed that the model was trained with, or None if it wasn't trained."""
        return self.checkpoint.model.train.seed if "kept" in self.checkpoint.training else None

    def name_of(self, score: Score) -> str:
        """What tables call a score: "5-shot, source-disjoint", or how a classifier's clips were split."""
        if score.shot is None:
            return _SPLITS.get(score.protocol) or _BY_SOURCE[self.data.synthetic or self.data.sources_known]
        return f"{score.shot}-shot" + ("" if score.protocol == "standard" else f", {score.protocol}")


def training_warnings(record: ModelRecord) -> list[Note]:
    """What went wrong in a model's training, or flatters its figures."""
    warnings = [Note("harmful-training", text) for text in record.training.get("warnings", ())]
    curve, never = record.training.get("curve"), "Training never beat the starting weights"
    if record.kept_starting_weights:
        warnings.append(Note("no-gain", f"{never}, so these figures are the untrained network's."))
    elif curve and record.training["kept"]["accuracy"] <= curve[0]["accuracy"]:
        warnings.append(Note("no-gain", f"{never} in validation: it only equalled them."))
    start = record.training.get("started_from")
    start = start if isinstance(start, dict) else {}  # of a checkpoint; otherwise it names published weights
    warnings += [
        Note("pretraining-data", f"In pre-training: {text}") for text in start.get("data_notes") or ()
    ]
    shared = start.get("test_classes") or {}
    if shared.get("handling") == "keep" and shared.get("classes"):
        text = f"Pre-training saw test classes, so these figures are too high: {some(shared['classes'])}."
        warnings.append(Note("seen-classes", text))
    return warnings
