import csv
import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image

import runner
import vidsample
from runner import Recognizer, UserError, timeline
from runner.datasets.workers import Unreadable
from runner.models import catalog
from runner.models.encoder import Encoder

pytestmark = pytest.mark.usefixtures("small_default")


@pytest.fixture(autouse=True)
def one_network(monkeypatch):
    """The small models have random weights; here each `Recognizer` gets the same ones."""
    monkeypatch.setattr(
        "runner.prediction.recognizer.open_model", lambda *a: torch.manual_seed(0) and catalog.open_model(*a)
    )


def record(path, script, beside=None):
    """Joins the demo's 2 s clips, named like `left/00`, and gives the times of those that aren't still."""
    frames = np.concatenate(
        [vidsample.read_frames(f"videos/{name}.mp4", range(32)) for name in script.split()]
    )
    if beside is not None:
        frames = np.concatenate([beside(frames), frames], axis=2)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", rate=16, width=frames.shape[2], height=72, options={"crf": "10"}
        )
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    labels = (name.split("/")[0] for name in script.split())
    return [(2 * n, 2 * n + 2, label) for n, label in enumerate(labels) if label != "still"]


def write_ranges(path, **recordings):
    rows = [
        f"{name}.mp4,{start},{end},{label}" for name, own in recordings.items() for start, end, label in own
    ]
    Path(path).write_text("\n".join(["path,start,end,label", *rows]))


def assert_found(segments, marks):
    assert [segment.label for segment in segments] == [label for *_, label in marks]
    np.testing.assert_allclose([(s.start, s.end) for s in segments], [mark[:2] for mark in marks], atol=0.6)


NEW = "still/03 right/03 still/03 still/03 left/03 still/03"


@pytest.fixture
def marked(videos):
    """Two marked recordings in teach.csv, and the true events of a third, new.mp4."""
    write_ranges(
        "teach.csv",
        monday=record("monday.mp4", "still/00 left/00 still/00 right/00 still/01 left/01 still/01"),
        tuesday=record("tuesday.mp4", "still/02 right/01 still/02 left/02 still/00 right/02 still/02"),
    )
    return record("new.mp4", NEW)


@pytest.fixture
def embedded(monkeypatch):
    """A list that grows by one for each clip that goes through the backbone."""
    clips, run = [], Encoder.run
    monkeypatch.setattr(Encoder, "run", lambda self, frames: clips.extend(frames[0]) or run(self, frames))
    return clips


def test_from_a_spreadsheet_to_counted_events(cli, marked):
    arguments = ("--support", "teach.csv", "new.mp4", "--timeline")
    printed = cli("predict", *arguments, "--csv", "--counts", "counts.csv", "--picture", "t.png")
    assert printed.out.startswith("video,start,end,label,probability,model,error\n")
    assert "learned as background" in printed.err
    assert "new.mp4: 1 left (" in printed.err
    counts = list(csv.DictReader(Path("counts.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["label"], row["count"]) for row in counts] == [("left", "1"), ("right", "1")]
    assert Image.open("t.png").width > 1000

    recognizer = Recognizer("teach.csv")
    segments = timeline(recognizer, "new.mp4")
    assert_found(segments, marked)
    assert float(counts[0]["seconds"]) == pytest.approx(segments[1].end - segments[1].start)
    assert [float(row["start"]) for row in csv.DictReader(printed.out.splitlines())] == [
        s.start for s in segments
    ]
    assert timeline(recognizer, ["new.mp4", "new.mp4"]) == segments
    doubtful, sure = sorted(segments, key=lambda segment: segment.probability)
    assert timeline(recognizer, "new.mp4", threshold=(doubtful.probability + sure.probability) / 2) == [sure]
    assert cli("predict", *arguments, "--min-length", 4, "--csv").out.endswith(
        "error\nnew.mp4,,,,,default,\n"
    )
    assert "right" in cli("predict", *arguments, "--min-length", 4).out  # counted as 0


def test_a_saved_recogniser_answers_alike_without_its_videos_whatever_default_means(
    cli, marked, here, monkeypatch
):
    taught = Recognizer("teach.csv")
    events, (label,) = timeline(taught, "new.mp4"), taught.predict("videos/left/03.mp4")
    report = json.loads(cli("teach", "--support", "teach.csv", "--output", "mine", "--json").out)
    assert (report["measure"], report["score"]) == ("event F1", 100)
    assert [(one["label"], one["examples"], one["needs_more"]) for one in report["classes"]] == [
        ("left", 3, False),
        ("right", 3, False),
    ]
    assert {file.suffix for file in Path("mine").iterdir()} == {".json", ".safetensors"}
    assert len({file.stat().st_mode for file in Path("mine").iterdir()}) == 1
    assert all(str(here) not in file.read_text() for file in Path("mine").glob("*.json"))

    for name in ("monday.mp4", "tuesday.mp4", "teach.csv"):
        Path(name).unlink()
    shutil.move("mine", "moved")
    monkeypatch.delitem(catalog.BUILT_IN, "default")
    loaded = Recognizer(model="moved")
    assert [vars(s) | {"model": "default"} for s in timeline(loaded, "new.mp4")] == list(map(vars, events))
    assert loaded.predict("videos/left/03.mp4")[0].probabilities == pytest.approx(label.probabilities)
    with pytest.raises(UserError, match=r"windows of 1\.5 s"):
        timeline(loaded, "new.mp4", window=3)
    (tensors := Path("moved/events.safetensors")).write_bytes(tensors.read_bytes()[:-4] + b"\1\2\3\4")
    assert "missing or damaged" in cli("predict", "--model", "moved", "new.mp4", status=1).err


def test_corrections_are_learned_without_watching_again(cli, marked, embedded):
    first = Recognizer("teach.csv")
    timeline(first, ["monday.mp4", "new.mp4"])
    embedded.clear()
    rows = ["new.mp4,2,4,right,accepted", "new.mp4,8,10,odd,corrected", "new.mp4,5,7,guess,unreviewed"]
    rows += [f"monday.mp4,{start},{start + 2},odd,corrected" for start in (2, 10)]
    Path("fixed.csv").write_text("\n".join(["path,start,end,label,status", *rows]))
    second = Recognizer(["teach.csv", "fixed.csv"])
    assert second.classes == ["left", "odd", "right"]
    assert [clip.path.name for clip in second.taught.support.clips if clip.label == "left"] == ["tuesday.mp4"]
    assert [segment.label for segment in timeline(second, "new.mp4")] == ["right", "odd"]
    assert not embedded


def test_one_marked_action_is_enough_for_a_timeline_but_not_for_labels(cli, marked):
    Path("left.csv").write_text(
        "\n".join(r for r in Path("teach.csv").read_text().split("\n") if "right" not in r)
    )
    assert "yes" not in cli("teach", "--support", "left.csv", "-o", "left").out
    assert_found(timeline(Recognizer(model="left"), "new.mp4"), marked[1:])
    assert "--timeline" in cli("predict", "--model", "left", "new.mp4", status=1).err


def test_trimmed_clips_teach_a_timeline_and_a_region_picks_the_actor(cli, videos):
    marks = record("two.mp4", NEW, beside=lambda frames: frames[:, :, ::-1])
    for file in videos.glob("*/03.mp4"):
        file.unlink()
    arguments = (
        "--support",
        videos,
        "two.mp4",
        "gone.mp4",
        "--timeline",
        "--no-unknown",
        "--json",
        "--region",
    )
    *right, gone = json.loads(cli("predict", *arguments, "0.5,0,1,1", status=1).out)
    *left, _ = json.loads(cli("predict", *arguments, "0,0,0.5,1", status=1).out)
    assert gone["error"] == "No such file or directory"
    assert [row["label"] for row in right] == ["still", "right", "still", "left", "still"]
    assert [row["label"] for row in left] == ["still", "left", "still", "right", "still"]
    np.testing.assert_allclose(
        [(r["start"], r["end"]) for r in right[1::2]], [m[:2] for m in marks], atol=0.8
    )
    assert (right[0]["start"], right[-1]["end"]) == (0, 12)


@pytest.mark.parametrize(("novelty", "label"), [(1.2, "left"), (2, "unknown")])
def test_an_event_is_unknown_only_well_beyond_the_threshold_for_clips(videos, monkeypatch, novelty, label):
    monkeypatch.setattr(
        "fewshot.support.novelty.Novelty.__call__", lambda _, d, *__: torch.full((len(d),), novelty)
    )
    for file in videos.glob("*/0[123].mp4"):
        file.unlink()
    assert [segment.label for segment in timeline(Recognizer(videos), videos / "left/00.mp4")] == [label]


def test_a_part_that_cannot_be_read_gets_its_own_row_between_the_events(videos, monkeypatch):
    for file in videos.glob("*/0[123].mp4"):
        file.unlink()
    record("long.mp4", "still/00 still/00 still/00")
    recognizer = Recognizer(videos, unknown=False)
    recognizer.taught.detector()
    stream = recognizer.embedder.stream

    def damaged(clips):
        clips = list(clips)
        both = zip(clips, stream(clips), strict=True)
        return (Unreadable("damaged") if (c.start, c.end) == (2, 3.5) else one for c, one in both)

    monkeypatch.setattr(recognizer.embedder, "stream", damaged)
    rows = [(s.start, s.end, s.label or s.error) for s in timeline(recognizer, "long.mp4")]
    assert rows == [(0, 2.5, "still"), (2.5, 3, "damaged"), (3, 6, "still")]
    with pytest.raises(UserError, match="only `predict` takes frames"):
        timeline(recognizer, np.zeros((4, 8, 8, 3), np.uint8))


def test_a_marked_recording_that_is_skipped_is_named_and_may_not_empty_a_class(cli, videos):
    Path("broken.mp4").write_text("not a video")
    write_ranges("teach.csv", broken=[(0, 1, "jump")], **{"videos/left/00": [(0, 1, "left")]})
    said = cli("teach", "--support", "teach.csv", "-o", "mine", "--skip-unreadable", status=1).err
    assert "broken.mp4: not a video" in said
    assert "no example of the class jump" in said


def test_counts_have_zeros_but_none_for_a_video_that_cannot_be_read():
    from runner.prediction.records import Count, Segment

    segments = [Segment("a", "", 0, 1, "x"), Segment("a", "", 1, 3, "x"), Segment("c", "", error="gone")]
    assert runner.count_events(segments, ["x"], ["a", "b", "c"]) == [
        Count("a", "x", 2, 3),
        Count("b", "x", 0, 0),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--threshold", 0.5], "--threshold can be used only with --timeline"),
        (["--timeline", "--threshold", 50], "from 0 to 1, got 50"),
        (["--timeline", "--min-length", -1], "0 seconds or more"),
        (["--timeline", "--window", "inf"], "from 0.2 to 600 seconds"),
        (["--region", "10,10,200,200"], "as fractions of the picture"),
        (["--timeline", "--counts", "mine.csv"], "didn't write it"),
    ],
)
def test_a_bad_option_is_named(cli, videos, arguments, message):
    Path("mine.csv").write_text("mine")
    assert message in cli("predict", "--support", videos, videos, *arguments, status=1).err


def test_teach_replaces_only_its_own_output(cli, videos):
    assert "is the input" in cli("teach", "--support", videos, "-o", videos, status=1).err
    for _ in range(2):
        assert "accuracy 100%" in cli("teach", "--support", videos, "-o", "mine").out
    Path("mine/notes.txt").write_text("mine")
    assert "notes.txt" in cli("teach", "--support", videos, "-o", "mine", status=1).err
