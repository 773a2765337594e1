"""Events, counts and corrections, as `predict --timeline` gives them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import runner
from recognizing import staged_once, study  # noqa: F401
from runner import Recognizer, UserError, timeline
from runner.annotations import read_ranges
from runner.prediction.records import Count, Segment
from staged import MONDAY, NEW, TUESDAY, assert_found, frames_of, rows_of, stage, write_csv, write_video

pytestmark = pytest.mark.usefixtures("study")

PREDICT = ("predict", "--support", "teach.csv", "--timeline")
REVIEW = "path,start,end,label,status"
CORRECTIONS = [("new.mp4", 2.5, 3.5, "hop", "corrected"), ("new.mp4", 8, 10, "", "deleted")]


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def summary(path):
    return [(e.video, round(e.start, 1) if e.status else None, e.label) for e in read_ranges(path).events]


def test_from_a_spreadsheet_to_counted_events(cli):
    printed = cli(*PREDICT, "new.mp4", "idle.mp4", "--csv", "--counts", "counts.csv", "--picture", "t.png")
    assert printed.out.startswith("video,start,end,label,probability,model,error,")
    assert "[1 of 2] new.mp4: 1 hop (" in printed.err
    assert [(row["label"], row["count"]) for row in table("counts.csv")] == [
        ("hop", "1"), ("sway", "2"), ("hop", "0"), ("sway", "0")
    ]  # fmt: skip
    assert Image.open("t.png").width > 500

    recognizer = Recognizer("teach.csv")
    segments = timeline(recognizer, "new.mp4")
    assert_found(segments, NEW)
    *rows, idle = csv.DictReader(printed.out.splitlines())
    assert [float(row["start"]) for row in rows] == [segment.start for segment in segments]
    assert (idle["video"], idle["start"], idle["label"]) == ("idle.mp4", "", "")
    assert timeline(recognizer, ["new.mp4", "new.mp4"]) == segments
    assert timeline(recognizer, "new.mp4", min_length=4) == []
    surest = max(segment.probability for segment in segments)
    assert {one.probability for one in timeline(recognizer, "new.mp4", threshold=surest)} == {surest}
    assert "sway" in cli(*PREDICT, "new.mp4", "--min-length", 4).out  # counted as 0
    with pytest.raises(UserError, match="only `predict` takes frames"):
        timeline(recognizer, np.zeros((4, 8, 8, 3), np.uint8))


@pytest.mark.parametrize("suffix", ["csv", "eaf", "boris", "json"])
def test_the_output_is_read_back_from_any_folder_with_its_accents(cli, suffix):
    Path("new.mp4").rename("café.mp4")
    assert not cli(*PREDICT, "café.mp4", "-o", f"out/events.{suffix}").out
    events = read_ranges(f"out/events.{suffix}").events
    assert [(Path(one.video).name, one.label, one.is_guess) for one in events] == [
        ("café.mp4", label, True) for *_, label in NEW
    ]


def test_labels_of_clips_are_written_too(cli):
    cli("teach", "--support", "teach.csv", "-o", "mine")
    cli("predict", "--model", "mine", "idle.mp4", "-o", "labels.csv")
    assert [row["label"] for row in table("labels.csv")] == ["background"]


def test_corrections_are_kept_by_the_option_by_the_output_and_by_the_teaching(cli):
    write_csv("corrected.csv", [*CORRECTIONS, ("idle.mp4", 1, 2, "hop", "added")], REVIEW)
    kept = [("new.mp4", 2.5, "hop"), ("new.mp4", None, "sway")]
    said = cli(*PREDICT, "new.mp4", "--keep", "corrected.csv", "-o", "events.csv").err
    assert "not used: idle.mp4 in corrected.csv" in said
    assert summary("events.csv") == kept

    cli(*PREDICT, "new.mp4", "-o", "events.csv")
    assert summary("events.csv") == kept
    cli(*PREDICT, "idle.mp4", "-o", "events.csv")  # another video's corrections stay, and its guesses don't
    assert [row[1:] for row in summary("events.csv")] == [(2.5, "hop")]
    cli(*PREDICT, "new.mp4", "-o", "events.csv", "--overwrite")
    assert [row[1] for row in summary("events.csv")] == [None] * 3

    Recognizer(["teach.csv", "corrected.csv"]).save("mine")
    Path("corrected.csv").unlink()
    first, *others = timeline(Recognizer(model="mine"), "new.mp4", min_length=1.5)
    assert (first.start, first.end, first.origin) == (2.5, 3.5, "person")
    assert not [one for one in others if one.start < 10]

    write_csv("later.csv", [("new.mp4", 2.5, 3.5, "", "deleted")], REVIEW)  # after the teaching, so it wins
    for keep in ("later.csv", ()):
        events = timeline(Recognizer(model="mine"), "new.mp4", keep=keep, output="events.csv")
        assert "person" not in {one.origin for one in events}


def test_an_edited_output_is_replaced_only_if_it_is_kept(cli):
    write_csv("events.csv", CORRECTIONS, REVIEW)
    assert "--keep events.csv" in cli(*PREDICT, "new.mp4", "-o", "events.csv", status=1).err
    as_edited = Path("events.csv").read_bytes()
    assert "events-edited-1.csv" in cli(*PREDICT, "new.mp4", "-o", "events.csv", "--keep", "events.csv").err
    assert Path("events-edited-1.csv").read_bytes() == as_edited
    assert summary("events.csv") == [("new.mp4", 2.5, "hop"), ("new.mp4", None, "sway")]
    write_csv("moved.csv", [("new.mp4", 2.5, 3.5, "hop", 0.9)], "video,start,end,label,probability")
    said = cli(*PREDICT, "new.mp4", "-o", "moved.csv", "--keep", "moved.csv", status=1).err
    assert "still guesses" in said
    write_csv("noted.csv", [(*CORRECTIONS[0], "odd one")], f"{REVIEW},comment")
    said = cli(*PREDICT, "new.mp4", "-o", "noted.csv", "--keep", "noted.csv", status=1).err
    assert "columns of your own" in said
    assert "is the input" in cli(*PREDICT, "new.mp4", "-o", "teach.csv", "--overwrite", status=1).err


def test_a_subjects_correction_replaces_a_guess_that_has_no_subject():
    write_csv("corrected.csv", [("new.mp4", 2.5, 3.5, "hop", "corrected", "ann")], f"{REVIEW},subject")
    events = timeline(Recognizer("teach.csv"), "new.mp4", keep="corrected.csv")
    assert [(one.label, one.subject) for one in events] == [("hop", "ann"), ("sway", ""), ("sway", "")]


def test_corrections_of_another_video_of_one_name_are_not_kept(cli):
    Path("day2").mkdir()
    stage("day2/new.mp4", NEW[:2], 12)
    write_csv("corrected.csv", CORRECTIONS, REVIEW)
    assert_found(timeline(Recognizer("teach.csv"), "day2", keep="corrected.csv"), NEW[:2])


def test_a_video_that_was_taught_from_is_named_and_gets_the_models_own_events(cli):
    printed = cli(*PREDICT, "monday.mp4", "--json")
    assert "It was taught from monday.mp4" in printed.err
    assert {row["origin"] for row in json.loads(printed.out)} == {"model"}


def test_time_that_cannot_be_watched_is_named_in_events_and_counts_and_no_event_spans_it(cli):
    kept = np.r_[0:30, 31:90, 150:200]  # a lost frame in the hop; no frames from within one sway to the next
    write_video("holed.mp4", frames_of(NEW, 20)[kept], kept)
    Path("broken.mp4").write_text("not a video")
    arguments = ("broken.mp4", "holed.mp4", "--json", "--counts", "counts.csv", "-o", "events.csv")
    printed = cli(*PREDICT, *arguments, status=1)
    broken, *rows = json.loads(printed.out)
    assert (broken["start"], "not a video" in broken["error"]) == (None, True)
    assert [(row["start"], row["end"]) for row in rows if row["error"]] == [(9, 15)]
    assert all(row["end"] <= 9 or row["start"] >= 15 for row in rows if row["label"])
    hops, sways, doubtful = table("counts.csv")  # of the second sway, only the end was seen
    assert [(row["label"], row["count"]) for row in (sways, doubtful)] == [("sway", "1"), ("unknown", "1")]
    assert (hops["video"], hops["count"], hops["unwatched"]) == ("holed.mp4", "1", "6")
    assert "6.0 s couldn't be watched" in printed.err
    assert [(one.start, one.end) for one in read_ranges("events.csv").records["holed.mp4"].unreadable] == [
        (9, 15)
    ]


def test_named_regions_are_subjects_in_teaching_and_in_the_counts(cli):
    for name, (left, right) in {"cages": (MONDAY, TUESDAY), "next": (NEW, [])}.items():
        write_video(f"{name}.mp4", np.concatenate([frames_of(left, 20), frames_of(right, 20)], axis=2))
    rows = [
        ("cages.mp4", *mark, name) for name, own in {"Left": MONDAY, "right": TUESDAY}.items() for mark in own
    ]
    write_csv("cages.csv", rows, "path,start,end,label,subject")
    regions = ("--region", "left=0,0,0.5,1", "--region", "right=0.5,0,1,1")
    assert (
        "action: 16.0 s. As background: 24.0 s"
        in cli("teach", "--support", "cages.csv", "-o", "mine", *regions).out
    )
    for how in (("--model", "mine"), ("--support", "teach.csv", *regions)):
        events = json.loads(cli("predict", *how, "next.mp4", "--timeline", "--json", "--counts", "n.csv").out)
        assert [(row["subject"], row["label"]) for row in events] == [("left", label) for *_, label in NEW]
        assert [(row["subject"], row["count"]) for row in table("n.csv")][1:3] == [
            ("left", "2"),
            ("right", "0"),
        ]
    wrong = ("--region", "left=0,0,0.5,1", "--region", "east=0.5,0,1,1")
    assert "marks of right" in cli("teach", "--support", "cages.csv", "-o", "other", *wrong, status=1).err
    assert "--timeline" in cli("predict", "--model", "mine", "next.mp4", status=1).err


def test_each_tracked_animal_gets_its_own_events(cli):
    Path("poses").mkdir()
    columns = [
        ("DLC", name, part, axis) for name in "ab" for part in "pq" for axis in ("x", "y", "likelihood")
    ]
    header = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
    header = "\n".join(map(",".join, header))
    points = [value for left in (0, 64) for x in (12, 52) for value in (left + x, 32, 1)]
    for name, (a, b) in {"pair": (MONDAY, TUESDAY), "next": ([], NEW)}.items():
        write_video(f"{name}.mp4", np.concatenate([frames_of(a, 20), frames_of(b, 20)], axis=2))
        write_csv(f"poses/{name}DLC_net.csv", [(number, *points) for number in range(200)], header)
    rows = [("pair.mp4", *mark, name) for name, own in {"a": MONDAY, "b": TUESDAY}.items() for mark in own]
    write_csv("pair.csv", rows, "path,start,end,label,subject")
    cli("teach", "--support", "pair.csv", "--tracks", "poses", "-o", "mine")
    predict = ("predict", "--model", "mine", "--timeline", "next.mp4", "new.mp4")
    *events, untracked = json.loads(cli(*predict, "--tracks", "poses", "--json", status=1).out)
    assert [(row["subject"], row["label"]) for row in events] == [("b", label) for *_, label in NEW]
    assert "named after new.mp4" in untracked["error"]
    assert "with --tracks" in cli(*predict, status=1).err
    assert "give a folder" in cli(*predict, "--tracks", "poses/nextDLC_net.csv", status=1).err
    write_csv("anyone.csv", rows_of("pair.mp4", MONDAY))
    said = cli("teach", "--support", "anyone.csv", "--tracks", "poses", "-o", "other", status=1).err
    assert "marks of no subject, but its tracks are a, b" in said


def test_a_small_subject_is_followed_at_the_scale_that_was_taught(cli):
    for name, marks, at in (("far", MONDAY, 10), ("later", NEW, 120)):
        frames = np.full((200, 192, 192, 3), 110, np.uint8)
        frames[:, at : at + 64, at : at + 64] = frames_of(marks, 20)
        write_video(f"{name}.mp4", frames)
    write_csv("far.csv", rows_of("far.mp4", MONDAY))
    assert "The subject is small" in cli("teach", "--support", "far.csv", "-o", "mine").err
    recognizer = Recognizer(model="mine")
    assert recognizer.scanner().subjects.zoom < 0.7
    assert_found(timeline(recognizer, "later.mp4"), NEW)


@pytest.fixture
def trimmed():
    for label in ("sway", "hop"):
        Path("clips", label).mkdir(parents=True)
        for number, seconds in enumerate((1.8, 2.2)):
            stage(f"clips/{label}/{number}.mp4", [(0, seconds, label)], seconds)
    return "clips"


def test_trimmed_clips_teach_a_timeline_whose_events_are_labelled_as_clips(trimmed, monkeypatch):
    recognizer = Recognizer(trimmed)
    for novelty, labels in {1.2: ["hop", "sway", "sway"], 2: ["unknown"] * 3}.items():
        monkeypatch.setattr(
            "fewshot.support.novelty.Novelty.__call__", lambda _, d, *__, n=novelty: torch.full((len(d),), n)
        )
        marks = [(*mark[:2], label) for mark, label in zip(NEW, labels, strict=True)]
        assert_found(timeline(recognizer, "new.mp4"), marks)


def test_a_clip_backbone_watches_through_windows(cli):
    write_csv("short.csv", rows_of("short.mp4", stage("short.mp4", MONDAY[:2], 11)))
    assert (
        "each window is embedded" in cli("teach", "--support", "short.csv", "--window", 1.5, "-o", "mine").err
    )
    kept = np.r_[0:50, 70:110]
    write_video("holed.mp4", frames_of(NEW[:2], 11)[kept], kept)
    first, gap, last = timeline(Recognizer(model="mine"), "holed.mp4")
    assert_found([first, last], NEW[:2], within=1)
    assert (gap.start, gap.end, bool(gap.error)) == (5, 7, True)
    with pytest.raises(UserError, match="can't watch live"):
        Recognizer(model="mine").stream(10)


def test_counts_have_zeros_but_none_for_a_video_that_cannot_be_read():
    segments = [Segment("a", "", 0, 1, "x"), Segment("a", "", 1, 3, "x"), Segment("c", "", error="gone")]
    assert runner.count_events(segments, ["x"], ["a", "b", "c"]) == [
        Count("a", "x", 2, 3),
        Count("b", "x", 0, 0),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--threshold", 0.5], "--threshold can be used only with --timeline"),
        (["--keep", "mine.csv"], "--keep can be used only with --timeline"),
        (["--timeline", "--threshold", 50], "from 0 to 1, got 50"),
        (["--timeline", "--min-length", -1], "0 seconds or more"),
        (["--timeline", "--window", "inf"], "from 0.2 to 600 seconds"),
        (["--region", "10,10,200,200"], "as fractions of the picture"),
        (["--region", "0,0,1,1", "--region", "0,0,1,1"], "each needs a name"),
        (["--tracks", "poses"], "no file or folder of tracks"),
        (["--timeline", "--counts", "mine.csv"], "didn't write it"),
        (["--timeline", "--counts", "a.csv", "-o", "a.csv"], "a file of their own"),
        (["--timeline", "-o", "events.xls"], "must end in one of these"),
        (["--only", "hop", "--ignore", "hop"], "both --only and --ignore"),
    ],
)
def test_a_bad_option_is_named(cli, arguments, message):
    Path("mine.csv").write_text("mine")
    assert message in cli("predict", "--support", "teach.csv", "new.mp4", *arguments, status=1).err


def test_an_action_that_was_never_taught_is_unknown_and_not_counted(cli):
    stage("odd.mp4", [(2, 4, "hop"), (8, 10, "sway"), (8, 10, "hop"), (14, 16, "sway")], 20)
    command = "predict", "--support", "teach.csv", "odd.mp4", "--timeline", "-o"
    cli(*command, "events.csv")
    cli(*command, "closest.csv", "--no-unknown")
    assert [one.label for one in read_ranges("events.csv").events] == ["hop", "unknown", "sway"]
    assert "unknown" not in {one.label for one in read_ranges("closest.csv").events}


def test_a_format_that_holds_one_video_names_each_file_that_it_wrote(cli):
    said = cli(*PREDICT, "new.mp4", "idle.mp4", "-o", "events.eaf").err
    assert "Wrote the events to events-new.eaf, events-idle.eaf." in said
