"""Chooses the constants of counting repetitions, and reports its errors.

python tuning/repetitions.py DATA|--quick

It searches one constant at a time, for the least relative count error on DATA/repeats, and no cycles in clips
of actions that don't repeat, nor in synthetic ones of a wandering disc.
The search is run on each half of the videos and scored on the other, and then on all of them.
"""

import csv
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import vidsample
from fewshot.repetitions.counting import find_repetitions, progress_from
from fewshot.repetitions.periods import RULE, Comparison, Rule, compare_frames
from motionexcite.descriptors.cycles import describe_cycles
from motionexcite.streams.flow import SIDE
from runner.prediction.cycles import counting_rate

sys.path.append(str(Path(__file__).parents[1] / "packages/runner/tests"))
from disc_videos import film, swings, wander

NOT_REPEATING = ("Archery", "BaseballPitch", "Diving", "SkyDiving", "Surfing")
WANDERINGS = [(8, 4), (8, 8), (8, 16), (12, 4), (12, 8), (12, 12), (20, 5), (20, 10), (30, 8), (30, 20)]
CHOICES = {
    "slope": [0.03, 0.08, 0.15],
    "jump": [0.15, 0.3, 0.6],
    "own_pace": [0, 0.5, 1],
    "threshold": [0.06, 0.12, 0.2],
    "significance": [6, 7.5, 9],
}


@dataclass(frozen=True, eq=False)
class Video:
    kind: str
    count: int
    fps: float
    compared: Comparison
    pose: np.ndarray


def load(path: Path, kind: str, count: int = 0, start: float = 0, end: float | None = None) -> Video:
    fps = counting_rate(vidsample.probe(path).fps)
    batches = vidsample.read_stream(path, fps, (SIDE, SIDE), start=start, end=end)
    frames = np.concatenate([one.frames[0] for one in batches if isinstance(one, vidsample.FrameBatch)])
    *motion, pose = (part.numpy() for part in describe_cycles(torch.from_numpy(frames)))
    return Video(kind, count, fps, compare_frames(motion, fps), pose)


def load_all(data: Path) -> list[Video]:
    videos = []
    for row in csv.DictReader((data / "repeats/counts.csv").read_text(encoding="utf-8").splitlines()):
        kind = "UCFRep" if "ucf30" in row["path"] else "QUVA"
        path = data / "repeats" / row["path"]
        videos.append(load(path, kind, int(row["count"]), float(row["start"]), float(row["end"])))
    others = [path for name in NOT_REPEATING for path in sorted((data / "ucf30" / name).iterdir())[::9][:4]]
    with TemporaryDirectory() as scratch:
        for seed, (seconds, smoothness) in enumerate(WANDERINGS):
            videos.append(
                load(film(Path(scratch, "disc.mp4"), wander(seconds, seed, smoothness)), "wandering")
            )
    return videos + [load(path, "none") for path in others + sorted(data.glob("urfall/fall-*.mp4"))[::3]]


def load_quick() -> list[Video]:
    with TemporaryDirectory() as scratch:
        return [
            load(film(Path(scratch, "disc.mp4"), swings([0.6] * count)), "disc", count) for count in (3, 4)
        ]


@cache
def error(video: Video, rule: Rule, throughout: bool) -> float:
    """The relative error of the count or, for a video that doesn't repeat, whether it gets any cycles."""
    progress = progress_from(video.compared, video.pose, video.fps, throughout, rule)
    found = (
        round(np.nansum(progress))
        if throughout
        else sum(one.cycles for one in find_repetitions(progress, video.fps))
    )
    return abs(found - video.count) / video.count if video.count else float(found > 0)


def errors(pairs: list[tuple[Video, Rule]]) -> dict[str, float]:
    """The mean error of each set: with the stretches found, and with the labelled stretch given."""
    columns: dict[str, list[float]] = {}
    for video, rule in pairs:
        columns.setdefault(f"{video.kind}, found", []).append(error(video, rule, False))
        if video.count:
            columns.setdefault(f"{video.kind}, given", []).append(error(video, rule, True))
    return {name: round(float(np.mean(column)), 3) for name, column in columns.items()}


def search(videos: list[Video]) -> Rule:
    rule = Rule(**{name: values[len(values) // 2] for name, values in CHOICES.items()})
    for name, values in CHOICES.items():
        rivals = [replace(rule, **{name: value}) for value in values]
        rule = min(rivals, key=lambda rival: sum(errors([(video, rival) for video in videos]).values()))
    return rule


if __name__ == "__main__":
    videos = load_quick() if sys.argv[1] == "--quick" else load_all(Path(sys.argv[1]))
    halves = [videos[::2], videos[1::2]]
    rules = [search(half) for half in reversed(halves)]
    print("held out:", errors([(v, rule) for half, rule in zip(halves, rules, strict=True) for v in half]))
    print("chosen on all:", best := search(videos), errors([(video, best) for video in videos]))
    print("built in:", errors([(video, RULE) for video in videos]))
