"""Each format gives back all that it can hold, and a guess stays a guess in every one."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import painted_videos
from random_records import random_record
from runner.annotations import Event, Record, Watched, read_ranges, split_time, write_records
from runner.annotations.converting import convert
from runner.annotations.names import as_path
from runner.errors import UserError
from vidsample import Video


def through(record, name, **options):
    write_records([record], name, **options)
    return read_ranges(name).records[record.video]


@pytest.mark.parametrize("name", ["r.csv", "r.boris", "r.json", "r.eaf"])
def test_a_record_comes_back_whole(here, name):
    for record in map(random_record, range(40)):
        held = [replace(one, probability=None) for one in record.events] if name == "r.eaf" else record.events
        assert through(record, name, fps=10) == replace(record, events=held)


def test_a_row_for_each_frame_holds_events_subjects_guesses_and_watched_time(here):
    for record in map(random_record, range(8)):
        record = replace(
            record, events=[one for one in record.events if not one.is_point], duration=300, unreadable=()
        )
        back = through(record, "r.csv", form="frames", fps=5)
        assert [(*vars_of(one), one.origin) for one in back.events] == [
            (*vars_of(one), one.origin) for one in record.events
        ]
        assert back.says_watched != (record.leaves_watched_open or not record.seen_by_person)
        if record.says_watched:
            assert split_time(replace(back, duration=300)).background == split_time(record).background


def vars_of(event):
    return event.start, event.end, event.label, event.subject


def test_frames_as_r_reads_them(cli):
    Path("in.csv").write_text(
        "path,start,end,label\na.mp4,0.2,0.4,walk\na.mp4,0.4,0.6,walk\na.mp4,0.5,0.5,hop\na.mp4\n"
    )
    assert (
        "give the frame rate with --fps"
        in cli("convert", "in.csv", "f.csv", "--form", "frames", status=1).err
    )
    said = cli("convert", "in.csv", "f.csv", "--form", "frames", "--fps", 5).err
    assert ("that touch, point events" in said, "--fps" in said) == (True, False)
    assert Path("f.csv").read_text().splitlines() == [
        "video,frame,time,watched,hop,walk",
        "a.mp4,0,0.0,1,0,0",
        "a.mp4,1,0.2,1,0,1",
        "a.mp4,2,0.4,1,1,1",
    ]


def test_frames_of_a_variable_rate_keep_their_own_times(here):
    painted_videos.write(Path("a.mkv"), frames=20, milliseconds=[*range(0, 400, 40), *range(400, 2400, 200)])
    Path("r.csv").write_text("path,start_frame,end_frame,label\na.mkv,5,14,walk\n")
    (event,) = read_ranges("r.csv").events
    assert Video("a.mkv").between(event.start, event.end) == range(5, 15)
    convert("r.csv", "f.csv", form="frames")
    assert [row["walk"] for row in csv.DictReader(Path("f.csv").read_text().splitlines())] == list(
        "0" * 5 + "1" * 10 + "0" * 5
    )
    assert read_ranges("f.csv").events == [event]


BOUTS = Record(
    "a.mp4",
    [
        Event("a.mp4", 1, 2, "x", "m1"),
        Event("a.mp4", 2, 3, "x", "m1", "model"),
        Event("a.mp4", 2.5, 2.5, "p"),
    ],
)


def test_boris_gets_an_ethogram_and_presses_that_pair(here):
    write_records([BOUTS], "p.boris")
    project = json.loads(Path("p.boris").read_text())
    assert [(one["code"], one["type"]) for one in project["behaviors_conf"].values()] == [
        ("p", "Point event"),
        ("x", "State event"),
    ]
    assert [one["name"] for one in project["subjects_conf"].values()] == ["m1"]
    write_records([BOUTS], "p.tsv", form="boris-paste")
    pasted = [line.split("\t") for line in Path("p.tsv").read_text().split("\n")]
    assert [row[0] for row in pasted] == ["1.000", "1.999", "2.000", "2.500", "3.000"]
    assert pasted[2] == ["2.000", "m1", "x", "", "fewmotion:origin=model", "NA"]
    assert [[float(row[0]), *row[1:5]] for row in pasted] == project["observations"]["a"]["events"]


def test_a_guess_is_one_in_the_export_that_boris_then_makes(here):
    Path("b.csv").write_text(
        "Observation id,Media file,Behavior,Start (s),Stop (s),Comment start\n"
        "o,a.mp4,x,1,2,fewmotion:origin=model&probability=0.5\no,a.mp4,x,3,4,sure\n"
    )
    assert [(one.origin, one.probability) for one in read_ranges("b.csv").events] == [
        ("model", 0.5),
        ("person", None),
    ]


def test_a_prediction_that_is_submitted_in_label_studio_is_accepted(here):
    write_records([replace(BOUTS, events=BOUTS.guesses)], "t.json", fps=10)
    (task,) = json.loads(Path("t.json").read_text())
    Path("done.json").write_text(
        json.dumps([task | {"annotations": [{"id": 1} | task["predictions"][0]], "predictions": [3]}])
    )
    assert [(one.origin, one.status, one.subject) for one in read_ranges("done.json").events] == [
        ("person", "accepted", "m1")
    ]


def test_only_a_persons_word_turns_guesses_into_marks(cli):
    write_records([BOUTS], "e.eaf")
    cli("convert", "e.eaf", "checked.csv", "--checked")
    (record,) = read_ranges("checked.csv").records.values()
    assert ([one.status for one in record.events], record.watched) == (["", "accepted", ""], (Watched(),))


def test_an_elan_file_has_a_date_that_its_schema_allows(here, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    write_records([BOUTS], "e.eaf")
    assert re.search(r'DATE="\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00"', Path("e.eaf").read_text())


def test_label_studio_tasks_need_no_rate_to_be_written(here):
    record = Record("a.mp4", [Event("a.mp4", 0.5, 2, "x")])
    assert through(record, "r.json") == record


def test_an_elan_file_keeps_the_server_of_a_network_share(here):
    write_records([Record(r"\\nas\lab\a.mp4")], "r.eaf")
    assert [as_path(video) for video in read_ranges("r.eaf").videos] == ["//nas/lab/a.mp4"]


def test_a_form_needs_its_suffix(here):
    with pytest.raises(UserError, match=r"must end in \.csv for the form frames"):
        write_records([BOUTS], "e.eaf", form="frames")
