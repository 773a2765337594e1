import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidsample
from runner import UserError
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.datasets.workers import Unreadable, decode_each
from runner.params import Decoding, Input
from runner.pipeline import stages
from tiny_project import write_params


def test_check_finds_each_kind_of_fault(cli, videos):
    shutil.copy(videos / "left/00.mp4", videos / "right/copy.mp4")
    shutil.copy(videos / "left/01.mp4", videos / "left/twin.mp4")
    (videos / "left/broken.mp4").write_text("not a video")
    Path("train.txt").write_text("left\ngone")
    Path("test.txt").write_text("right")
    found = json.loads(cli("check", videos, "--splits", ".", "--json", status=1).out)
    assert list(found["unreadable"]) == ["left/broken.mp4"]
    assert found["missing"] == ["gone"]
    assert found["crossing_duplicates"] == [["left/00.mp4", "right/copy.mp4"]]
    assert found["duplicates"] == [["left/01.mp4", "left/twin.mp4"]]
    assert len(found["unlisted"]) == 4
    assert (found["seconds"], found["sizes"]) == ([2, 2, 2], {"72x72": 10})
    assert found["episodes"][0] == {"part": "train", "way": 1, "shot": 4, "source_disjoint_shot": None}


def test_check_passes_a_sound_dataset(cli, videos):
    printed = cli("check", videos).out
    assert "12 clips of 3 classes" in printed
    assert "No faults found" in printed


def misbehave(job):
    if job == "hang":
        time.sleep(60)
    if job == "crash":
        os._exit(3)
    return job


def test_a_decoder_that_hangs_or_crashes_costs_one_file():
    assert list(decode_each(misbehave, ["a", "crash", "b", "hang", "c"], timeout=3)) == [
        "a",
        Unreadable("the decoder crashed with exit code 3"),
        "b",
        Unreadable("the decoder gave no answer in 3 s"),
        "c",
    ]


def test_prepared_frames_keep_four_choices_a_segment(videos):
    clip = Clip(videos / "left/00.mp4", "00.mp4", "left", digest="00")
    store = FrameStore(Path("frames"), Input(size=32, crop=32))
    store.prepare([clip], Decoding())
    every = [frame.tobytes() for frame in vidsample.read_frames(clip.path, range(32), (32, 32))]
    drawn = [
        [every.index(f.tobytes()) for f in store.read(clip, np.random.default_rng(n))] for n in range(40)
    ]
    assert [set(column) for column in zip(*drawn, strict=True)] == [
        set(range(n, n + 4)) for n in range(0, 32, 4)
    ]


def test_even_noise_takes_at_most_a_megabyte(here):
    for number, frame in enumerate(
        np.random.default_rng(0).integers(256, size=(32, 256, 256, 3), dtype=np.uint8)
    ):
        Image.fromarray(frame).save(f"{number}.bmp")
    store, clip = FrameStore(Path("frames"), Input()), Clip(here, "noise", "a", digest="00")
    store.prepare([clip], Decoding())
    assert sum(file.stat().st_size for file in store.folder.iterdir()) <= 1_000_000
    assert store.read(clip).shape == (8, 256, 256, 3)


def test_unreadable_clips_fail_after_the_rest_is_done_or_are_counted(here, demo_videos):
    videos = shutil.copytree(demo_videos, here / "videos")
    broken = [next(videos.glob(f"{part}/*")) / "broken.mp4" for part in ("test", "train")]
    for file in broken:
        file.write_text(str(file))
    with pytest.raises(UserError, match=r"(?s)test/.*broken.mp4: .*train/.*broken.mp4: .*skip_unreadable"):
        stages.preprocess(write_params(videos))
    prepared = {file: file.stat().st_mtime_ns for file in Path("work/frames").rglob("*.safetensors")}
    assert len(prepared) == 21 * 4

    workspace = write_params(videos, data={"skip_unreadable": True})
    stages.preprocess(workspace)
    assert prepared == {file: file.stat().st_mtime_ns for file in prepared}
    stages.train(workspace)
    (result,) = stages.evaluate(workspace)
    assert list(result.data.skipped) == [file.relative_to(videos).as_posix() for file in broken]
    assert "Unreadable clips left out: 2." in result.notes
