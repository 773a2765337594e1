"""Each command as users run it, with start-up and on all cores, on a small and on a large input.

python benchmarks/commands.py DATA [studies] [clips] [recordings] [tables]
"""

import os
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from measuring import QUICK, data_folder, print_table, run, seconds

# isort: split
import runner
from decoding import encode
from stand_in_data import stand_in_model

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


def timed(*arguments: object, status: int = 0) -> float:
    return run("runner", *arguments, status=status).seconds


def studies(data: Path, _: object) -> Iterator[Row]:
    """A small project: weizmann's 90 clips."""
    yield "`runner --help`", timed("--help")
    yield "`runner init`", timed("init", ".")
    Path("params.yaml").write_text("modles: {}")
    yield "an error in params.yaml", timed("train", status=1)
    Path("params.yaml").write_text(PARAMS.format(videos=data / "weizmann"))
    yield "`runner check`, 90 clips", timed("check", data / "weizmann")
    if not QUICK:
        yield "`runner preprocess`, after that", timed("preprocess")
        yield "`dvc repro`, two small models", run("dvc", "repro").seconds
        yield "`dvc repro`, nothing to do", run("dvc", "repro").seconds
        yield "`runner report`", timed("report")


def clips(data: Path, model: Path | str) -> Iterator[Row]:
    videos, footage = data / "weizmann", sorted(data.glob("originals/ucf101/*/*.avi"))
    evaluate = ("eval", "--videos", videos, "--model", model, "--shot", 1, "--way", 3 if QUICK else 5)
    yield "`runner eval`, 90 clips, cold", timed(*evaluate)
    new = [encode(Path(f"{n}.mp4"), footage[n:], 72 if QUICK else 720, seconds=5)[0] for n in range(3)]
    predict = ("predict", "--support", videos, "--model", model, new[0])
    yield "a bad option", timed(*predict, "--region", "0,0", status=1)
    if not QUICK:
        yield "`runner eval`, warm", timed(*evaluate)
        yield "`runner predict`, a 5 s 720p clip, cold", timed(*predict)
        yield "the same, warm", timed(*predict)
    recognizer = runner.Recognizer(videos, model)
    times = [seconds(lambda clip=clip: recognizer.predict(clip)) for clip in new[1:]]
    yield "`Recognizer.predict`, a new 5 s 720p clip, once the backbone is loaded", times[-1]


def recordings(data: Path, model: Path | str) -> Iterator[Row]:
    teach = ("teach", "--support", data / "urfall/teach.csv", "--model", model, "--output", "falls")
    predict = ("predict", "--model", "falls", data / "urfall", "--timeline", "--output")
    yield "`runner teach`, urfall's teach.csv, cold", timed(*teach)
    yield "`runner predict --timeline`, all of urfall, the rest cold", timed(*predict, "events.csv")
    yield "`runner review` of those events", timed("review", "events.csv")
    if QUICK:
        return
    yield "`runner teach`, warm", timed(*teach)
    yield "`runner predict --timeline`, warm", timed(*predict, "again.csv")
    long = data / "awkward/long_10min.mp4"
    yield "`runner predict --timeline`, 10 minutes, cold", timed(*predict[:3], long, "--timeline")
    yield "`runner example`", timed("example", "example")
    yield "`runner repeats`, 53 s", timed("repeats", "example/tuesday.mp4")
    yield "`runner repeats`, 10 minutes", timed("repeats", long)
    yield "`runner clip`, 53 s", timed("clip", "example/truth.csv", "--output", "talk.mp4")
    search = ("search", "a person falls over", data / "urfall")
    yield "`runner search`, all of urfall, cold", timed(*search)
    yield "the same, warm", timed(*search)


def tables(_: Path, __: object) -> Iterator[Row]:
    """Random events, 250 a video."""
    for videos in [1] if QUICK else [1, 200]:
        Path(f"{videos}").mkdir()
        found, truth = (Path(f"{videos}/{name}.csv") for name in ("found", "truth"))
        for seed, file in enumerate((found, truth)):
            rng, places = (
                random.Random(seed),
                [(video, 10 * n) for video in range(videos) for n in range(250)],
            )
            rows = [f"{v}.mp4,{t + rng.random():.2f},{t + 5},{rng.choice('abcde')}\n" for v, t in places]
            file.write_text("".join(["path,start,end,label\n", *rows]))
        size = f"{250 * videos:,} events"
        yield f"`runner convert` to BORIS, {size}", timed("convert", found, found.with_suffix(".boris"))
        yield f"`runner score`, {size}", timed("score", found, truth)
        yield f"`runner score --agreement`, {size}", timed("score", found, truth, "--agreement")
        yield f"`runner summarize --bins 60`, {size}", timed("summarize", found, "--bins", 60, "--csv")
        yield f"`runner methods`, {size}", timed("methods", found)


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    groups = {group.__name__: group for group in (studies, clips, recordings, tables)}
    model = stand_in_model(scratch / "model") if QUICK else "fast"
    yield "importing torch, for scale", run(sys.executable, "-c", "import torch").seconds
    for name in sys.argv[2:] or groups:
        (scratch / name).mkdir()
        with chdir(scratch / name):
            yield from groups[name](data, model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FEWMOTION_CACHE"] = f"{folder}/cache"
        timings = rows(data_folder(), Path(folder))
        print_table(["what", "seconds"], ((name, f"{time:.2f}") for name, time in timings))
