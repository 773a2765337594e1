"""Recordings with exact boundaries, spliced from trimmed clips and still stretches."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np

import vidsample

FPS = 25  # weizmann's
Mark = tuple[float, float, str]


def clips_of(data: Path, people: Sequence[str]) -> list[Path]:
    """weizmann's clips of these people: ten each."""
    return [clip for person in people for clip in sorted(data.glob(f"weizmann/*/{person}_*"))]


def splice(clips: Sequence[Path], path: Path, *, seed: int = 0, pauses: float = 0.75) -> list[Mark]:
    """Joins the clips in a random order, and gives their times and their folders' names.

    A share of `pauses` of them are followed by 1.5 to 3 s of their last frame, with a camera's noise.
    """
    rng, marks, shown = np.random.default_rng(seed), [], 0
    size = vidsample.probe(clips[0])
    with av.open(str(path), "w") as container:
        options = {"crf": "18", "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("libx264", FPS, options, width=size.width, height=size.height)
        for index in rng.permutation(len(clips)):
            frames = vidsample.read_frames(clips[index], range(vidsample.probe(clips[index]).num_frames))
            marks.append((shown / FPS, (shown + len(frames)) / FPS, clips[index].parent.name))
            length = int(FPS * rng.uniform(1.5, 3)) * (rng.random() < pauses)
            still = (
                (frames[-1] + rng.normal(0, 1.5, (length, *frames.shape[1:]))).clip(0, 255).astype(np.uint8)
            )
            for frame in (*frames, *still):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            shown += len(frames) + length
        container.mux(stream.encode())
    return marks
