"""The test clips that a model hasn't seen, and what a reader must know about those that it has."""

from dataclasses import dataclass

from runner.datasets.clips import Clip, Dataset, classes_of, fingerprint, note_naming
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.models.record import ModelRecord
from runner.notes import Note


@dataclass(frozen=True)
class HeldOut:
    """The clips to score. `leaks` says whether the model has seen some of them."""

    clips: list[Clip]
    notes: list[Note]
    leaks: bool = False


def was_trained_on(record: ModelRecord, split: Split) -> bool:
    """Whether the model was trained on exactly this split's training clips."""
    return fingerprint(split.train) == record.training.get("fingerprints", {}).get("train")


def held_out(record: ModelRecord, dataset: Dataset, split: Split) -> HeldOut:
    """The split's test clips, less copies of those that the model was trained, validated or pre-trained on.

    A dataset that keeps its leaks, as a published benchmark does, only gets a note.
    """
    if record.trained_on is None:  # format 1 didn't record them
        unsure = "fingerprints" in record.training and not was_trained_on(record, split)
        text = "The checkpoint doesn't list its training clips, so copies of them can't be left out."
        return HeldOut(split.test, [Note("unknown-training-clips", text)] if unsure else [])
    seen = {*record.trained_on, *(record.validated_on or ())}
    copies = [clip for clip in split.test if clip.key in seen or clip.digest in seen]
    if not copies:
        return HeldOut(split.test, [])
    what, names = "Test clips that the model was trained or validated on", [clip.name for clip in copies]
    if dataset.keeps_leaks:
        return HeldOut(
            split.test, [note_naming(Note("leak-kept", f"{what}; all are kept"), names)], leaks=True
        )
    left_out = set(copies)
    clips = [clip for clip in split.test if clip not in left_out]
    if not clips:
        raise UserError(
            f"{record.name} was trained or validated on every test clip of {dataset.name}. "
            "To score them all the same, give --allow-leaks or set `allow_leaks: true`"
        )
    lost = sorted(set(classes_of(copies)) - set(classes_of(clips)))
    notes = [note_naming(Note("leak-left-out", f"{what}, so left out"), names)]
    if lost:
        notes.append(note_naming(Note("empty-classes", "Classes with no test clip left"), lost))
    return HeldOut(clips, notes)
