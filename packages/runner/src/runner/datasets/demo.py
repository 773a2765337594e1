"""The synthetic demo: videos of a disc whose class is how it moves, and nothing else.

A class says whether the disc goes left or right, up or down, and nearer or further. Each clip draws its own
colours, background and speed, and its own place and size at half time: there, all classes look the same.
"""

from collections.abc import Iterable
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

AXES = (("up", "", "down"), ("left", "", "right"), ("away", "", "closer"))
CLIPS, FRAMES, FPS, SIZE = 24, 32, 16, 72


def ensure_written(folder: Path = FOLDER) -> Path:
    """The demo's folder, whose videos are drawn if it doesn't exist yet."""
    if not folder.exists():
        write_demo(folder)
    if not (folder / MARKER).is_file():
        raise UserError(f"{folder} is where the demo's videos go, but it holds something else")
    return folder.absolute()


def write_demo(folder: Path, clips: int = CLIPS) -> None:
    """Draws `clips` videos for each of the 27 classes, into train, val and test folders."""
    import numpy as np

    classes = sorted(product((-1, 0, 1), repeat=3), key=digest)
    with atomic(folder) as scratch:
        for number, motion in enumerate(track(classes, "Drawing the demo", len(classes))):
            part = "test" if number < 6 else "val" if number < 11 else "train"
            words = (names[step + 1] for names, step in zip(AXES, motion, strict=True))
            label = "-".join(filter(None, words)) or "still"
            for index in range(clips):
                frames = _draw(motion, np.random.default_rng([number, index]))
                write_video(scratch / part / label / f"{index:02}.mp4", frames, FPS)
        (scratch / MARKER).write_text("These videos are synthetic: fewmotion drew them for its demo.\n")


def _draw(motion: tuple[int, ...], rng: "np.random.Generator") -> "np.ndarray":
    import numpy as np

    travel = np.array(motion) * (24, 24, 7) * rng.uniform(0.85, 1.15)  # row, column and radius, in pixels
    halfway = rng.uniform((20, 20, 7), (52, 52, 13))
    row, column, radius = (halfway + np.linspace(-0.5, 0.5, FRAMES)[:, None] * travel).T[..., None, None]
    pixel = np.arange(SIZE)
    cover = np.clip(radius - np.hypot(pixel[:, None] - row, pixel - column), 0, 1)[..., None]  # (T, H, W, 1)
    background = rng.uniform(0, 50, (9, 9, 3)).repeat(SIZE // 9, axis=0).repeat(SIZE // 9, axis=1)
    return (background + cover * (rng.uniform(170, 255, 3) - background)).astype(np.uint8)


def write_video(path: Path, frames: Iterable["np.ndarray"], fps: int) -> None:
    """Encodes uint8 RGB frames (H, W, 3) as H.264. The same frames always give the same bytes."""
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast", "threads": "1"})
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
