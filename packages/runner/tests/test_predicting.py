import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from PIL import Image

import vidsample
from runner import Recognizer, UserError
from tiny_siglip import use_tiny_siglip

pytestmark = pytest.mark.usefixtures("small_default")


@pytest.fixture
def queries(videos):
    """The last clip of each class, taken out of the support."""
    (folder := videos.parent / "new").mkdir()
    for file in sorted(videos.glob("*/03.mp4")):
        file.rename(folder / f"{file.parent.name}.mp4")
    return folder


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
    table = cli("predict", "--support", videos, queries, status=1).out
    assert "[red]" in table
    assert "\\n" not in table.replace(str(queries), "")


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


def test_frames_and_file_objects_are_labelled_as_their_files_are(videos, queries):
    recognizer, file = Recognizer(videos), queries / "right.mp4"
    frames = vidsample.read_frames(file, range(32))
    rows = recognizer.predict([file, io.BytesIO(file.read_bytes()), frames, io.BytesIO(b"no video")])
    assert [row.closest for row in rows] == ["right", "right", "right", None]
    assert rows[1].probabilities == pytest.approx(rows[0].probabilities)
    assert "not a video" in rows[3].error
    assert recognizer.predict(frames[:, :, ::-1])[0].closest == "left"
    with pytest.raises(UserError, match="uint8"):
        recognizer.predict(frames / 255)


def test_a_class_named_unknown_is_told_from_no_class(videos):
    shutil.move(videos / "still", "still")
    (videos / "left").rename(videos / "Unknown")
    rows = Recognizer(videos).predict([videos / "Unknown/00.mp4", "still/00.mp4"])
    assert [row.label for row in rows] == ["Unknown", "(unknown)"]


def test_ranges_are_examples_as_the_clips_cut_from_them_are(videos, queries):
    rows = [f"{file},0,2,{file.parent.name}" for file in videos.glob("*/*.mp4")]
    Path("ranges.csv").write_text("\n".join(["path,start,end,label", *rows]))
    (by_ranges,), (by_clips,) = (
        Recognizer(one).predict(queries / "left.mp4") for one in ("ranges.csv", videos)
    )
    assert by_ranges.probabilities == pytest.approx(by_clips.probabilities, abs=1e-4)


def test_unlabelled_clips_are_used_and_suggested(cli, videos, queries):
    Path("pool").mkdir()
    for file in sorted(videos.glob("*/0[12].mp4")):
        file.rename(f"pool/{file.parent.name}-{file.name}")
    arguments = ("predict", "--support", videos, queries, "--json")
    alone, helped = cli(*arguments), cli(*arguments, "--unlabelled", "pool")
    assert json.loads(helped.out)[0]["probabilities"] != json.loads(alone.out)[0]["probabilities"]
    assert helped.err.count("\n  pool/") == 5


def test_a_recognizer_leaves_its_callers_process_alone(videos):
    script = """
import os, sys, torch
os.environ.update(WORLD_SIZE="2", RANK="1", LOCAL_RANK="1")
import runner
from runner.models import catalog
network = {"backbone": "resnet18", "weights": None, "head": "ridge"}
catalog.BUILT_IN["default"] = {"input": {"size": 32, "crop": 32}, "network": network}
threads = torch.get_num_threads()
assert runner.Recognizer("videos").predict("videos/left/00.mp4")[0].label == "left"
assert "THP_MEM_ALLOC_ENABLE" not in os.environ and torch.get_num_threads() == threads
assert not (torch.distributed.is_initialized() or torch.backends.cudnn.benchmark or "dvc" in sys.modules)
"""
    environment = {name: value for name, value in os.environ.items() if name != "THP_MEM_ALLOC_ENABLE"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=300)


def test_explain_draws_a_strip(cli, videos, queries):
    assert "left.gradcam.png" in cli("explain", queries / "left.mp4", "--support", videos).out
    assert np.asarray(Image.open(Path("left.gradcam.png")).convert("RGB")).std() > 10
    assert (
        "needs a ResNet"
        in cli("explain", queries / "left.mp4", "--support", videos, "--model", "fast", status=1).err
    )


def test_names_count_beside_examples_are_saved_with_them_and_label_clips_alone(
    cli, videos, queries, monkeypatch
):
    use_tiny_siglip(monkeypatch, videos.parent.parent / "siglip")
    printed = cli("predict", "--support", videos, queries, "--names", "--json")
    rows = json.loads(printed.out)
    assert {row["model"] for row in rows} == {"default+names"}
    assert "names count too" in printed.err
    torch.manual_seed(0)  # the same random network
    cli("teach", "--support", videos, "--names", "-o", "mine")
    saved = Recognizer(model="mine")
    assert saved.examples.support_set.names is not None
    assert saved.predict(queries)[0].probabilities == pytest.approx(rows[0]["probabilities"], abs=1e-5)
    (row,) = json.loads(cli("predict", "--classes", "dive, surf", queries / "left.mp4", "--json").out)
    assert (list(row["probabilities"]), row["model"]) == (["dive", "surf"], "names")
    assert "runner search" in cli("predict", "--classes", "a,b", queries, "--timeline", status=1).err
    assert "use --names" in cli("predict", "--classes", "a,b", "--support", videos, queries, status=1).err


def test_no_video_stays_open_after_a_call(videos):
    Recognizer(videos).predict(videos / "left")
    processes = psutil.Process(), *psutil.Process().children()
    assert [file.path for one in processes for file in one.open_files() if file.path.endswith(".mp4")] == []
