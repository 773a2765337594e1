"""BORIS's odd corners: its clock, its pairing of presses, and its projects."""

import json
from pathlib import Path

import pytest

import painted_videos
from runner.annotations import Watched, read_ranges
from runner.errors import UserError

HEADER = "Observation id,Source,Time offset (s),Media duration (s),"
HEADER += "Subject,Behavior,Behavior type,Time,Media file name"


def export(*presses, header=HEADER, before=""):
    rows = [f"o,player #1:a.mp4;b.mp4,0,30.0;30.0,{before}{press},a.mp4" for press in presses]
    Path("b.csv").write_text("\n".join([header, *rows]))
    return read_ranges("b.csv")


def events(found):
    return [(one.video, one.start, one.end, one.label) for one in found.events]


def test_times_that_are_dates_are_refused(here):
    with pytest.raises(UserError, match=r"line 2: 1767261602 s is a date.*creation time"):
        export(",peck,POINT,1767261602.0")


def test_what_lies_past_the_last_video_is_named_and_left_out(here):
    found = export(",x,START,55", ",x,STOP,65", ",x,START,300", ",x,STOP,303", ",peck,POINT,60.02")
    assert events(found) == [("b.mp4", 25, 30, "x"), ("b.mp4", 29.999, 29.999, "peck")]
    assert "past the last video's end is left out: line 2, line 4" in " ".join(found.notes)


@pytest.mark.parametrize("middle", [("STOP", "STOP"), ("START", "STOP"), ("STOP", "START")])
def test_bouts_that_touch_are_two_whatever_their_rows_say(here, middle):
    found = export(",x,START,2", *(f",x,{kind},4.5" for kind in middle), ",x,STOP,9")
    assert events(found) == [("a.mp4", 2, 4.5, "x"), ("a.mp4", 4.5, 9, "x")]


def test_subjects_points_and_codes_that_differ_in_case(here):
    found = export(
        "m1,Rear,START,2",
        "m2,Rear,START,2",
        "m1,Rear,STOP,4",
        "m2,Rear,STOP,4",
        "No focal subject,rear,POINT,3",
    )
    assert [(one.subject, one.start, one.end, one.label) for one in found.events] == [
        ("m1", 2, 4, "Rear"),
        ("m2", 2, 4, "Rear"),
        ("", 3, 3, "rear"),
    ]


def test_a_retyped_code_that_breaks_a_pair_is_refused(here):
    with pytest.raises(UserError, match="use one spelling"):
        export(",Rear,START,2", ",rear,STOP,4")


@pytest.mark.parametrize("own", ["Time,", ""])
def test_a_variable_called_time(here, own):
    header = HEADER.replace("Time,", own).replace("Subject", "Time,Subject") + ","
    assert events(export(",x,POINT,2", header=header, before="morning,")) == [("a.mp4", 2, 2, "x")]


def test_the_rows_name_a_video_that_was_renamed(here):
    Path("b.csv").write_text("Player #1,old.avi\nTime,Media file path,Behavior,Status\n2,new.mp4,x,POINT\n")
    assert read_ranges("b.csv").videos == ["new.mp4"]


def test_a_first_video_without_events_shows_in_the_total_length(here):
    header = "Observation id,Media file,Total length,Behavior,Start (s),Stop (s)\n"
    Path("b.csv").write_text(header + "o,b.mp4,5.6,x,4.2,4.6\n")
    assert "lengths-unchecked" in {note.code for note in read_ranges("b.csv").notes}
    painted_videos.write(Path("b.mp4"))  # of 1.6 s
    with pytest.raises(UserError, match=r"Total length is 4 s more than that of b\.mp4"):
        read_ranges("b.csv")
    assert events(read_ranges("b.csv", lengths={"a.mp4": 4, "b.mp4": 1.6})) == [("b.mp4", 0.2, 0.6, "x")]


def project(**observations):
    kinds = {"swim": "State event", "peck": "Point event with coding map"}
    behaviors = {str(n): {"code": code, "type": kind} for n, (code, kind) in enumerate(kinds.items())}
    Path("p.boris").write_text(json.dumps({"behaviors_conf": behaviors, "observations": observations}))
    return "p.boris"


def observation(videos, *presses, **more):
    rows = [[time, subject, code, "", "", "NA"] for time, subject, code in presses]
    return {
        "file": {"1": videos} if videos else [],
        "events": rows,
        "media_info": {"length": dict.fromkeys(videos, 30)},
    } | more


def test_a_project(here):
    presses = [
        (135, "m1", "swim"),
        (125, "m1", "swim"),
        (126, "", "peck"),
        (140, "m2", "swim"),
        (141, "", "gone"),
    ]
    more = {"time offset": 100, "observation time interval": [110, 145]}
    name = project(
        day=observation(["a.mp4", "b.mp4"], *presses, **more), live=observation([], (1, "", "peck"))
    )
    found = read_ranges(name)
    assert events(found) == [("a.mp4", 25, 30, "swim"), ("a.mp4", 26, 26, "peck"), ("b.mp4", 0, 5, "swim")]
    assert [one.watched for one in found.records.values()] == [(Watched(10, 30),), (Watched(0, 15),)]
    assert {note.code for note in found.notes} == {"unknown-codes", "no-video", "unpaired", "split"}
    assert events(read_ranges(name, tiers="live", video="c.mp4")) == [("c.mp4", 1, 1, "peck")]


def test_two_observations_of_a_video_are_two_raters_and_never_counted_together(cli):
    name = project(
        **{
            who: observation(["a.mp4"], (start, "", "swim"), (9, "", "swim"))
            for who, start in (("ann", 2), ("bob", 3))
        }
    )
    assert [one.rater for one in read_ranges(name).events] == ["ann", "bob"]
    Path("e.csv").write_text("path,start,end,label\na.mp4,2,9,swim\n")
    for command in (("summarize", name), ("score", "e.csv", name)):
        assert "ann and bob have both marked swim at 3 s" in cli(*command, status=1).err
        assert "not used" not in cli(*command, "--tier", "bob").err
