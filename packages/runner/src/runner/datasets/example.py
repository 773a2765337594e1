"""Two synthetic recordings of a stick figure, with their true events, to try fewmotion on."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from runner.datasets.demo import write_video
from runner.files import atomic_output
from runner.progress import track

FPS, WIDTH, HEIGHT = 20, 320, 240
SECONDS = {"jump": 1.0, "squat": 2.0, "wave": 2.4}  # each action's usual length
_FLOOR, _LIMB = 215, 27  # in pixels: where the feet stand, and the length of half an arm or a leg
_ROUNDS = 4  # how often each action occurs in a recording


class _Scene(NamedTuple):
    """An action, or a pause (with no label) in which the figure may stroll from one place to another."""

    label: str
    frames: int
    places: tuple[float, float]


def write_example(folder: Path) -> None:
    """Writes monday.mp4 with its events in marks.csv, and tuesday.mp4 with its events in truth.csv."""
    with atomic_output(folder) as scratch:
        scratch.mkdir()
        days = [("monday.mp4", "marks.csv"), ("tuesday.mp4", "truth.csv")]
        for seed, (video, table) in enumerate(track(days, "Drawing", len(days))):
            scenes = list(_scenes(np.random.default_rng(seed)))
            frames = (_draw(scene, step / scene.frames) for scene in scenes for step in range(scene.frames))
            write_video(scratch / video, frames, FPS)
            ends = np.cumsum([scene.frames for scene in scenes]) / FPS
            rows = [
                f"{video},{end - scene.frames / FPS:.2f},{end:.2f},{scene.label}\n"
                for scene, end in zip(scenes, ends, strict=True)
                if scene.label
            ]
            (scratch / table).write_text("".join(["path,start,end,label\n", *rows]), encoding="utf-8")


def _scenes(rng: np.random.Generator) -> Iterator[_Scene]:
    place = WIDTH / 2
    for label in [*rng.permutation([*SECONDS] * _ROUNDS), None]:
        goal = rng.uniform(100, WIDTH - 100) if rng.random() < 0.5 else place
        yield _Scene("", round(FPS * rng.uniform(1.5, 3.5)), (place, goal))
        place = goal
        if label:
            yield _Scene(str(label), round(FPS * SECONDS[label] * rng.uniform(0.8, 1.2)), (place, place))


def _draw(scene: _Scene, share: float) -> np.ndarray:
    """The frame at this share of the scene, as uint8 RGB. Points are complex numbers, x + iy, with y down."""
    there_and_back = math.sin(math.pi * share)
    x = np.interp(share, (0, 1), scene.places)
    bend = 1.1 * there_and_back if scene.label == "squat" else 0
    lift = 40 * there_and_back if scene.label == "jump" else 0
    stride = 0.3 * math.sin((x - scene.places[0]) / 6) * there_and_back
    raised = min(1, 4 * there_and_back) * (2.1 + 0.5 * math.sin(8 * math.pi * share))
    arms = (-0.3 - bend - lift / 30, 0.3 + bend + lift / 30 + (raised if scene.label == "wave" else 0))

    def along(start: complex, angle: float) -> complex:
        return start + _LIMB * complex(math.sin(angle), math.cos(angle))

    hip = complex(x, _FLOOR - lift - 2 * _LIMB * math.cos(bend))
    neck = hip - 1.9j * _LIMB
    lines = [
        [hip, neck],
        *([neck, along(neck, angle), along(along(neck, angle), 1.1 * angle)] for angle in arms),
    ]
    for side in (-1, 1):
        knee = along(hip, side * (0.15 + bend + stride))
        lines.append([hip, knee, along(knee, side * (0.1 - bend + stride))])

    picture = Image.new("RGB", (WIDTH, HEIGHT), "#dfe7ee")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, _FLOOR - 15, WIDTH, HEIGHT), "#b79b78")
    pen.rectangle((20, 40, 75, 105), "#a9cdea", "white", 4)
    for line in lines:
        pen.line([(point.real, point.imag) for point in line], "#27364a", 9, "curve")
    pen.ellipse((neck.real - 13, neck.imag - 28, neck.real + 13, neck.imag - 2), "#c9553d")
    return np.asarray(picture)
