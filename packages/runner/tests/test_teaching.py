"""What teaching takes the labels to mean."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidsample
from recognizing import staged_once, study  # noqa: F401
from runner import Recognizer, UserError, timeline
from runner.annotations import Event, Record, Watched
from runner.models.encoder import Encoder
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.records import Seconds
from runner.prediction.support import Support
from staged import MONDAY, NEW, TUESDAY, assert_found, frames_of, rows_of, stage, write_csv, write_video

pytestmark = pytest.mark.usefixtures("study")

TEACH = [*rows_of("monday.mp4", MONDAY), *rows_of("tuesday.mp4", TUESDAY)]
REVIEW = "path,start,end,label,status"


def found(support, video="new.mp4", **options):
    return timeline(Recognizer(support, **options), video)


def test_teach_says_how_it_took_the_time_and_embeds_no_clip(cli, monkeypatch):
    monkeypatch.setattr(Encoder, "__init__", lambda *_: pytest.fail("the clip backbone was loaded"))
    printed = cli("teach", "--support", "teach.csv", "-o", "mine").out
    assert "action: 16.0 s. As background: 24.0 s. As unknown, and so not learned from: 0.0 s" in printed
    assert "event F1 100% (95% interval: " in printed
    assert_found(timeline(Recognizer(model="mine"), "new.mp4"), NEW)


def test_touching_marks_at_a_videos_start_leave_the_rest_idle():
    marks = [(1 + 2 * n, 3 + 2 * n, ("sway", "hop")[n % 2]) for n in range(6)]
    stage("dense.mp4", marks, 30)
    recognizer = Recognizer(write_csv("dense.csv", rows_of("dense.mp4", marks)))
    assert_found(timeline(recognizer, "dense.mp4"), marks)
    assert recognizer.report().seconds == Seconds(action=12, background=18, unknown=0)


def test_guesses_and_the_order_of_rows_change_nothing():
    plain = Recognizer("teach.csv")
    expected = timeline(plain, "new.mp4"), plain.report()
    for seed in range(3):
        draw = random.Random(seed)
        guesses = [
            (draw.choice(["monday.mp4", "new.mp4", "gone.mp4"]), start, start + 2, label, "unreviewed")
            for start, label in (
                (draw.randrange(18), draw.choice(["sway", "unknown", "x"])) for _ in range(30)
            )
        ]
        rows = [*((*row, "") for row in TEACH), *guesses[:15]]
        draw.shuffle(rows)
        files = [write_csv("mixed.csv", rows, REVIEW), write_csv("guesses.csv", guesses[15:], REVIEW)]
        recognizer = Recognizer(draw.sample(files, 2))
        assert (timeline(recognizer, "new.mp4"), recognizer.report()) == expected


def test_shifting_a_recording_and_its_marks_shifts_its_events():
    def events(shift):
        marks, new = ([(a + shift, b + shift, label) for a, b, label in own] for own in (MONDAY, NEW))
        for name, own in {"marked": marks, "later": new}.items():
            write_video(f"{name}{shift}.mp4", frames_of(own, 20 + shift))
        return found(write_csv("marks.csv", rows_of(f"marked{shift}.mp4", marks)), f"later{shift}.mp4")

    assert_found(events(7), [(one.start + 7, one.end + 7, one.label) for one in events(0)], within=0.25)


def test_the_time_between_two_accepted_events_is_not_background():
    marks = stage("day.mp4", [(2 + 4 * n, 4 + 4 * n, "sway") for n in range(7)], 30)
    rows = [("day.mp4", *mark, "unreviewed" if 0 < n < 6 else "accepted") for n, mark in enumerate(marks)]
    recognizer = Recognizer(["teach.csv", write_csv("review.csv", rows, REVIEW)])
    assert recognizer.report().seconds == Seconds(action=20, background=24, unknown=26)
    assert_found(timeline(recognizer, "day.mp4"), marks)


def test_a_path_alone_is_a_video_of_background():
    stage("other.mp4", [(3, 5, "hop"), (9, 11, "hop"), (14, 16, "hop")], 20)
    sways = stage("sways.mp4", [(3, 5, "sway"), (9, 11, "sway"), (14, 16, "sway")], 20)
    recognizer = Recognizer(write_csv("a.csv", [*rows_of("sways.mp4", sways), ("other.mp4", "", "", "")]))
    assert recognizer.report().seconds.background == 34
    assert_found(timeline(recognizer, "new.mp4"), NEW[1:])


def test_a_later_file_wins_wherever_it_has_looked(capsys):
    write_csv("first.csv", [("monday.mp4", 2, 11, "sway"), *rows_of("tuesday.mp4", TUESDAY)])
    rows = [("monday.mp4", 2, 4, "sway", "corrected"), ("monday.mp4", 4, 11, "", "deleted")]
    report = Recognizer(["first.csv", write_csv("later.csv", rows, REVIEW)]).report()
    assert (report.seconds.action, [one.examples for one in report.classes]) == (10, [2, 3])
    assert "later work replaces or shortens these marks: sway at 2 s" in capsys.readouterr().err


def test_a_models_own_output_is_no_example(cli):
    cli("predict", "--support", "teach.csv", "new.mp4", "--timeline", "-o", "events.csv")
    cli("convert", "events.csv", "events.eaf")
    with Path("events.csv").open("a") as file:
        file.write("idle.mp4,,,rest\n")
    assert "guesses teach nothing" in cli("teach", "--support", "events.eaf", "-o", "mine", status=1).err
    assert "one class, rest" in cli("teach", "--support", "events.csv", "-o", "mine", status=1).err


@pytest.mark.parametrize(
    ("options", "classes", "seconds"),
    [
        (["--only", "sway"], ["sway"], [8, 32, 0]),
        (["--ignore", "hop"], ["sway"], [8, 24, 8]),
        (["--unmarked", "skip"], ["hop", "sway"], [16, 0, 24]),
    ],
)
def test_options_choose_the_labels_and_the_time(cli, options, classes, seconds):
    report = json.loads(cli("teach", "--support", "teach.csv", "-o", "mine", "--json", *options).out)
    assert [one["label"] for one in report["classes"]] == classes
    assert list(report["seconds"].values())[:3] == seconds
    if "--only" in options:
        assert_found(timeline(Recognizer(model="mine"), "new.mp4"), NEW[1:])


def test_unmarked_background_overrules_a_review_and_a_slip_in_a_label_is_named():
    write_csv("review.csv", [(*row, "accepted") for row in TEACH], REVIEW)
    assert Recognizer("review.csv").report().seconds.background == 0
    assert Recognizer("review.csv", unmarked="background").report().seconds.background == 24
    with pytest.raises(UserError, match="no label 'swy'; it has hop, sway"):
        Recognizer("teach.csv", only="swy")


def test_actions_inside_a_long_state_and_point_events_are_found():
    def marks(shift):
        inside = [(shift + n, shift + n + 2, "hop") for n in (3, 9)]
        points = [(shift + n, shift + n, "twitch") for n in (17, 20, 23)]
        return [(shift + 1, shift + 14, "shiver"), *inside, *points, (shift + 25, shift + 27, "hop")]

    for shift in (0, 1, 2):
        stage(f"day{shift}.mp4", marks(shift), 31)
    write_csv("days.csv", [*rows_of("day0.mp4", marks(0)), *rows_of("day2.mp4", marks(2))])
    events = timeline(Recognizer("days.csv"), "day1.mp4", min_length=1)
    assert_found(events, marks(1), within=1)
    assert all(event.start == event.end for event in events if event.label == "twitch")
    assert [event.cycles and round(event.cycles / 4) for event in events[:2]] == [4, None]  # 16 shivers


@pytest.mark.parametrize("status", ["accepted", "deleted"])
def test_reviewing_an_action_says_nothing_of_the_state_around_it(status):
    marks = stage("day.mp4", [(1, 14, "shiver"), (4, 6, "hop"), (17, 19, "hop")], 22)
    hops = [(start, start + 2, "hop") for start in range(1, 38, 2)]
    later = stage("later.mp4", [(1, 39, "shiver"), *hops * (status == "accepted")], 40)
    review = write_csv("review.csv", [("later.mp4", *mark, status) for mark in hops], REVIEW)
    Recognizer([write_csv("day.csv", rows_of("day.mp4", marks)), review]).save("mine")
    again = Recognizer(write_csv("more.csv", [("idle.mp4", "", "", "")]), "mine")
    for recognizer in (Recognizer(model="mine"), again):
        shivers = [one for one in recognizer.find("later.mp4").record.events if one.label == "shiver"]
        assert_found(shivers, later[:1], within=1)


def test_one_example_a_class_gives_no_estimate(cli):
    write_csv("one.csv", rows_of("short.mp4", stage("short.mp4", MONDAY[:2], 11)))
    assert "can't be estimated" in cli("teach", "--support", "one.csv", "-o", "mine").out
    assert Recognizer(model="mine").report().score is None


def test_a_class_named_unknown_or_background_is_ordinary():
    names = {"sway": "unknown", "hop": "background"}
    recognizer = Recognizer(write_csv("odd.csv", [(*row[:3], names[row[3]]) for row in TEACH]))
    assert_found(timeline(recognizer, "new.mp4"), [(*mark[:2], names[mark[2]]) for mark in NEW])
    recognizer.save("mine")
    assert Recognizer(model="mine").predict("idle.mp4")[0].label == "(background)"


def test_ranges_of_a_test_part_are_neither_examples_nor_background():
    rows = [(*row, "test" if row[1] == 12 else "train") for row in TEACH]
    report = Recognizer(write_csv("split.csv", rows, "path,start,end,label,split")).report()
    assert report.seconds == Seconds(action=12, background=24, unknown=0, unreadable=4)


def test_teaching_goes_on_past_a_hole_and_names_it(cli):
    kept = np.r_[0:50, 51:95, 115:200]  # one lost frame, and two seconds with none
    write_video("monday.mp4", frames_of(MONDAY, 20)[kept], kept)
    printed = cli("teach", "--support", "teach.csv", "-o", "mine")
    assert "monday.mp4, 9.5 to 11.5 s" in printed.err
    assert "Unreadable or held back: 2.0 s" in printed.out
    assert_found(timeline(Recognizer(model="mine"), "new.mp4"), NEW)


def test_a_recording_that_is_skipped_is_named_and_may_not_empty_a_class(cli):
    Path("broken.mp4").write_text("not a video")
    write_csv("more.csv", [*TEACH, ("broken.mp4", 0, 1, "jump")])
    assert "--skip-unreadable" in cli("teach", "--support", "more.csv", "-o", "mine", status=1).err
    said = cli("teach", "--support", "more.csv", "-o", "mine", "--skip-unreadable", status=1).err
    assert "broken.mp4: not a video" in said
    assert "no example of the class jump" in said


def test_the_reading_options_reach_the_support(cli):
    write_csv(
        "sheet.csv", [(10 * a, 10 * b - 1, label) for a, b, label in MONDAY], "start_frame,end_frame,what"
    )
    options = ("--video", "monday.mp4", "--column", "label=what", "--fps", 10)
    assert "action: 8.0 s" in cli("teach", "--support", "sheet.csv", "-o", "mine", *options).out


def test_frame_numbers_in_a_stack_of_pictures_name_those_frames():
    first, *others = map(Image.fromarray, frames_of([], 4))
    first.save("stack.tif", save_all=True, append_images=others)
    write_csv("frames.csv", [("stack.tif", 10, 19, "hop")], "path,start_frame,end_frame,label")
    ((_, record),) = Support.load("frames.csv", fps=10).recordings
    with vidsample.Video("stack.tif") as video:
        assert record.marks[0].start == pytest.approx(video.times[10], abs=1e-3)


def test_records_in_memory_teach_as_files_do_and_need_no_more_watching(monkeypatch):
    extractor = FeatureExtractor()
    assert extractor.watch("gone.mp4").unreadable[0].cause == "No such file or directory"
    for video in ("monday.mp4", "tuesday.mp4", "new.mp4"):
        assert extractor.watch(video).duration == 20
    monkeypatch.setattr(
        "runner.models.streaming.decode_stream", lambda *_, **__: pytest.fail("watched again")
    )
    records = [
        Record(video, [Event(video, *mark) for mark in marks], [Watched()])
        for video, marks in {"monday.mp4": MONDAY, "tuesday.mp4": TUESDAY}.items()
    ]
    record, step, probabilities = Recognizer(records, extractor).find("new.mp4")
    assert [(e.start, e.end, e.label) for e in record.guesses] == [
        (e.start, e.end, e.label) for e in found("teach.csv")
    ]
    assert probabilities[""].shape == (200, 2)
    assert (probabilities[""][[round(t / step) for t in (3, 9, 12)]] > 0.5).tolist() == [
        [1, 0],
        [0, 1],
        [0, 0],
    ]
    with pytest.raises(UserError, match="no examples"):
        Recognizer([replace(record, watched=())], extractor)
