"""Timelines of long videos: how fast `fast` watches, and what an hour and ten hours cost.

The long videos are synthetic, and go through a stand-in backbone with `default`'s number of features. So
their rows show all but the backbone's own time, and a video that was already watched needs no backbone.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import data_folder, print_table, run, seconds

# isort: split
import av
import numpy as np
import torch
from torch import nn

import runner
from decoding import encode

FEATURES, PERIOD = 9792, 20  # an action of 5 s comes every PERIOD seconds
Row = tuple[str, str, str]


class StandIn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(3, FEATURES)

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        return self.linear(clips.mean(dim=(3, 4)))


def save_stand_in(folder: Path) -> None:
    from runner.models.checkpoint import Checkpoint
    from runner.models.networks import FewShotNet
    from runner.models.record import ModelRecord
    from runner.params import FewShotModel

    network = {"backbone": "timelines:StandIn", "head": "ridge"}
    settings = {
        "input": {"frames": 1, "size": 192, "crop": 192},
        "network": network,
        "train": {"episodes": 0},
    }
    model = FewShotModel.model_validate(settings)
    Checkpoint(ModelRecord(name="stand-in", model=model, input=model.input), FewShotNet(model)).save(folder)


def flashing(path: Path, duration: int) -> Path:
    """Two frames a second, which turn red and green in turn."""
    rng = np.random.default_rng(duration)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 2, {"preset": "ultrafast", "g": "20"}, width=32, height=32)
        for number in range(2 * duration):
            turn, moment = divmod(number / 2, PERIOD)
            colour = rng.uniform(40, 70, 3) + 150 * (np.arange(3) == turn % 2) * (5 <= moment < 10)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), colour, np.uint8))))
        container.mux(stream.encode())
    return path


def mark(path: Path, video: Path, duration: int) -> Path:
    starts = range(5, duration, PERIOD)
    rows = [f"{video},{start},{start + 5},{('red', 'green')[start // PERIOD % 2]}" for start in starts]
    path.write_text("\n".join(["path,start,end,label", *rows]))
    return path


def long_videos(scratch: Path) -> Iterator[Row]:
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    save_stand_in(scratch / "model")
    teach = mark(scratch / "teach.csv", flashing(scratch / "teach.mp4", 420), 420)
    hour, ten = (flashing(scratch / f"{hours}.mp4", 3600 * hours) for hours in (1, 10))
    model = ("--model", scratch / "model", "--support", teach)

    def row(what: str, *arguments: object) -> Row:
        done = run("runner", *arguments)
        return what, f"{done.seconds:.1f}", f"{done.gigabytes:.2f}"

    yield "start-up: importing torch", f"{run(sys.executable, '-c', 'import torch').seconds:.1f}", ""
    yield row("`teach`, 21 ranges in 7 minutes", "teach", *model, "--output", scratch / "saved")
    saved = ("predict", "--model", scratch / "saved", "--timeline", "--csv")
    yield row("an hour, first time", *saved, hour)
    yield row("ten hours, first time", *saved, ten)
    yield row("the hour again", *saved, hour)
    for corrections, duration in ((10, 10 * PERIOD), (180, 3600)):
        more = ("--support", mark(scratch / "corrected.csv", hour, duration))
        yield row(
            f"the hour again, with {corrections} corrections", "predict", *model, *more, hour, "--timeline"
        )
    events = scratch / "events.csv"
    events.write_text(run("runner", *saved, ten).output)
    yield row(
        "`score`, the ten hours' 1,800 events", "score", events, mark(scratch / "truth.csv", ten, 36_000)
    )
    yield row("`convert` them to ELAN", "convert", events, scratch / "events.eaf")
    yield row("`review` them", "review", events, "--output", scratch / "review")


def watching(scratch: Path) -> Iterator[Row]:
    """A minute of 720p, taught from marked recordings (3 s windows) and from weizmann's clips (1.5 s)."""
    footage = sorted(data_folder().glob("originals/ucf101/*/*.avi"))
    video = encode(scratch / "720p.mp4", footage, 720, seconds=60)[0]
    ranges = scratch / "ranges.csv"
    ranges.write_text("path,start,end,label\n" + f"{footage[0]},0,4.5,a\n{footage[1]},0,4.5,b\n")
    for name in ("bend", "walk"):
        (scratch / "clips" / name).mkdir(parents=True)
        for clip in sorted(data_folder().glob(f"weizmann/{name}/*"))[:3]:
            (scratch / "clips" / name / clip.name).symlink_to(clip)
    for support in (ranges, scratch / "clips"):
        recognizer = runner.Recognizer(support, "fast")
        length = recognizer.taught.detector().windows.length
        time = seconds(lambda recognizer=recognizer: runner.timeline(recognizer, video))
        yield f"from {support.stem}, in windows of {length:g} s", f"{time:.1f}", f"{60 / time:.1f}x"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FEWMOTION_CACHE"] = f"{folder}/cache"
        print_table(["`fast` on 60 s of 720p", "seconds", "of real time"], watching(Path(folder)))
        print_table(["whole commands", "seconds", "peak GB"], long_videos(Path(folder)))
