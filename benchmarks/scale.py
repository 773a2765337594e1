"""Peak memory of 10,000 HME-Net episodes on ten times UCF101's test split, on synthetic features.

The library is given the features whole. `runner eval` reads tiny videos through a small backbone that gives
features of ResNet-50's size, so only its memory is like a real run's. Each takes about three core-minutes:
name `library` or `command` after the data folder to run one alone.
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import QUICK, Run, print_table, run

CLIPS, CLASSES, EPISODES = (42, 6, 2) if QUICK else (27_450, 21, 10_000)

LIBRARY = f"""
import torch, fewshot
features, labels = torch.rand({CLIPS}, 8, 2048), torch.arange({CLIPS}) % {CLASSES}
fewshot.evaluate(fewshot.TRX(2048), features, labels, episodes={EPISODES})
"""

BACKBONE = """
import torch

class Wide(torch.nn.Module):
    def forward(self, clips):
        return clips.flatten(2).repeat(1, 1, 3)[..., :2048]
"""

MODEL = """
from pathlib import Path
from runner.models.checkpoint import Checkpoint
from runner.models.networks import FewShotNet
from runner.models.record import ModelRecord
from runner.params import FewShotModel
model = FewShotModel(input={"size": 16, "crop": 16}, network={"backbone": "wide:Wide"})
Checkpoint(ModelRecord(name="hme", model=model, input=model.input), FewShotNet(model)).save(Path("hme"))
"""


def command(folder: Path) -> Run:
    """Each clip is a range of 8 frames, in one video for each class."""
    import av
    import numpy as np

    rows = [
        f"{n % CLASSES}.avi,{n // CLASSES},{n // CLASSES + 1},class {n % CLASSES},{n}" for n in range(CLIPS)
    ]
    (folder / "clips.csv").write_text("\n".join(["path,start,end,label,source", *rows]))
    for label in range(CLASSES):
        frames = np.random.default_rng(label).integers(
            256, size=(8 * (CLIPS // CLASSES + 1), 16, 16, 3), dtype=np.uint8
        )
        with av.open(folder / f"{label}.avi", "w") as video:
            stream = video.add_stream("mjpeg", 8, width=16, height=16, pix_fmt="yuvj420p")
            for frame in frames:
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
            video.mux(stream.encode())
    (folder / "wide.py").write_text(BACKBONE)
    os.environ["FEWMOTION_CACHE"] = str(folder / "cache")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), *sys.path])
    run(sys.executable, "-c", MODEL, cwd=folder)
    # Ranges of one file share a source, so there are no source-disjoint episodes to score.
    options = ("--videos", "clips.csv", "--model", "hme", "--shot", 5, "--episodes", EPISODES)
    return run("runner", "eval", *options, cwd=folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {
            "library": lambda: run(sys.executable, "-c", LIBRARY),
            "command": lambda: command(Path(scratch)),
        }
        runs = ((name, jobs[name]()) for name in sys.argv[2:] or jobs)
        header = [f"{EPISODES:,} 5-way 5-shot episodes of {CLIPS:,} clips", "seconds", "GB"]
        print_table(header, ((name, f"{done.seconds:.0f}", f"{done.gigabytes:.1f}") for name, done in runs))
