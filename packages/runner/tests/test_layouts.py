"""Datasets as folders: every file is used, named as unused, or refused."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from dataset_files import labelled, load, make, named
from runner import UserError
from runner.datasets.loading import load_support, load_unlabelled
from vidsample import frame_files


def frames(folder, count=3):
    return [f"{folder}/img_{number}.jpg" for number in range(count)]


@pytest.mark.symlinks
def test_wrapper_folders_links_and_litter(here):
    make("d/UCF-101/kick/a.MOV", "d/UCF-101/kick/._a.MOV", "d/UCF-101/kick/Thumbs.db", "x/#b [1].AVI")
    make("d/notes.txt", "d/UCF-101/kick/.old.mp4", "d/UCF-101/stray.avi", "d/beside.avi", "d/more.tar.gz")
    Path("d/UCF-101/kick_ball").symlink_to(here / "x")
    Path("d/UCF-101/kick/up").symlink_to(here)
    dataset = load()
    assert [(clip.path.name, clip.label) for clip in dataset.clips] == [
        ("a.MOV", "kick"),
        ("#b [1].AVI", "kick_ball"),
    ]
    assert named(dataset, "Not videos") == ["notes.txt"]
    assert named(dataset, "Hidden") == ["UCF-101/kick/.old.mp4"]
    assert named(dataset, "In no class folder") == ["beside.avi", "UCF-101/stray.avi"]
    assert named(dataset, "unpack") == ["more.tar.gz"]
    assert named(dataset, "Links") == ["UCF-101/kick/up"]


def test_a_file_is_a_video_if_the_decoder_can_read_it(videos):
    (videos / "left/00.mp4").rename(videos / "left/camera.dat")
    pages = [Image.new("L", (16, 16), shade) for shade in (0, 99)]
    pages[0].save(videos / "left/stack.tif", save_all=True, append_images=pages[1:])
    pages[0].save(videos / "left/a still.tif")
    make(videos / "left/log.dat")
    dataset = load(videos)
    assert {"left/camera.dat", "left/stack.tif"} <= {clip.name for clip in dataset.clips}
    assert sorted(named(dataset, "Not videos")) == ["left/a still.tif", "left/log.dat"]


def test_split_folders_are_the_split_but_a_class_may_be_called_train(here):
    make("d/train/run/a.mp4", "d/Validation/sit/b.mp4", "e/train/a.mp4", "e/bus/b.mp4")
    assert labelled() == {"Validation/sit/b.mp4": ("sit", "val"), "train/run/a.mp4": ("run", "train")}
    assert labelled("e") == {"bus/b.mp4": ("bus", None), "train/a.mp4": ("train", None)}
    make("d/walk/c.mp4")
    with pytest.raises(UserError, match="so walk belongs in one of those folders"):
        load()


@pytest.mark.parametrize(
    "names", [("train/a.mp4", "val/b.mp4", "test/c.mp4"), ("a.mp4",), frames("1") + frames("2")]
)
def test_videos_in_no_class_folder_need_labels(here, names):
    make(*(f"d/{name}" for name in names))
    with pytest.raises(UserError, match=r"have no labels.*CSV of path and label"):
        load()


@pytest.mark.parametrize(
    ("examples", "test", "note"),
    [
        ("train/", "test/run/c.mp4", "Test clips"),
        ("", "test/run/c.mp4", "Test clips"),
        ("", "Test/c.mp4", "In no class folder"),
    ],
)
def test_test_clips_are_no_examples(here, examples, test, note):
    make(f"s/{examples}run/a.mp4", f"s/{examples}sit/b.mp4", f"s/{test}")
    support = load_support("s")
    assert [(clip.path.name, clip.label) for clip in support.clips] == [("a.mp4", "run"), ("b.mp4", "sit")]
    assert named(support, note) == [test]


def test_folders_of_frames_are_clips(here):
    make(
        *frames("d/run/a"),
        "d/run/a/flow_x_1.jpg",
        *frames("d/sit/day/b"),
        "d/sit/day/cover.jpg",
        "d/sit/c.mp4",
        "d/run/a/cover.jpg",
    )
    dataset = load()
    assert [clip.name for clip in dataset.clips] == ["run/a", "sit/c.mp4", "sit/day/b"]
    assert named(dataset, "Not videos") == ["run/a/flow_x_1.jpg", "run/a/cover.jpg", "sit/day/cover.jpg"]


@pytest.mark.parametrize(
    "stills",
    [
        frames("run/thumbnails"),
        frames("Thumbs"),
        frames("run/clip1"),  # taken from clip1.mp4
        ["run/pics/clip1.jpg", "run/pics/clip2.jpg"],
        ["run/pics/clip1.mp4.png", "run/pics/clip2.mp4.png"],
        ["run/pics/ann.jpg", "run/pics/bob.jpg"],
        ["run/pics/1.jpg"],
        frames("run"),
    ],
)
def test_stills_beside_videos_are_no_clip(here, stills):
    make(*(f"d/{name}" for name in ["run/clip1.mp4", "run/clip2.mp4", "sit/2024/jan/b.avi", *stills]))
    dataset = load()
    assert [clip.name for clip in dataset.clips] == ["run/clip1.mp4", "run/clip2.mp4", "sit/2024/jan/b.avi"]
    assert named(dataset, "Not videos") == stills


def test_videos_to_label_are_found_at_any_depth_and_the_rest_is_named(here):
    make("new/2024/cover.jpg", "new/2024/jan/a.avi", *frames("shot"), "none/notes.txt", "one.mp4")
    found = load_unlabelled(["new", "shot", "none", "one.mp4", "gone.mp4"])
    assert [clip.name for clip in found.clips] == [
        "new/2024/jan/a.avi",
        "shot",
        "none",
        "one.mp4",
        "gone.mp4",
    ]
    assert named(found, "Not videos") == ["new/2024/cover.jpg", "none/notes.txt"]
    assert len({clip.digest for clip in found.clips}) == 5


def test_a_path_may_start_at_home_but_not_be_empty(here, monkeypatch):
    make("home/new/a.avi", "~old.avi")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(here / "home"))
    found = load_unlabelled(["~/new", "~old.avi"])
    assert [clip.path.absolute() for clip in found.clips] == [here / "home/new/a.avi", here / "~old.avi"]
    for call in (lambda: load_unlabelled([""]), lambda: load_support("")):
        with pytest.raises(UserError, match="empty"):
            call()


def test_sources_of_the_benchmarks(here):
    make(
        "d/HandstandPushups/v_HandStandPushups_g07_c02.avi", "d/kick/My_kick_film_kick_f_cm_np1_le_bad_0.avi"
    )
    make("d/ski/-n5SQx38lno_000042_000052.mp4")
    assert [clip.source for clip in load().clips] == ["HandstandPushups/g07", "My_kick_film", "-n5SQx38lno"]
    assert load().notes == ()
    make("d/ski/camera_left_240101_120000.mp4")
    assert load().notes[0].startswith("Sources unknown for 1 of 4 clips")


def test_what_is_missing_empty_or_packed_is_refused(here):
    with pytest.raises(UserError, match="no folder or CSV file ~d"):
        load("~d")
    make("d/run/a.mp4", "d/sit/notes.txt", "rars/run.rar", "frames.zip")
    with pytest.raises(UserError, match=r"(?s)with no videos: sit.*sit/notes.txt"):
        load()
    assert load(skip_missing=True).empty_classes == ("sit",)
    make("e/train/run/a.mp4", "e/test/run/notes.txt", "e/test/sit/b.mp4", "e/lists/notes.txt")
    assert load("e", skip_missing=True).empty_classes == ("test/run",)
    for packed in ("rars", "frames.zip"):
        with pytest.raises(UserError, match="unpack"):
            load(packed)
    with pytest.raises(UserError, match="is one video"):
        load("d/run/a.mp4")


def test_settings_that_a_folder_has_no_use_for_are_named(here):
    make("d/run/a.mp4", "d/sit/b.mp4")
    dataset = load(fold=2, fps=25)
    assert named(dataset, "no use for") == ["fps"]
    assert "fold is not used" in dataset.notes[1]


def test_a_class_has_one_spelling_in_all_parts(here):
    make("d/train/Kick_ball/a.mp4", "d/test/kick ball/b.mp4")
    with pytest.raises(UserError, match="several ways: kick ball, Kick_ball"):
        load()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_named_pipes_block_nothing(cli, videos):
    for name in (videos / "left/pipe.mp4", videos / "left/pipe", "clips.csv", "train.txt"):
        os.mkfifo(name)
    assert "left/pipe.mp4: not a regular file" in cli("check", videos, status=1).out
    assert "pipe" in cli("check", "clips.csv", status=1).err
    assert "pipe" in cli("check", videos, "--splits", ".", status=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_any_name_is_shown_as_text(cli, videos):
    (videos / "left/00.mp4").rename(videos / os.fsdecode(b"left/caf\xe9.mp4"))
    shutil.move(videos / "right", videos / "\x1b[2Jright")
    make(
        videos / "left/\x1b]0;title\x07.mp4", videos / "left/\x1b[31m.txt", videos / os.fsdecode(b"\xff.txt")
    )
    dataset = load(videos)
    assert r"left/caf\xe9.mp4" in [clip.name for clip in dataset.clips]
    "".join(dataset.notes).encode()
    printed = cli("check", videos, status=1).out
    assert "\x1b" not in printed
    assert all(name in printed for name in (r"\x1b[2Jright", r"\x1b]0;title\x07.mp4", r"\x1b[31m.txt"))


FOLDERS = st.lists(st.sampled_from(["a", "b", "train", "test", "thumbs", ".x"]), max_size=3)
FILES = st.sampled_from([["a.mp4"], ["b.avi"], ["1.jpg", "2.jpg"], ["cover.jpg"], ["a.txt"], ["flow_1.jpg"]])


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(FOLDERS, FILES), min_size=2, max_size=8))
def test_every_file_of_any_tree_is_used_or_named(here, tree):
    shutil.rmtree("d", ignore_errors=True)
    files = {"/".join([*folders, name]) for folders, names in tree for name in names}
    make(*(f"d/{name}" for name in {*files, "a/z.mp4"}))
    try:
        dataset = load(skip_missing=True)
    except UserError:
        assume(False)
    used = {
        file
        for clip in dataset.clips
        for file in ([clip.path] if clip.path.is_file() else frame_files(clip.path))
    }
    unused = {name for note, names in dataset.details.items() if "not used" in note for name in names}
    for name in files:
        is_named = any(f"{name}/".startswith(f"{one}/") for one in unused)
        assert is_named != (here / "d" / name in used), name
