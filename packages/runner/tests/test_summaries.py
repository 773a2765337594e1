"""`runner summarize`, the ethogram, the methods paragraph and the labelled clip."""

import csv
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import painted_videos
import runner
import vidsample
from random_records import random_record
from recognizing import staged_once, study  # noqa: F401
from runner.annotations import Event, Record, Watched
from runner.summaries.drawing import colours
from runner.summaries.ethogram import draw_ethogram
from runner.summaries.files import write_summary
from runner.summaries.methods import methods_paragraph
from runner.summaries.table import summarize

EVENTS = """video,start,end,label,probability,model,error,cycles,video_duration
a.mp4,10,20,groom,0.9,fast,,3,150
a.mp4,50,80,groom,0.8,fast,,4,150
a.mp4,90,95,groom,0.4,fast,,1,150
a.mp4,100,100,peck,0.7,fast,,,150
a.mp4,120,150,,,fast,cut short,,150
b.mp4,,,,,fast,,,60
c.mp4,,,,,fast,not a video,,
"""
CORRECTED = "path,start,end,label,status,rater\na.mp4,12,18,Groom,corrected,ann\na.mp4,90,95,,deleted,ann\n"


def table(cli, *arguments):
    Path("events.csv").write_text(EVENTS)
    Path("corrected.csv").write_text(CORRECTED)
    rows = csv.DictReader(cli("summarize", *arguments, "--csv").out.splitlines())
    return {(row["video"], row["label"], row["bin_start"]): ",".join(list(row.values())[4:]) for row in rows}


def test_a_table_worked_by_hand(cli):
    # end, count, total, mean, latency, cycles, watched, checked, unreadable, unreviewed, by, model, raters
    assert table(cli, "events.csv", "corrected.csv") == {
        ("a.mp4", "groom", "0"): "150,2,36,18,12,4,120,11,30,1,model and person,fast,ann",
        ("a.mp4", "peck", "0"): "150,1,,,100,,120,11,30,1,model and person,fast,ann",
        ("b.mp4", "groom", "0"): "60,0,0,,,,60,0,0,0,model,fast,",
        ("b.mp4", "peck", "0"): "60,0,,,,,60,0,0,0,model,fast,",
        ("c.mp4", "groom", "0"): ",,,,,,0,0,,0,,,",
        ("c.mp4", "peck", "0"): ",,,,,,0,0,,0,,,",
    }
    assert table(cli, "corrected.csv", "events.csv")["a.mp4", "Groom", "0"].startswith("150,2,36,")


def test_a_review_of_another_runs_guesses_is_pointed_out(here):
    Path("events.csv").write_text(EVENTS)
    for times, is_said in {"50,80": False, "51,79": True}.items():
        Path("review.csv").write_text(f"{CORRECTED}a.mp4,{times},Groom,unreviewed,\n")
        notes = write_summary(["events.csv", "review.csv"]).notes
        assert ("guesses-replaced" in [note.code for note in notes]) == is_said


def test_a_bout_counts_where_it_starts_and_an_unwatched_bin_is_not_zero(cli):
    binned = table(cli, "events.csv", "corrected.csv", "--bins", 60, "--only", "groom")
    assert [cells for (video, *_), cells in binned.items() if video == "a.mp4"] == [
        "60,2,16,18,12,4,60,6,0,1,model and person,fast,ann",
        "120,0,20,,,0,60,5,0,0,model and person,fast,ann",
        "150,,,,,,0,0,30,0,,,",
    ]


def test_a_persons_file_counts_as_watched_by_the_one_rule(cli):
    Path("own.csv").write_text("path,start,end,label,video_duration\na.mp4,100,110,x,600\n")
    assert table(cli, "own.csv")["a.mp4", "x", "0"] == "600,1,10,10,100,,70,70,0,0,person,,"
    assert "give --unmarked background" in cli("summarize", "own.csv").err
    assert table(cli, "own.csv", "--unmarked", "background")["a.mp4", "x", "0"].split(",")[6] == "600"


def test_a_videos_only_subject_needs_naming_on_one_side_only():
    events = [Event("a", 0, 1, "x", "m1"), Event("a", 5, 6, "x", origin="model")]
    assert [(row.subject, row.count) for row in summarize([Record("a", events)])] == [("m1", 2)]


def test_bins_add_up_to_the_whole():
    for seed in range(30):
        records, bins = (
            [replace(random_record(seed), duration=300)],
            random.Random(seed).choice([7, 60, 1000]),
        )
        for whole in summarize(records):
            parts = [
                row
                for row in summarize(records, bins)
                if (row.subject, row.label) == (whole.subject, whole.label)
            ]
            for name in ("count", "total_seconds", "seconds_watched"):
                assert sum(getattr(row, name) or 0 for row in parts) == pytest.approx(
                    getattr(whole, name) or 0
                )


def test_the_files_are_safe_and_names_stay_text(cli):
    Path("own.csv").write_text("path,start,end,label\na.mp4,1,2,=é+1\n", encoding="utf-8")
    cli("summarize", "own.csv", "-o", "table.csv")
    assert Path("table.csv").read_bytes().startswith(b"\xef\xbb\xbfvideo,")
    assert "a.mp4,,'=é+1,0," in Path("table.csv").read_text(encoding="utf-8")
    for cause, *options in [
        ("is the input", "-o", "own.csv", "--overwrite"),
        ("must end in .csv", "-o", "t.xlsx"),
        ("must end in one of", "--picture", "e.doc"),
        ("longer than 0", "--bins", 0),
        ("give longer --bins", "--bins", 1e-9),
        ("no file has the label", "--ignore", "y"),
    ]:
        assert cause in cli("summarize", "own.csv", *options, status=1).err


def where(pixels, colour, tolerance=0):
    """The rows and the columns of the pixels of a colour."""
    return np.nonzero(
        np.abs(pixels[..., :3].astype(int) - list(bytes.fromhex(colour[1:]))).max(-1) <= tolerance
    )


def test_an_ethogram_of_100_videos_fits_a_page_and_shares_its_axis(here):
    records = [
        Record(f"$v_{n}.mp4", [Event("", 40, 50, "$x_")], [Watched()], duration=60 + n * 5)
        for n in range(100)
    ]
    draw_ethogram(records, "e.png")
    pixels = np.asarray(Image.open("e.png"))
    assert pixels.shape[0] < 1.5 * pixels.shape[1]
    rows, columns = where(pixels[150:], colours(["$x_"])["$x_"])  # below the legend
    assert (np.diff(np.unique(rows)) > 1).sum() >= 95
    assert np.ptp(columns) < pixels.shape[1] * 10 / 555


def test_a_clip_shows_each_label_while_it_lasts(cli):
    painted_videos.write(Path("a.mp4"), frames=[np.zeros((48, 64, 3), np.uint8)] * 20)  # of 0.8 s
    Path("e.csv").write_text("path,start,end,label\na.mp4,0.4,0.6,%{x}<b>\nb.mp4,0,1,other\n")
    assert "which of these videos" in cli("clip", "e.csv", "-o", "talk.mp4", status=1).err
    assert (
        "is the input" in cli("clip", "e.csv", "--video", "a.mp4", "-o", "a.mp4", "--overwrite", status=1).err
    )
    assert (
        "within the video's 0.8 s"
        in cli("clip", "e.csv", "--video", "a", "-o", "talk.mp4", "--start", 5, status=1).err
    )
    assert "not used" not in cli("clip", "e.csv", "--video", "a.mp4", "-o", "talk.mp4", "--start", 0.2).err
    with vidsample.Video("talk.mp4") as video:
        frames = video.read_frames(range(video.info.num_frames))
    colour = colours(["%{x}<b>"])["%{x}<b>"]
    assert [len(where(frame[:100], colour, 30)[0]) > 100 for frame in frames] == [False] * 5 + [True] * 5 + [
        False
    ] * 5


def test_the_methods_state_what_was_done(cli):
    table(cli, "events.csv")
    Path("truth.csv").write_text("path,start,end,label\na.mp4,9,20,groom\na.mp4,50,80,groom\na.mp4\n")
    text = cli("methods", "events.csv", "corrected.csv", "--truth", "truth.csv", "--only", "groom").out
    for words in [
        f"(groom and peck) was scored automatically in 3 videos with fewmotion {runner.__version__}, using"
        " the model fast.",
        "marked or checked 1 of the 3 events reported, and rejected 1 further event.",
        "could not be read (2 videos)",
        "scoring of 80 s in 1 video (2 events).",
        "F1 score of events was 80%",
        "by 0.50 s (95% CI -5.85 to 6.85)",
    ]:
        assert words in text
    assert "isn't the model's" in cli("methods", "corrected.csv", "--truth", "truth.csv", status=1).err
    taught = [Record("t", [Event("t", 100, 110, "x"), Event("t", 120, 125, "x")], duration=600)]
    by_hand = methods_paragraph(taught)
    assert ("by hand in 1 video (10.0 min in all)" in by_hand, "model" in by_hand) == (True, False)
    assert (
        "2 marked events (2 of x) in 1 video, which gave 15 s of behaviour and 70 s of background"
        in methods_paragraph([], model="m", taught=taught)
    )


@pytest.mark.usefixtures("study")
def test_the_methods_read_the_teaching_from_a_saved_recogniser_and_notice_taught_videos(cli):
    cli("teach", "--support", "teach.csv", "-o", "mine")
    cli("predict", "--model", "mine", "monday.mp4", "--timeline", "--output", "events.csv")
    printed = cli("methods", "events.csv", "--model", "mine", "--truth", "teach.csv")
    assert "in 2 videos, which gave 16 s of behaviour and 24 s of background" in printed.out
    assert "taught from monday.mp4, tuesday.mp4, so the agreement flatters it" in printed.err
    Path("events.json").write_text(
        cli("predict", "--model", "mine", "monday.mp4", "--timeline", "--json").out
    )
    counts = [
        [(row.label, row.count, row.unreviewed) for row in write_summary([name]).rows]
        for name in ("events.csv", "events.json")
    ]
    assert counts[0] == counts[1] != []
    assert "is no saved recogniser" in cli("methods", "events.csv", "--model", "fast", status=1).err
