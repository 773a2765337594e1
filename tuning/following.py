"""Compares the follower's timing and the room that its box leaves, on recordings pasted small into a room.

    python tuning/following.py DATA FOLDER [SET...]
    python tuning/following.py --quick

Each cell is the mean F1 over the draws of event_constants.py, with the stream `fast`.
FOLDER keeps the pasted videos.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

import numpy as np
import torch
from event_constants import draws

import vidsample
from measuring import QUICK, print_table
from motionexcite.following.change import SIDE
from motionexcite.following.follower import Follower, Timing
from motionexcite.following.zoom import choose_zoom, subject_sizes
from motionexcite.streams.loading import load_stream
from pasting import (
    FPS,
    SETS,
    Marks,
    backdrop,
    drawn_set,
    event_f1,
    frames_of,
    pasted_small,
    written,
)

CANDIDATES = {
    "the defaults": ({}, Timing()),
    "room 1.4": ({"room": 1.4}, Timing()),
    "room 2.2": ({"room": 2.2}, Timing()),
    "recent 6 s": ({}, Timing(recent=6)),
    "recent 30 s": ({}, Timing(recent=30)),
    "room 1.4, recent 30 s": ({"room": 1.4}, Timing(recent=30)),
    "room 2.2, recent 30 s": ({"room": 2.2}, Timing(recent=30)),
}
BACKBONE = load_stream("motion") if QUICK else load_stream("fast").for_inference("cpu", "bfloat16")


def followed(video: Path, follower: Follower) -> dict[str, torch.Tensor]:
    with vidsample.FrameStream(video, FPS) as stream:
        steps = list(stream)
        boxes = [box for step in steps for box in follower.push(stream.pixels(step, (SIDE, SIDE)))]
        boxes += follower.finish()
        frames, before = (
            np.stack([stream.pixels(step, (BACKBONE.size,) * 2, region=box) for step, box in pairs])
            for pairs in (zip(steps, boxes, strict=True), zip([steps[0], *steps[:-1]], boxes, strict=True))
        )
    state = BACKBONE.start()
    parts = state.push(frames, before), state.finish()
    return {name: torch.cat([part[name] for part in parts]).float() for name in parts[0]}


def row(folder: Path, splits: list[tuple[Marks, Marks]], work: Path) -> list[str]:
    """Each of `splits` has the videos to teach from, and those to score. The first sets the zoom."""
    teach, truth = splits[0]
    paste = partial(pasted_small, canvas=backdrop(folder, "cluttered"))
    videos = {
        name: written((work / "cluttered" / name).with_suffix(".mp4"), partial(paste, folder / name))
        for name in teach | truth
    }
    sizes = [size for name in teach for size in subject_sizes(frames_of(videos[name], (SIDE, SIDE)))]
    cells = [folder.name]
    for room, timing in CANDIDATES.values():
        zoom = choose_zoom(sizes, **room)
        features = {name: followed(video, Follower(zoom, FPS, timing)) for name, video in videos.items()}
        cells.append(f"{np.mean([event_f1(folder.name, *split, features) for split in splits]):.1f}")
    return cells


def real_row(folder: Path, work: Path) -> list[str]:
    splits = [
        tuple({Path(video).name: marks for video, marks in part.items()} for part in parts)
        for name, *parts in draws(folder.parent)
        if name == folder.name
    ]
    return row(folder, splits, work)


if __name__ == "__main__":
    if QUICK:
        with tempfile.TemporaryDirectory() as scratch:
            folder, *split = drawn_set(Path(scratch, "drawn"))
            print_table(["F1", *CANDIDATES], [row(folder, [split], Path(scratch))])
    elif len(sys.argv) < 3:
        raise SystemExit(__doc__)
    else:
        data, work, *sets = sys.argv[1:]
        print_table(
            ["F1", *CANDIDATES], (real_row(Path(data, name), Path(work, name)) for name in sets or SETS)
        )
