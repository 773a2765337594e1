"""Recognising UCF101 and HMDB51 under their published splits, whose figures others can compare with."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from runner.annotations.text import loosely, read_lines
from runner.datasets.clips import PARTS, Dataset
from runner.notes import Note

CLASS_LISTS = Path(__file__).parent / "class_lists"
# The clips of the training, validation and test parts
_FEW_SHOT = {(9154, 1421, 2745): "ucf101", (4280, 1194, 1292): "hmdb51"}
_OFFICIAL = {
    **dict.fromkeys([(9537, 0, 3783), (9586, 0, 3734), (9624, 0, 3696)], "ucf101"),
    (3570, 0, 1530): "hmdb51",
}


def recognise(dataset: Dataset) -> Dataset:
    """Marks a dataset that has a benchmark's classes and clip counts, so that no clip is taken out of it."""
    counts = Counter(clip.part for clip in dataset.clips)
    sizes = (counts["train"], counts["val"], counts["test"])
    if not (name := _FEW_SHOT.get(sizes) or _OFFICIAL.get(sizes)):
        return dataset
    found = {(part, loosely(label)) for part, label in {(clip.part, clip.label) for clip in dataset.clips}}
    classes = {(part, loosely(c)) for part in PARTS for c in read_lines(CLASS_LISTS / name / f"{part}.txt")}
    if sizes in _FEW_SHOT and found == classes:
        return replace(dataset, published_split=name, keeps_leaks=True)
    if sizes in _OFFICIAL and found == {(part, label) for _, label in classes for part in ("train", "test")}:
        note = Note("official-split", f"This is an official split of {name.upper()}.")
        return replace(dataset, keeps_leaks=True).noting(note)
    return dataset
