"""Tables, and the ranges and times in them, as people type and save them."""

import os
import re
from pathlib import Path

import pytest

from runner.annotations import Unreadable, Watched, read_ranges
from runner.annotations.locating import VideoFinder
from runner.errors import UserError

CLEAN = "path,start,end,label\na.mp4,1.5,75,walk\na.mp4,75,3700.25,sit down\n"
RANGES = [("a.mp4", 1.5, 75, "walk"), ("a.mp4", 75, 3700.25, "sit down")]


def read(text, **options):
    Path("r.csv").write_bytes(text.encode())
    return read_ranges("r.csv", **options)


def ranges(text, **options):
    return [(one.video, one.start, one.end, one.label) for one in read(text, **options).ranges]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'My "study, 2024\n\n' + CLEAN + ",,,\n",
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5").replace("3700.25", "3.700,25"),
        CLEAN.replace(",", "\t").replace("3700.25", "3,700.25"),
        CLEAN.replace(",", " , ").replace("walk", '"walk" '),
        "Behaviour,File name,Offset (s),time_start\n"
        "sit\xa0down,a.mp4,1:01:40.25,1:15\nwalk,./a.mp4,75 s,00:01.5\n",
        "video,startMs,duration,label\na.mp4,1500,73.5,walk\na.mp4,75000,3625.25,sit down\n",
        "video,start_frame,end_frame,fps,label\na.mp4,6,299,4,walk\na.mp4,300,14800,4,sit down\n",
        "path,from,to,label\na.mp4,0:01.5,1:15,walk\na.mp4,1:15,61:40.25,sit down\n",
        'path,start,end,label,note\na.mp4,1.5,75,walk,"two\nlines, here"\n'
        'a.mp4,75,3700.25,sit down,5" tall\n',
    ],
)
def test_ranges_as_people_save_them(here, text):
    assert ranges(text) == RANGES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label", "what", "line 1 has 'path', 'start', 'end', 'what', but no label"),
        ("end", "x", "has the column 'start', but none for the end"),
        ("start,end", "from,to", "'from' could hold seconds or frames"),
        ("start,end", "start_index,end_index", "could hold seconds or frames"),
        ("start,end", "first_frame,last_frame", "give their rate with --fps"),
        ("1.5", "80", "line 2: the end, 75, is before the start, 80"),
        ("1.5", "-1", "line 2: start is -1"),
        ("1.5", "nan", "line 2: start is 'nan'"),
        ("1.5", "0:75", "line 2: start is '0:75'"),
        ("1.5", "", "line 2: the start is empty"),
        ("1.5,75", ",", "line 2: the start and the end are empty"),
        ("1.5", "1,5", "line 2: more cells than the header"),
        ("3700.25", '"3,700"', "line 3: '3,700' could be 3.700 or 3700"),
        ("75,3700.25", '"75,5",3.700', "line 3: '75,5' has a decimal comma and '3.700' a point"),
        ("3700.25", "1700000000", "line 3: end is 1700000000"),
        ("walk", "", "line 2: the label is empty"),
        ("walk", "Sit_down.", "line 3: the label 'sit down' was spelled 'Sit_down.' before"),
        ("walk", '"walk', 'line 2: a " opens a cell'),
        (CLEAN, "", "is empty"),
    ],
)
def test_a_faulty_table_names_the_cause(here, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    "notes", [['"open', "", ""], ['"open', "", 'close"'], ['"open', '"again', ""], ['"'] + [""] * 20000]
)
def test_a_stray_quote_in_an_unused_column_loses_no_rows_in_silence(here, notes):
    rows = "".join(f"{number}.mp4,a,{note}\n" for number, note in enumerate(["", *notes]))
    Path("t.csv").write_text("path,label,note\n" + rows)
    with pytest.raises(UserError, match='line 3: a " opens a cell'):
        read_ranges("t.csv", whole_clips=True)


def test_unused_and_doubled_columns_are_named(here):
    table = "class,path,start,end,label,,status,empty,Label\nx,a.mp4,1,2,walk,y,done,,walk\n"
    assert read(table).notes == ["r.csv: columns not used: class, column 6, Label, status"]
    assert ranges(table) == [("a.mp4", 1, 2, "walk")]
    with pytest.raises(UserError, match="columns 5 and 9 are both headed"):
        read(table + "x,a.mp4,2,3,walk,,,,run\n")


def test_whatever_is_left_out_is_named(here):
    more = "a.mp4,75,3700.25,sit down\na.mp4,3,3,blink\na.mp4,70,80,run\nquiet.mp4\n"
    found = read(CLEAN + more + "a.mp4,79,81,run\n", fps=25, tiers="x")
    assert [one.label for one in found.ranges] == ["walk", "run", "sit down", "run"]
    assert [one.label for one in found.points] == ["blink"]
    assert found.videos == ["a.mp4", "quiet.mp4"]
    for words in [
        "count once: line 4",
        "run (line 8 with line 6)",
        "--fps",
        "--tier",
    ]:
        assert words in "\n".join(found.notes)


def test_predictions_and_corrections(here):
    found = read("video,start,end,label,probability,model,error\na.mp4,1,2,'=x,0.5,m,\nb.mp4,,,,,m,damaged\n")
    assert [(one.label, one.probability) for one in found.ranges] == [("=x", 0.5)]
    assert found.ranges[0].is_guess
    assert found.records["b.mp4"].unreadable == (Unreadable(cause="damaged"),)
    saved = (
        "path,start,end,label,status\na.mp4,1,2,,deleted\na.mp4,3,4,x,Deleted\na.mp4,5,6,'tis,unreviewed\n"
    )
    deleted = (Watched(1, 2, status="deleted"), Watched(3, 4, status="deleted", label="x"))
    assert read(saved).records["a.mp4"].watched == deleted
    assert [(one.label, one.origin) for one in read(saved).ranges] == [("'tis", "model")]
    with pytest.raises(UserError, match="line 3: status must be one of"):
        read(saved.replace("Deleted", "rejected"))


@pytest.mark.posix("Windows has no named pipes among its files")
def test_what_is_no_text_file_is_refused_without_reading_it(here):
    os.mkfifo("pipe.csv")
    for name in ("a.zip", "a.xls", "a.xlsx", "latin.csv"):
        Path(name).write_bytes(b"caf\xe9")
    causes = {
        "pipe.csv": "a pipe",
        "a.zip": "unpack it",
        "a.xls": "as CSV",
        "a.xlsx": "can't be read as a workbook",
        "latin.csv": "not UTF-8",
        ".": "a folder",
    }
    for name, cause in (causes | {"gone.eaf": "no file"}).items():
        with pytest.raises(UserError, match=cause):
            read_ranges(name)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("a b.mp4", "study/a b.mp4"),
        ("typed.mp4", "typed.mp4"),
        ("~old.avi", "study/~old.avi"),
        ("C:\\Users\\x\\day1\\a b.mp4", "study/day1/a b.mp4"),
        ("file:///F:/coding/a%20b.mp4", "study/a b.mp4"),
        ("/data/upload/1/3d3ad63e-a_b.MP4", "study/a b.mp4"),
        ("/data/local-files/?d=x/day1/a%20b.mp4", "study/day1/a b.mp4"),
        ("/gone/far.mp4", "disk/far.mp4"),
    ],
)
def test_a_video_is_found_from_another_machines_path(here, name, path):
    touch("a b.mp4", "study/a b.mp4", "study/day1/a b.mp4", "study/~old.avi", "typed.mp4", "disk/far.mp4")
    located = VideoFinder(Path("study/r.csv"), [Path("disk")]).search([name])
    assert located.found == {name: Path(path)}
    assert bool(located.notes) == (not path.endswith(name))


def test_one_video_is_never_taken_for_another(here):
    touch("study/a.mp4", "study/20240101-cam.mp4")
    for names in (["day1/a.mp4", "day2/a.mp4"], ["20240102-cam.mp4"]):
        assert VideoFinder(Path("study/r.csv")).search(names).found == {}
    assert list(VideoFinder(Path("study/r.csv")).search(["a.mp4", "day2/a.mp4"]).found) == ["a.mp4"]
    with pytest.raises(UserError, match=re.escape(f"x/b.mp4: looked for b.mp4 in {here / 'study'}, {here}")):
        VideoFinder(Path("study/r.csv")).search(["x/b.mp4"]).require(Path("study/r.csv"))
