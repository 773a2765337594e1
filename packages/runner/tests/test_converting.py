"""BORIS, ELAN, Label Studio and WebVTT, and `runner convert` between them."""

import json
import re
import sys
from pathlib import Path

import pytest
import webvtt
from pympi import Eaf

import painted_videos
from runner.annotations import read_ranges
from runner.annotations.converting import convert
from runner.errors import UserError

BORIS_7 = """Observation id,pond,,,,
Player #1,pond.mp4,,,,
Player #2,side.mp4,,,,
Time offset (s),100.0,,,,
Time,Media file path,Subject,Behavior,Modifier 1,Status
101.0,pond.mp4,ann,swim,,START
102.0,pond.mp4,bob,swim,,START
103.0,pond.mp4,ann,swim,,STOP
104.0,pond.mp4,bob,swim,,STOP
105.0,pond.mp4,ann,blink,,POINT
106.0,pond.mp4,ann,dive,deep,STOP
107.0,pond.mp4,ann,dive,deep,START
108.0,pond.mp4,ann,dive,deep,START
108.5,pond.mp4,ann,dive,shallow,STOP
109.0,pond.mp4,ann,dive,deep,STOP
110.0,pond.mp4,ann,rest,,START
"""
PLAYERS = "player #1:E:/a.mp4;E:/b.mp4;E:/c.mp4|player #2:E:/d.mp4"
BORIS_8 = f"""\
Observation id,Source,Time offset (s),Media duration (s),Behavior,Start (s),Stop (s),Media file name
one,{PLAYERS},10,60.0;30.0;20.0|110.0,swim,65,75,E:/a.mp4
one,{PLAYERS},10,60.0;30.0;20.0|110.0,dive,100,101.5,E:/c.mp4
two,player #1:E:/e.mp4,0,50.0,dive,1,2,E:/e.mp4
"""
BORIS_AGGREGATED_7 = (
    "Media file\tBehavior\tStart (s)\tStop (s)\nb.mp4\tdive\t6,500\t7,000\na.mp4\tswim\t1,000\t2,000\n"
)


def read(name, text=None, **options):
    if text is not None:
        Path(name).write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
    found = read_ranges(name, **options)
    return [(one.video, one.start, one.end, one.label) for one in found.ranges], "\n".join(found.notes)


def test_boris_rows_are_paired_by_subject_and_the_offset_taken_off(here):
    ranges, notes = read("b.csv", BORIS_7)
    assert ranges == [("pond.mp4", 1, 3, "swim"), ("pond.mp4", 2, 4, "swim"), ("pond.mp4", 8, 9, "dive")]
    assert "STOP of dive (line 11), START of dive (line 12), STOP of dive (line 14)" in notes
    assert all(words in notes for words in ["START of rest (line 16)", "side.mp4", "Modifier 1"])
    assert [(one.subject, one.label) for one in read_ranges("b.csv").events][:3] == [
        ("ann", "swim"),
        ("bob", "swim"),
        ("ann", "blink"),
    ]
    assert read("b.csv", tiers="bob")[0] == [("pond.mp4", 2, 4, "swim")]


def test_boris_times_run_on_across_videos(here):
    ranges, notes = read("b.csv", BORIS_8)
    assert ranges == [
        ("E:/a.mp4", 55, 60, "swim"),
        ("E:/b.mp4", 0, 5, "swim"),
        ("E:/c.mp4", 0, 1.5, "dive"),
        ("E:/e.mp4", 1, 2, "dive"),
    ]
    assert "cut in two: line 2" in notes
    assert read("b.csv", tiers="two")[0] == ranges[-1:]


def test_a_length_that_boris_leaves_out_is_asked_for_or_measured(cli):
    Path("b.tsv").write_text(BORIS_AGGREGATED_7)
    assert "--length 'a.mp4=SECONDS'" in cli("convert", "b.tsv", "r.csv", status=1).err
    assert "6.5 s is not in b.mp4" in cli("convert", "b.tsv", "r.csv", "--length", "a.mp4=60", status=1).err
    assert "such as" in cli("convert", "b.tsv", "r.csv", "--length", "a.mp4", status=1).err
    cli("convert", "b.tsv", "r.csv", "--length", "a.mp4=5")
    assert read("r.csv")[0] == [("a.mp4", 1, 2, "swim"), ("b.mp4", 1.5, 2, "dive")]
    painted_videos.write(Path("a.mp4"), frames=100)
    assert read("b.tsv")[0][1] == ("b.mp4", 2.5, 3, "dive")


def write_eaf():
    eaf = Eaf()
    eaf.add_linked_file("file:///F:/x/sound.wav")
    eaf.add_linked_file("file:///F:/x/apes.mp4", "./apes.mp4", "video/mp4", time_origin=2000)
    eaf.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    for tier in ("hand", "groom"):
        eaf.add_tier(tier)
    eaf.add_tier("meaning", "gloss", parent="hand")
    eaf.add_annotation("hand", 500, 1500, "reach")
    eaf.add_annotation("hand", 3000, 4000, "")
    eaf.add_annotation("groom", 0, 250, "")
    eaf.add_ref_annotation("meaning", "hand", 1000, "give me")
    eaf.to_file("a.eaf")


def test_elan_tiers_are_asked_for_and_the_origin_is_added(here):
    write_eaf()
    with pytest.raises(UserError, match=re.escape("--tier which to read: hand (2), groom (1), meaning (1)")):
        read("a.eaf")
    with pytest.raises(UserError, match="has no tier 'foot'"):
        read("a.eaf", tiers="foot")
    ranges, notes = read("a.eaf", tiers="hand")
    assert ranges == [("apes.mp4", 2.5, 3.5, "reach")]
    assert "tiers not used: groom, meaning" in notes
    assert "no text are left out: tier hand, 3.000 s" in notes
    assert read("a.eaf", tiers=["G*", "meaning"])[0] == [
        ("apes.mp4", 2, 2.25, "groom"),
        ("apes.mp4", 2.5, 3.5, "give me"),
    ]
    with pytest.raises(UserError, match="line 1, column"):
        read("a.eaf", "<ANNOTATION_DOCUMENT")


def test_elan_subdivisions_with_no_times_of_their_own_are_named(here):
    write_eaf()
    eaf = Eaf("a.eaf")
    eaf.add_ref_annotation("meaning", "hand", 1000, "now")
    eaf.to_file("parts.eaf")
    ranges, notes = read("parts.eaf", tiers="meaning")
    assert not ranges
    assert "no times of their own are left out" in notes


def annotation(first, last, label, name="action", **more):
    value = {"ranges": [{"start": first, "end": last}], "timelinelabels": [label]}
    return {"result": [{"value": value, "from_name": name, "type": "timelinelabels"}], **more}


def task(*annotations, video="/data/upload/1/3d3ad63e-judo.mp4"):
    return {"data": {"video": video}, "annotations": annotations}


def test_label_studio_frames_count_from_1_at_a_rate_that_is_asked_for(here):
    old, new = annotation(1, 2, "old", updated_at="2025"), annotation(25, 48, "throw", updated_at="2026")
    tasks = [
        task(new, old, annotation(1, 2, "x", was_cancelled=True, updated_at="2027")),
        task(video="later.mp4"),
    ]
    with pytest.raises(UserError, match="--fps: the frameRate"):
        read("t.json", tasks)
    ranges, notes = read("t.json", fps=24)
    assert [one[1:] for one in ranges] == [(1, 2, "throw")]
    assert all(words in notes for words in ["skipped annotations (1)", "or latest (1)", "no annotation (1)"])
    assert read("t.json", [task(new, old | {"ground_truth": True})], fps=2)[0][0][1:] == (0, 1, "old")
    short = [
        {
            "video": "a.mp4",
            "action": [new["result"][0]["value"]],
            "sound": [{"start": 0.5, "end": 1, "labels": ["hum"]}],
        }
    ]
    assert read("t.json", short, fps=24, tiers="*")[0] == [("a.mp4", 0.5, 1, "hum"), ("a.mp4", 1, 2, "throw")]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ("[{", "not JSON"),
        ([3], "item 1 is no task"),
        ({"a": 1, "b": 2}, "is not from Label Studio, BORIS, ActivityNet or FERAL"),
        ([task(annotation(5, None, "x"))], "task 1, region 1: a range needs numbers"),
        (
            [task(annotation(1, 2, "x")), task(annotation(1, 2, "y", "mood"))],
            "--tier which to read: action, mood",
        ),
    ],
)
def test_faulty_tasks_name_the_cause(here, tasks, message):
    with pytest.raises(UserError, match=message):
        read("t.json", tasks, fps=24)


AWKWARD = 'path,start,end,label\na.mp4,0,2,=1+1\na.mp4,1,3.5,"<b>é, & --> ""q"""\na.mp4,3600,3601.2,\'\'=x\n'


@pytest.mark.parametrize("name", ["out.csv", "out.eaf", "out.json"])
def test_ranges_come_back_as_they_went(cli, name):
    ranges, _ = read("in.csv", AWKWARD)
    assert [one[3] for one in ranges] == ["=1+1", '<b>é, & --> "q"', "'=x"]
    cli("convert", "in.csv", name, "--fps", 10)
    assert read(name, fps=10)[0] == ranges


def test_labels_stay_text_and_elan_tiers_hold_no_overlap(cli):
    Path("in.csv").write_text(AWKWARD, "utf-8")
    for name in ("out.csv", "out.vtt", "out.eaf"):
        cli("convert", "in.csv", name)
    assert "a.mp4,0,2,'=1+1\n" in Path("out.csv").read_text()
    assert [(cue.start, cue.end, cue.raw_text) for cue in webvtt.read("out.vtt")][1:] == [
        ("00:00:01.000", "00:00:03.500", '&lt;b&gt;é, &amp; --&gt; "q"'),
        ("01:00:00.000", "01:00:01.200", "'=x"),
    ]
    assert {name: len(tier[0]) for name, tier in Eaf("out.eaf").tiers.items()} == {"events": 2, "events 2": 1}


def test_several_videos_and_another_folder(cli):
    Path("in.csv").write_text("video,start,end,label,probability\na.mp4,0,1,x,0.5\nb.mp4,1,2,y,0.25\n")
    Path("a.mp4").touch()
    assert "no place for these: probabilities" in cli("convert", "in.csv", "out/day.eaf").err
    assert read("out/day-a.eaf")[0] + read("out/day-b.eaf")[0] == [
        ("../a.mp4", 0, 1, "x"),
        ("b.mp4", 1, 2, "y"),
    ]
    assert "24 frames a second" in cli("convert", "in.csv", "t.json").err
    assert all("predictions" in one for one in json.loads(Path("t.json").read_text()))
    assert [one.probability for one in read_ranges("t.json", fps=24).ranges] == [0.5, 0.25]


def test_only_its_own_output_is_replaced(cli):
    Path("in.csv").write_text(AWKWARD, "utf-8")
    Path("coding.eaf").write_text("a month of work")
    for name in ("coding.eaf", "./in.csv", "out.docx"):
        cli("convert", "in.csv", name, status=1)
    assert (Path("coding.eaf").read_text(), Path("in.csv").read_text("utf-8")) == ("a month of work", AWKWARD)
    cli("convert", "in.csv", "out.eaf")
    cli("convert", "out.eaf", "own.csv")
    cli("convert", "in.csv", "own.csv")
    assert "is the input" in cli("convert", "own.csv", "own.csv", status=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' file names must be Unicode")
def test_a_name_that_is_not_utf8_is_found_as_predict_spells_it(here):
    Path("day").mkdir()
    for name in ("day/\udce9t\udce9.avi", "day/xfer.avi", "bell\a.avi"):
        Path(name).touch()
    rows = ("day/\\xe9t\\xe9.avi", "day\\xfer.avi", "bell\a.avi")
    Path("events.csv").write_text("path,start,end,label\n" + "".join(f"{row},0,1,walk\n" for row in rows))
    done = convert("events.csv", "out/events.csv")
    assert done.notes == []
    assert read_ranges("out/events.csv").videos[:2] == ["../day/\\xe9t\\xe9.avi", "../day/xfer.avi"]
    files = convert("events.csv", "cues.vtt").files
    assert [file.name for file in files] == ["cues-_t_.vtt", "cues-xfer.vtt", "cues-bell_.vtt"]
