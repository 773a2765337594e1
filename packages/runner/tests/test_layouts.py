import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from runner import UserError
from runner.datasets.loading import load_dataset
from runner.datasets.reading import read_input
from runner.params import Data, Input


def make(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_text(str(name))


def found(videos="d", **settings):
    clips = load_dataset(Data(videos=videos, **settings)).clips
    return [(clip.path.name, clip.label, clip.source, clip.part) for clip in clips]


def test_wrapper_folders_links_and_litter(here):
    make(
        "d/UCF-101/kick/a.MOV",
        "d/UCF-101/kick/._a.MOV",
        "d/UCF-101/kick/Thumbs.db",
        "d/notes.txt",
        "x/#b [1].AVI",
    )
    Path("d/UCF-101/kick_ball").symlink_to(here / "x")
    assert found() == [("a.MOV", "kick", None, None), ("#b [1].AVI", "kick_ball", None, None)]


def test_split_folders_are_the_split_but_a_class_may_be_called_train(here):
    make("d/train/run/a.mp4", "d/Validation/sit/b.mp4", "e/train/a.mp4", "e/bus/b.mp4")
    assert found() == [("b.mp4", "sit", None, "val"), ("a.mp4", "run", None, "train")]
    assert found("e") == [("b.mp4", "bus", None, None), ("a.mp4", "train", None, None)]


def test_frames_are_read_by_number_without_flow(here):
    for label in ("a", "b"):
        (folder := Path("d", label, "clip")).mkdir(parents=True)
        for number in range(1, 13):
            Image.new("RGB", (20, 20), (number,) * 3).save(folder / f"{number}.png")
            Image.new("L", (20, 20), 200).save(folder / f"flow_x_{number}.png")
    assert found() == [("clip", "a", None, None), ("clip", "b", None, None)]
    frames = read_input(folder, Input(frames=4, size=16, crop=16))
    np.testing.assert_array_equal(frames[:, 0, 0, 0], [2, 5, 8, 11])


def test_sources_of_ucf101_and_hmdb51(here):
    make(
        "d/HandstandPushups/v_HandStandPushups_g07_c02.avi", "d/kick/My_kick_film_kick_f_cm_np1_le_bad_0.avi"
    )
    assert [source for _, _, source, _ in found()] == ["HandstandPushups/g07", "My_kick_film"]


MANIFEST = "path,label,source,split\nv/a b.mp4,sit,ann,train\nv/c.mp4,run,,test\n"


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace("\n", "\r\n"),
        MANIFEST.replace(",", ";"),
        MANIFEST.replace(",", ", ").replace("path", "Path").replace("label", "LABEL"),
        "My clips,,,\n\n" + MANIFEST + ",,,\n",
        MANIFEST.replace("v/", "v\\").replace("test", "Test").replace("ann", "Ann"),
    ],
)
def test_a_manifest_as_people_save_it(here, text):
    make("d/v/a b.mp4", "d/v/c.mp4")
    Path("d/clips.csv").write_bytes(text.encode())
    assert found("d/clips.csv") == [("a b.mp4", "sit", "ann", "train"), ("c.mp4", "run", None, "test")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label", "class", "columns path and label"),
        ("run", "", "line 3: the label is empty"),
        ("run", "Sit", "'Sit' was spelled 'sit' before"),
        ("test", "dev", "split must be train, val or test, got 'dev'"),
        ("c.mp4", "gone.mp4", "not found in d/clips.csv: v/gone.mp4"),
        ("ann", "Zoë", "not UTF-8"),
    ],
)
def test_a_faulty_manifest_names_the_cause(here, old, new, message):
    make("d/v/a b.mp4", "d/v/c.mp4")
    Path("d/clips.csv").write_bytes(MANIFEST.replace(old, new).encode("cp1252"))
    with pytest.raises(UserError, match=re.escape(message)):
        found("d/clips.csv")


@pytest.mark.parametrize(
    ("lists", "parts"),
    [
        ({"train.txt": "\ufeffAir_drumming\r\n\r\n", "test.txt": "kick"}, ["train", "train", "test"]),
        (
            {"trainlist03.txt": "air drumming/-a\nair drumming/b", "vallist03.txt": "kick/c"},
            ["train", "train", "val"],
        ),
        (
            {
                "trainlist01.txt": "air drumming/-a.avi 1\r\nkick/c.avi 2\r\n",
                "testlist01.txt": "air drumming/b.avi\r\n",
                "testlist02.txt": "kick/c.avi",
            },
            ["train", "test", "train"],
        ),
    ],
)
def test_lists_of_classes_and_of_clips(here, lists, parts):
    make("d/air drumming/-a.avi", "d/air drumming/b.avi", "d/kick/c.avi", "d/kick_ball/d.avi", "s/readme.md")
    for name, text in lists.items():
        Path("s", name).write_bytes(text.encode())
    assert [part for *_, part in found(splits="s")] == parts


def test_what_is_missing_or_empty_is_named(here):
    with pytest.raises(UserError, match="no folder or CSV file d"):
        found()
    make("d/run/a.mp4", "d/sit/notes.txt")
    with pytest.raises(UserError, match="with no videos: sit"):
        found()
    with pytest.raises(UserError, match="listed, but not found"):
        found(splits="hmdb51")
    Path("d/test.txt").write_text("\n")
    with pytest.raises(UserError, match=r"test\.txt is empty"):
        found(splits="d")
