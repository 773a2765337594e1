"""Makes the files in DATA/features that the tuning scripts and some benchmarks read, from the videos in DATA.

    python tuning/features.py DATA [--sets ucf30 jhmdb ...] [--words]

Without --words, it embeds each clip with `default` and `best`, which takes about 9 s a clip on one core. With
--words, it embeds them with SigLIP 2 for tuning/names.py and benchmarks/names.py, in about 0.3 s a clip.
Features are cached, so a run that is stopped goes on where it was. A file that exists is left as it is.

NAME.csv lists a set's clips, and NAME.safetensors has a row for each. Test classes go to only-to-report/.
"""

import argparse
import csv
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clip_sets import STORED_WEIGHTS, VIDEO_DESCRIPTORS, VIDEO_SETTING, parse, read_rows
from safetensors.torch import save_file
from torch import Tensor

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.models.words import WordModel

SETS = ("weizmann", "egogestar", "grid-words", "ucf30", "jhmdb", "overhead")
WINDOW = 3  # seconds of overhead's recordings, which start a second apart
# The most clips of a class. SigLIP 2's few constants need fewer than the heads, and test classes get all.
MOST_CLIPS = {"grid-words": 40}
MOST_CLIPS_FOR_WORDS = {"ucf30": 14, "jhmdb": 22}


def parts_of(data: Path, name: str, most: int | None) -> Iterator[tuple[str, list[Clip]]]:
    """The folder below `features` and the clips, for a set's tuning part and for its test part."""
    if name == "overhead":
        for folder, part in (("", "tune"), ("only-to-report", "test")):
            videos = {row["path"] for one in ("teach", part) for row in read_rows(data / name / f"{one}.csv")}
            yield folder, [window for video in sorted(videos) for window in windows(data / name / video)]
        return
    listed = data / "splits" / name / "test.txt"
    test = listed.read_text(encoding="utf-8").split() if listed.exists() else []
    classes = {
        folder.name: [
            Clip(file, f"{folder.name}/{file.name}", folder.name) for file in sorted(folder.iterdir())
        ]
        for folder in sorted((data / name).iterdir())
        if folder.is_dir()
    }
    if name == "grid-words":  # its other classes are for training, and nothing is reported on it
        classes, test = {label: classes[label] for label in sorted(test)}, []
    yield "", [clip for label in classes if label not in test for clip in spread(classes[label], most)]
    if test:
        yield "only-to-report", [clip for label in sorted(test) for clip in classes[label]]


def windows(video: Path) -> list[Clip]:
    whole, last = Clip(video, video.name, ""), int(vidsample.probe(video).duration) - WINDOW
    return [replace(whole, start=float(start), end=float(start + WINDOW)) for start in range(last + 1)]


def spread(clips: list[Clip], most: int | None) -> list[Clip]:
    count = min(most or len(clips), len(clips))
    return [clips[n * len(clips) // count] for n in range(count)]


def descriptors(clips: list[Clip]) -> dict[str, Tensor]:
    """Those of `default` and `best`, under the names and with the lengths that `clip_sets.load` expects."""
    stored = {}
    for model in ("default", "best"):
        found = Embedder(open_model(model), Machine.choose()).embed(clips).features
        stored |= {f"default.{name}": found[name] * weight**0.5 for name, weight in STORED_WEIGHTS.items()}
        stored |= {f"{VIDEO_SETTING[model]}.{name}": found[name] for name in VIDEO_DESCRIPTORS}
    return stored


def write(path: Path, clips: list[Clip], tensors: dict[str, Tensor]) -> None:
    """`path` with the suffixes .csv and .safetensors."""
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = ["label"] if clips[0].label else ["start", "end"]
    with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        rows = ([clip.name, *(getattr(clip, column) for column in columns)] for clip in clips)
        csv.writer(file, lineterminator="\n").writerows([["path", *columns], *rows])
    save_file(tensors, path.with_suffix(".safetensors"))


def make(data: Path, sets: list[str], *, words: bool, embed=descriptors) -> None:
    for name in sets:
        for folder, clips in parts_of(data, name, (MOST_CLIPS_FOR_WORDS if words else MOST_CLIPS).get(name)):
            path = data / "features" / folder / (f"{name}-words" if words else name)
            if not path.with_suffix(".safetensors").exists():
                clips = list(with_digests(clips))
                write(path, clips, WordModel().embedder.embed(clips).features if words else embed(clips))
                print(f"{path}: {len(clips)} clips", flush=True)


def quick_run() -> None:
    """Writes and reads back the files of a few drawn clips, with random numbers for the networks' output."""
    import torch
    from clip_sets import load

    from runner.datasets.demo import write_demo

    names = [f"default.{name}" for name in STORED_WEIGHTS]
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        write_demo(data / "demo", clips=1)
        (data / "demo" / "val").rename(data / "egogestar")
        make(
            data,
            ["egogestar"],
            words=False,
            embed=lambda clips: {n: torch.rand(len(clips), 4) for n in names},
        )
        print(load(data, "egogestar", "fast").labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, help="by default, all that the scripts read")
    parser.add_argument("--words", action="store_true", help="embed with SigLIP 2")
    given = parse(parser)
    if given.quick:
        quick_run()
    else:
        usual = [name for name in SETS if not given.words or name not in ("grid-words", "overhead")]
        make(given.data, given.sets or usual, words=given.words)
