"""How many of the 10 best hits of a search for a fall are falls, in urfall's recordings.

    python benchmarks/search.py DATA

A hit is a fall if it overlaps a marked one. Chance is the same count for stretches of the hits' lengths, at
random places in the same recordings. The first run embeds 400 s of video, in about a minute on one core.
"""

import csv
import os
import sys
import tempfile
from pathlib import Path

from measuring import data_folder, print_table

# isort: split
import numpy as np

import vidsample
from runner.models.words import BACKBONE, WordModel
from runner.prediction.search import search

TEXT, TOP, DRAWS = "a person falls over", 10, 1000
Falls = dict[str, list[tuple[float, float]]]  # by video


def read_falls(folder: Path, parts: list[str]) -> Falls:
    falls: Falls = {}
    for part in parts:
        for row in csv.DictReader((folder / f"{part}.csv").read_text(encoding="utf-8").splitlines()):
            own = falls.setdefault(str(folder / row["path"]), [])
            own += [(float(row["start"]), float(row["end"]))] if row["label"] == "fall" else []
    return falls


def row(title: str, falls: Falls, words: WordModel) -> list[object]:
    def is_fall(video: str, start: float, end: float) -> bool:
        return any(start < last and first < end for first, last in falls[video])

    hits = search(TEXT, falls, top=TOP, words=words).events
    videos, rng = list(falls), np.random.default_rng(0)
    seconds = np.array([vidsample.probe(video).duration for video in videos])
    lucky = 0
    for length in (hit.end - hit.start for hit in hits):
        for n in rng.choice(len(videos), DRAWS, p=seconds / seconds.sum()):
            start = rng.uniform(0, max(seconds[n] - length, 0))
            lucky += is_fall(videos[n], start, start + length)
    return [
        f"{title}: {len(videos)} recordings, {sum(map(len, falls.values()))} falls",
        sum(is_fall(hit.video, hit.start, hit.end) for hit in hits),
        f"{lucky / DRAWS:.1f}",
        f"{np.mean([hit.end - hit.start for hit in hits]):.1f}",
    ]


def stand_in(scratch: Path) -> dict[str, Falls]:
    """A drawn clip, and a model of random weights."""
    from runner.datasets.demo import write_demo
    from tiny_siglip import SIZE, write_tiny_siglip

    os.environ["FEWMOTION_CACHE"] = str(scratch / "cache")
    write_tiny_siglip(scratch / "siglip")
    BACKBONE.update(weights=str(scratch / "siglip"), size=SIZE)
    write_demo(scratch / "demo", clips=1)
    return {"generated": {str(min(scratch.rglob("*.mp4"))): [(0, 0.5)]}}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if "--quick" in sys.argv:
            sets = stand_in(Path(scratch))
        else:
            parts = {"tuning": ["teach", "tune"], "test": ["test"], "all": ["teach", "tune", "test"]}
            sets = {title: read_falls(data_folder() / "urfall", own) for title, own in parts.items()}
        words = WordModel()
        print_table(
            [f'"{TEXT}"', f"falls among the {TOP} best", "by chance", "a hit's seconds"],
            (row(title, falls, words) for title, falls in sets.items()),
        )
