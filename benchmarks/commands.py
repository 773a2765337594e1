"""Each command as users run it, on all cores, and labelling from Python once the model is loaded."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import data_folder, print_table, run, seconds

# isort: split
import runner
from decoding import encode

Row = tuple[str, float]
PARAMS = """
data: {{videos: {videos}}}
models:
  baseline:
    network: {{me: false, ifme: false, head: prototypes}}
    train: {{episodes: 0, way: 3}}
  lite: {{task: supervised, architecture: improved, train: {{epochs: 1}}}}
evaluate: {{way: 3, episodes: 100}}
"""


def project(videos: Path, scratch: Path) -> Iterator[Row]:
    """A small project: weizmann's 90 clips."""
    yield "`runner --help`", min(run("runner", "--help").seconds for _ in range(3))
    yield "`runner init`", run("runner", "init", scratch).seconds
    (scratch / "params.yaml").write_text("modles: {}")
    yield (
        "an error in params.yaml",
        min(run("runner", "train", cwd=scratch, status=1).seconds for _ in range(3)),
    )
    (scratch / "params.yaml").write_text(PARAMS.format(videos=videos))
    yield "`runner check`, 90 clips", run("runner", "check", videos).seconds
    yield "`runner preprocess`, after that", run("runner", "preprocess", cwd=scratch).seconds
    yield "`dvc repro`, two small models", run("dvc", "repro", cwd=scratch).seconds
    yield "`dvc repro`, nothing to do", min(run("dvc", "repro", cwd=scratch).seconds for _ in range(2))
    yield "`runner report`", run("runner", "report", cwd=scratch).seconds


def scoring(videos: Path) -> Iterator[Row]:
    command = ("runner", "eval", "--videos", videos, "--model", "fast")
    yield "`runner eval --model fast`, 90 clips, cold, 1 shot", run(*command, "--shot", 1).seconds
    yield "the same, warm, 1 shot", run(*command, "--shot", 1).seconds
    yield "the same, warm, 5 shots", run(*command, "--shot", 5).seconds


def labelling(videos: Path, scratch: Path) -> Iterator[Row]:
    footage = sorted(data_folder().glob("originals/ucf101/*/*.avi"))
    clips = [encode(scratch / f"{number}.mp4", footage[number:], 720, seconds=5)[0] for number in range(5)]
    command = ("runner", "predict", "--support", videos, "--model", "fast")
    yield "`runner predict --model fast`, a 5 s 720p clip", run(*command, clips[0]).seconds
    yield "the same again", run(*command, clips[0]).seconds
    yield "a bad option", run(*command, clips[0], "--region", "0,0", status=1).seconds
    recognizer = runner.Recognizer(videos, "fast")
    times = [seconds(lambda clip=clip: recognizer.predict(clip)) for clip in clips[1:]]
    yield "`Recognizer.predict`, a new 5 s 720p clip: the first", times[0]
    yield "the same, the slowest of the next three", max(times[1:])
    for label in ("bend", "walk"):
        shutil.copytree(videos / label, scratch / "support" / label)
    explain = ("runner", "explain", clips[0], "--support", scratch / "support")
    yield "`runner explain`, 18 support clips", run(*explain, cwd=scratch).seconds


def rows(scratch: Path) -> Iterator[Row]:
    weizmann = data_folder() / "weizmann"
    yield (
        "importing torch and torchvision, for scale",
        run(sys.executable, "-c", "import torchvision").seconds,
    )
    yield from project(weizmann, scratch / "project")
    yield from scoring(weizmann)
    yield from labelling(weizmann, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FEWMOTION_CACHE"] = f"{folder}/cache"
        print_table(["what", "seconds"], ((name, f"{time:.2f}") for name, time in rows(Path(folder))))
