"""Event F1 of `fast` when the subject is small, and when two recordings share a picture.

    python benchmarks/small_subjects.py DATA [SET...] [--test] [--keep FOLDER]
    python benchmarks/small_subjects.py --quick

Each set of DATA (gestures, urfall, overhead) is taught from its teach.csv and scored on its tune.csv or, with
`--test`, on its test.csv where it has one. The pasted videos are temporary, or kept in FOLDER.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from measuring import print_table
from pasting import (
    SETS,
    Marks,
    backdrop,
    drawn_set,
    event_f1,
    pasted_small,
    read_marks,
    side_by_side,
    written,
)

# isort: split
import torch

import vidsample
from motionexcite.streams.loading import load_stream
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.machine import Machine
from runner.models.streaming import Subjects, Watcher

HALVES = {"left": (0, 0, 0.5, 1), "right": (0.5, 0, 1, 1)}
Places = dict[str, tuple[Path, str]]  # for each recording, the video that shows it, and as which subject


def measure(
    watcher: Watcher, folder: Path, teach: Marks, truth: Marks, places: Places, subjects: Subjects
) -> tuple[float, float]:
    """The F1, and the zoom that the examples gave."""
    clips = dict(zip(places, with_digests([Clip(path, "", "") for path, _ in places.values()]), strict=True))
    subjects = watcher.fitted(subjects, [(clips[name], [mark[:2] for mark in teach[name]]) for name in teach])
    features = {}
    for name, (_, subject) in places.items():
        items = watcher.watch(clips[name], subjects, end=vidsample.probe(folder / name).duration)
        chunks = [item.features for item in items if item.subject == subject]
        features[name] = {key: torch.cat([chunk[key] for chunk in chunks]) for key in chunks[0]}
    return event_f1(folder.name, teach, truth, features), subjects.zoom


def in_pairs(folder: Path, names: list[str], work: Path) -> Places:
    """Neighbours in order of size share a picture, so that neither waits long for the other to end."""
    names = sorted(names, key=lambda name: (folder / name).stat().st_size)
    places = {}
    for left, right in zip(names[::2], [*names[1::2], names[0]], strict=False):
        frames = partial(side_by_side, folder / left, folder / right)
        video = written(work / "pairs" / f"{Path(left).stem}+{Path(right).stem}.mp4", frames)
        places = {left: (video, "left"), right: (video, "right")} | places
    return places


def row(watcher: Watcher, folder: Path, teach: Marks, truth: Marks, work: Path) -> list[str]:
    names = list(teach | truth)
    score = partial(measure, watcher, folder, teach, truth)

    def small(kind: str) -> Places:
        frames = partial(pasted_small, canvas=backdrop(folder, kind))
        paths = {name: (work / kind / name).with_suffix(".mp4") for name in names}
        return {name: (written(path, partial(frames, folder / name)), "") for name, path in paths.items()}

    results = [
        score({name: (folder / name, "") for name in names}, Subjects()),
        score(small("cluttered"), Subjects(zoom=1)),
        score(small("cluttered"), Subjects()),
        score(small("plain"), Subjects()),
        score(in_pairs(folder, names, work), Subjects(HALVES)),
    ]
    return [folder.name, *(f"{f1:.0f}" + (f" (zoom {zoom:.2f})" if zoom < 1 else "") for f1, zoom in results)]


def main(data: Path | None, sets: list[str], test: bool, work: Path) -> None:
    tasks = [] if data else [drawn_set(work / "drawn")]
    for folder in (data / name for name in sets or SETS) if data else ():
        truth = folder / ("test.csv" if test and (folder / "test.csv").exists() else "tune.csv")
        tasks.append((folder, read_marks(folder / "teach.csv"), read_marks(truth)))
    watcher = Watcher("fast" if data else load_stream("motion"), Machine.choose())
    print_table(
        ["F1", "as recorded", "small, not followed", "small, in a room", "small, on grey", "two, by regions"],
        (row(watcher, folder, teach, truth, work / folder.name) for folder, teach, truth in tasks),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    if not (given.data or given.quick):
        parser.error("give the data folder, or --quick")
    with tempfile.TemporaryDirectory() as scratch:
        main(None if given.quick else given.data, given.sets, given.test, given.keep or Path(scratch))
