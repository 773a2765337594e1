import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidsample
from dataset_files import load, write
from runner import UserError
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.files import cache_dir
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
    assert found["faults"] == ["unreadable clips", "missing videos", "copies in several parts or classes"]
    assert (found["seconds"], found["sizes"]) == ([2, 2, 2], {"72x72": 7})
    assert found["episodes"][0] == {"part": "train", "way": 1, "shot": 2, "source_disjoint_shot": None}


def test_check_decodes_every_frame(cli, here):
    for label, shade in {"a": 0, "b": 9}.items():
        Path("d", label, "clip").mkdir(parents=True)
        for number in range(3):
            Image.new("RGB", (16, 16), (shade, number, 0)).save(f"d/{label}/clip/{number}.png")
    write("d/b/clip/1.png", "not an image")
    assert list(json.loads(cli("check", "d", "--json", status=1).out)["unreadable"]) == ["b/clip"]


def test_check_passes_a_sound_dataset(cli, videos):
    printed = cli("check", videos).out
    assert "12 clips of 3 classes" in printed
    assert "No faults found" in printed


@pytest.mark.parametrize("damage", ["garbage", "bad values", "a folder", "no folder"])
def test_a_broken_memo_costs_only_time(cli, videos, monkeypatch, damage):
    sound = cli("check", videos, "--json").out
    for memo in list(cache_dir().glob("memo/*/*")):
        if damage == "garbage":
            memo.write_bytes(b"garbage\xff" * 1000)
        elif damage == "bad values":
            memo.write_bytes(memo.read_bytes().replace(b"\t", b"\t1"))
        elif damage == "a folder":
            memo.unlink()
            memo.mkdir()
        else:
            monkeypatch.setenv("FEWMOTION_CACHE", str(memo / "cache"))
    assert cli("check", videos, "--json").out == sound
    if damage in ("garbage", "bad values"):  # it is whole again, so nothing is read twice
        monkeypatch.setattr("runner.datasets.digests._content", None)
        monkeypatch.setattr("runner.datasets.probing.decode_each", None)
        assert cli("check", videos, "--json").out == sound


@pytest.mark.posix("Windows keeps no time of change that can't be set back")
def test_a_changed_video_gets_a_new_digest(videos):
    before = load(videos).clips[0]
    status = before.path.stat()
    before.path.write_bytes(before.path.read_bytes()[:-1] + b"!")  # its size and its date stay
    os.utime(before.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load(videos).clips[0].digest != before.digest
    store = FrameStore(Path("frames"), Input(size=32, crop=32))
    assert "changed" in store.prepare([before], Decoding())[before.name]
    assert not list(Path("frames").glob("*"))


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


def test_each_range_has_its_own_frames(videos):
    write("r.csv", "path,start,end,label\nvideos/left/00.mp4,0,1,a\nvideos/left/00.mp4,1,2,b")
    clips, store = load("r.csv").clips, FrameStore(Path("frames"), Input(frames=4, size=32, crop=32))
    store.require(clips)
    assert len(list(store.folder.iterdir())) == 2
    for clip, first in zip(clips, (2, 18), strict=True):
        expected = vidsample.read_frames(clip.path, range(first, first + 16, 4), (32, 32))
        np.testing.assert_array_equal(store.read(clip), expected)


@pytest.mark.parametrize("size", [32, 128], ids=["raw", "jpeg"])
def test_lost_damaged_or_unwritable_frames_are_decoded_again(videos, size):
    clip, store = load(videos).clips[0], FrameStore(Path("frames"), Input(size=size, crop=32))
    store.require([clip])
    (file,) = store.folder.iterdir()
    whole, frames = file.read_bytes(), store.read(clip)
    for damaged in (b"", whole[:-9]):
        file.write_bytes(damaged)
        np.testing.assert_array_equal(store.read(clip), frames)
        assert file.read_bytes() == whole
    shutil.rmtree(store.folder)
    store.require([clip])
    assert file.read_bytes() == whole
    unwritable = replace(store, folder=file / "frames")
    unwritable.require([clip])
    np.testing.assert_array_equal(unwritable.read(clip), frames)


def test_even_noise_takes_at_most_a_megabyte(here):
    for number, frame in enumerate(
        np.random.default_rng(0).integers(256, size=(32, 256, 256, 3), dtype=np.uint8)
    ):
        Image.fromarray(frame).save(f"{number}.bmp")
    store, clip = FrameStore(Path("frames"), Input()), Clip(here, "noise", "a", digest="00")
    store.prepare([clip], Decoding())
    assert sum(file.stat().st_size for file in store.folder.iterdir()) <= 1_000_000
    assert store.read(clip).shape == (8, 256, 256, 3)


def test_a_model_trains_and_is_scored_on_ranges_with_no_preprocessing(here, demo_videos):
    folders = [
        folder for part in ("train", "val", "test") for folder in sorted(demo_videos.glob(f"{part}/*"))[:3]
    ]
    rows = [
        f"{folder / video},{start},{start + 1},{folder.name},{folder.parent.name}"
        for folder in folders
        for video in ("00.mp4", "01.mp4")
        for start in (0, 1)
    ]
    write("ranges.csv", "\n".join(["path,start,end,label,split", *rows]))
    workspace = write_params("ranges.csv")
    stages.train(workspace)
    assert len(list(Path("work/frames").rglob("*.safetensors"))) == 6 * 4
    (result,) = stages.evaluate(workspace)
    assert result.data.clips == 3 * 4
    assert {score.protocol for score in result.results} == {"standard", "source-disjoint"}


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
