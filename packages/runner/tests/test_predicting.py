import csv
import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import vidsample
from runner import Recognizer, timeline

pytestmark = pytest.mark.usefixtures("small_default")


@pytest.fixture
def queries(videos):
    """The last clip of each class, taken out of the support."""
    (folder := videos.parent / "new").mkdir()
    for file in sorted(videos.glob("*/03.mp4")):
        file.rename(folder / f"{file.parent.name}.mp4")
    return folder


def join(clips, path):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=16, width=72, height=72, options={"crf": "10"})
        for frame in np.concatenate([vidsample.read_frames(clip, range(32)) for clip in clips]):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def test_motion_alone_labels_new_clips(cli, videos, queries):
    printed = cli("predict", "--support", videos, queries, "--json")
    rows = json.loads(printed.out)
    assert [row["closest"] for row in rows] == ["left", "right", "still"]
    assert all(row["nearest"][0]["label"] == row["closest"] and row["model"] == "default" for row in rows)
    assert all(sum(row["probabilities"].values()) == pytest.approx(1) for row in rows)
    assert "100% of 9 support clips" in printed.err


def test_a_query_depends_on_no_other_and_not_on_its_name(videos, queries):
    recognizer = Recognizer(videos)
    shutil.copy(queries / "left.mp4", "right.mp4")
    assert recognizer.predict("right.mp4")[0].probabilities == recognizer.predict(queries)[0].probabilities


def test_one_clip_makes_a_class(videos, queries):
    for file in sorted((videos / "left").iterdir())[1:]:
        file.unlink()
    recognizer = Recognizer(videos, "fast")
    assert recognizer.predict(queries)[0].closest == "left"
    assert (recognizer.trust().unchecked, recognizer.trust().clips) == (["left"], 6)


def test_a_video_like_no_class_is_unknown(videos):
    shutil.move(videos / "still", "still")
    assert {row.label for row in Recognizer(videos).predict("still")} == {"unknown"}
    assert {row.label for row in Recognizer(videos, unknown=False).predict("still")} <= {"left", "right"}


def test_an_unreadable_query_gets_its_own_row(cli, videos, queries):
    (queries / "=broken [red].mp4").write_text("not a video")
    rows = list(
        csv.DictReader(cli("predict", "--support", videos, queries, "-", "--csv", status=1).out.splitlines())
    )
    assert [bool(row["error"]) for row in rows] == [True, False, False, False, True]
    assert rows[-1]["video"] == "'-"
    assert "[red]" in cli("predict", "--support", videos, queries, status=1).out


def test_faults_in_the_support_are_named(cli, videos, queries):
    def complaint():
        return cli("predict", "--support", videos, queries, status=1).err

    (videos / "left/broken.mp4").write_text("not a video")
    assert "left/broken.mp4" in complaint()
    (videos / "empty").mkdir()
    assert "with no videos: empty" in complaint()
    for name in ("empty", "left", "right"):
        shutil.rmtree(videos / name)
    assert "one class, still" in complaint()
    assert "--support" in cli("predict", queries, "--model", "fast", status=1).err


def test_a_timeline_finds_where_the_action_changes(cli, videos):
    join([videos / "still/00.mp4"] * 4 + [videos / "left/00.mp4"] * 9, "long.mp4")
    shutil.rmtree(videos / "right")
    segments = timeline(Recognizer(videos, unknown=False), "long.mp4")
    assert [segment.label for segment in segments] == ["still", "left"]
    assert (segments[0].start, segments[0].end, segments[1].end) == (0, segments[1].start, 26)
    assert segments[0].end == pytest.approx(8, abs=1)

    arguments = (
        "--support",
        videos,
        "long.mp4",
        "gone.mp4",
        "--timeline",
        "--window",
        99,
        "--picture",
        "t.png",
    )
    whole, gone = json.loads(cli("predict", *arguments, "--json", status=1).out)
    assert (whole["start"], whole["end"], gone["error"]) == (0, 26, "No such file or directory")
    assert Image.open("t.png").width > 1000


def test_explain_draws_a_strip(cli, videos, queries):
    assert "left.gradcam.png" in cli("explain", queries / "left.mp4", "--support", videos).out
    assert np.asarray(Image.open(Path("left.gradcam.png")).convert("RGB")).std() > 10
    assert (
        "needs a ResNet"
        in cli("explain", queries / "left.mp4", "--support", videos, "--model", "fast", status=1).err
    )
