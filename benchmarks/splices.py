"""Events from trimmed clips, in a recording that is spliced from other people's clips and still stretches.

    python benchmarks/splices.py DATA [MODEL]

Some actions are left out of the teaching in turn, to see what their events are taken for.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from measuring import QUICK, data_folder, print_table

# isort: split
import numpy as np

import runner
import vidsample
from events import SURE, shared
from fewshot.events.scores import score_events
from runner.datasets.demo import write_video
from runner.prediction.extractor import FeatureExtractor
from stand_in_data import stand_in_model

FPS = 25  # weizmann's
TAUGHT, UNSEEN = 3, 3  # people
PAUSES = 0.75  # the share of the clips that a pause follows
Mark = tuple[float, float, str]


def splice(clips: Sequence[Path], path: Path) -> list[Mark]:
    """Joins the clips in a random order. A pause is 1.5 to 3 s of the last frame, with a camera's noise."""
    rng, marks, frames = np.random.default_rng(0), [], []
    for index in rng.permutation(len(clips)):
        own = vidsample.read_frames(clips[index], range(vidsample.probe(clips[index]).num_frames))
        marks.append((len(frames) / FPS, (len(frames) + len(own)) / FPS, clips[index].parent.name))
        length = int(FPS * rng.uniform(1.5, 3)) * (rng.random() < PAUSES)
        frames += [
            *own,
            *(own[-1] + rng.normal(0, 1.5, (length, *own.shape[1:]))).clip(0, 255).astype(np.uint8),
        ]
    write_video(path, frames, FPS)
    return marks


def rows(clips: list[Path], extractor: FeatureExtractor, scratch: Path) -> Iterator[list[str]]:
    people = sorted({clip.name.partition("_")[0] for clip in clips})
    taught, unseen = (
        [c for c in clips if c.name.partition("_")[0] in some] for some in (people[:TAUGHT], people[-UNSEEN:])
    )
    marks = splice(unseen, video := scratch / "splice.mp4")
    for untaught in ("none", *sorted({label for *_, label in marks})[:: 3 if QUICK else 2]):
        for clip in (clip for clip in taught if clip.parent.name != untaught):
            (folder := scratch / untaught / clip.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(clip, folder)
        segments = runner.timeline(runner.Recognizer(scratch / untaught, extractor), video)
        found = [(s.start, s.end, s.label, s.probability) for s in segments if s.label != "unknown"]
        known, strange = ([mark for mark in marks if (mark[2] == untaught) == left] for left in (False, True))
        score = score_events({"": [event[:3] for event in found]}, {"": known}, overlap=0.5).overall
        chances = [max((e[3] for e in found if shared(e, m) > (m[1] - m[0]) / 2), default=0) for m in strange]
        counts = (f"{sum(chance > least for chance in chances)} of {len(chances)}" for least in (0, SURE))
        mean = np.mean([event[3] for event in found] or [0])
        yield [untaught, f"{score.f1:.1f}", f"{mean:.2f}", *counts]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        model = stand_in_model(Path(temporary, "model")) if QUICK else (sys.argv[2:] or ["fast"])[0]
        found = rows(sorted(data_folder().glob("weizmann/*/*")), FeatureExtractor(model), Path(temporary))
        header = [
            "untaught",
            "F1 at 0.5",
            "mean probability",
            "its events with a taught label",
            f"above {SURE}",
        ]
        print_table(header, found)
