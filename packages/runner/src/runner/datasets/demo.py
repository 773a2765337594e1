"""The synthetic demo: videos of a disc whose class is how it moves, and nothing else.

A class is a direction of travel, a bend and a change of size. Each clip draws its own colours, background
and speed. The picture wraps around at its edges and the size swings round a cycle, both from a random start,
so any one frame looks the same in every class.
"""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from runner.errors import UserError
from runner.files import atomic, digest
from runner.progress import track

if TYPE_CHECKING:
    import numpy as np

NAME = "builtin:demo"
FOLDER = Path("data/demo")
MARKER = "SYNTHETIC.txt"

DIRECTIONS = ("east", "southeast", "south", "southwest", "west", "northwest", "north", "northeast")
TURNS = {"straight": 0, "turn-right": 1, "turn-left": -1, "return": 2}
CLIPS, FRAMES, SIZE = 24, 32, 72


def ensure_written(folder: Path = FOLDER) -> Path:
    if not folder.exists():
        write_demo(folder)
    if not (folder / MARKER).is_file():
        raise UserError(f"{folder} is where the demo's videos go, but it holds something else")
    return folder.absolute()


def write_demo(folder: Path, clips: int = CLIPS) -> None:
    import numpy as np

    classes = sorted(product(DIRECTIONS, TURNS), key=digest)
    with atomic(folder) as scratch:
        for number, (direction, turn) in enumerate(track(classes, "Drawing the demo", len(classes))):
            part = "test" if number < 8 else "val" if number < 13 else "train"
            for index in range(clips):
                frames = _draw(
                    DIRECTIONS.index(direction), TURNS[turn], np.random.default_rng([number, index])
                )
                _write_video(scratch / part / f"{direction}-{turn}" / f"{index:02}.mp4", frames)
        (scratch / MARKER).write_text("These videos are synthetic: fewmotion drew them for its demo.\n")


def _draw(direction: int, turn: int, rng: "np.random.Generator") -> "np.ndarray":
    import numpy as np

    time = np.arange(FRAMES) / FRAMES
    heading = direction * np.pi / 4 + rng.normal(0, 0.05) + (time >= 0.5) * turn * np.pi / 2
    steps = np.stack([np.sin(heading), np.cos(heading)], axis=1) * rng.uniform(1.2, 1.6)
    centres = rng.uniform(0, SIZE, 2) + steps.cumsum(axis=0)  # (T, 2)
    offsets = (np.arange(SIZE) - centres[..., None] + SIZE / 2) % SIZE - SIZE / 2  # (T, 2, SIZE)
    distance = np.hypot(offsets[:, 0, :, None], offsets[:, 1, None, :])
    cover = np.clip(rng.uniform(7, 10) - distance, 0, 1)[..., None]
    background = rng.uniform(0, 90, (9, 9, 3)).repeat(SIZE // 9, axis=0).repeat(SIZE // 9, axis=1)
    return (background + cover * (rng.uniform(140, 255, 3) - background)).astype(np.uint8)


def _write_video(path: Path, frames: "np.ndarray") -> None:
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("libx264", rate=16, options={"preset": "ultrafast", "threads": "1"})
        stream.width = stream.height = SIZE
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
