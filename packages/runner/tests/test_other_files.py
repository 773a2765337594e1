"""Files of annotations as other programs write them, and tables with less or more than the usual columns."""

import datetime as dt
import json
import re
import tracemalloc
from pathlib import Path

import pytest
from openpyxl import Workbook

import painted_videos
from runner.annotations import Watched, read_ranges
from runner.errors import UserError

BOUTS = [(2, 4.4, "groom"), (6, 7.2, "rear")]
TABLE = "".join(f"{start},{end},{label}\n" for start, end, label in BOUTS)
FRAMES = [next((label for start, end, label in BOUTS if start <= n / 5 < end - 1e-9), "") for n in range(40)]


def read(text, name="r.csv", **options):
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    return read_ranges(name, **options)


def bouts(found):
    return [(one.start, one.end, one.label) for one in found.events]


def codes(found):
    return {note.code for note in found.notes}


def test_a_file_that_names_no_video(here):
    text = "Behaviour start,Stop,Behaviour\n" + TABLE
    with pytest.raises(UserError, match="--column start=HEADING"):
        read(text)
    options = {"columns": {"start": "behaviour start"}}
    with pytest.raises(UserError, match=r"names no video\. Say which it is with --video"):
        read(text, **options)
    assert read(text, video="x.mp4", **options).videos == ["x.mp4"]
    Path("r.MOV").touch()
    found = read(text, "r_labels.csv", **options)
    assert (found.videos, bouts(found), codes(found)) == (["r.MOV"], BOUTS, {"video-by-name"})
    Path("r.avi").touch()
    with pytest.raises(UserError, match=r"which it is: r\.MOV, r\.avi"):
        read(text, **options)


def test_a_typed_video_leads_from_the_current_folder(cli):
    for name in ("cam.mp4", "notes/cam.mp4"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    assert read("start,end,label\n" + TABLE, "notes/r.csv", video="cam.mp4").videos == [
        str(Path("cam.mp4").absolute())
    ]


def test_any_heading_can_be_named_with_its_unit(cli):
    Path("r.csv").write_text("Film,From,To,What,label\na.mp4,10,21,groom,1\n")
    columns = [
        f"--column={one}"
        for one in ("path=Film", "start_frame=From", "end_frame=To", "label=What", "subject=Who")
    ]
    said = cli("convert", "r.csv", "out.csv", "--fps", 5, *columns).err
    assert bouts(read_ranges("out.csv")) == BOUTS[:1]
    assert ("columns not used: label" in said, "not used: --column subject" in said) == (True, True)
    assert "can't name 'lable'" in cli("convert", "r.csv", "out.csv", "--column", "lable=What", status=1).err
    assert "such as label=type" in cli("convert", "r.csv", "out.csv", "--column", "What", status=1).err


def test_a_vague_heading_of_the_labels_is_pointed_out(here):
    assert "label-column" in codes(read("video,start,end,Phase,Verhalten\na.mp4,1,2,day,groom\n"))
    found = read("video,start,end,Category,Behaviour name\na.mp4,1,2,self,groom\n")
    assert (found.events[0].label, codes(found)) == ("groom", {"unused-columns"})


def test_files_that_were_joined_end_to_end(here):
    first = "path,start,end,label\na.mp4,2,4.4,groom\n"
    second = '\ufeff"video","label",start_ms,end_ms,probability\na.mp4,rear,6000,7200,0.5\n'
    found = read(first + second + first)
    assert (bouts(found), [one.is_guess for one in found.events]) == (BOUTS, [False, True])


def test_subjects_raters_and_short_codes_are_kept_apart(here):
    text = (
        "path,start,end,label,Animal,Observer\na.mp4,1,2,r,m1,ann\na.mp4,1,2,r,m2,ann\na.mp4,1,2,R,m2,bob\n"
    )
    assert [(one.label, one.subject, one.rater) for one in read(text).events] == [
        ("R", "m2", "bob"),
        ("r", "m1", "ann"),
        ("r", "m2", "ann"),
    ]
    assert [one.subject for one in read(text, tiers="ann").events] == ["m1", "m2"]


def test_a_column_of_the_users_own_named_model_makes_no_guess(here):
    found = read("path,start,end,label,model\na.mp4,1,2,x,APP/PS1\n")
    assert (found.events[0].is_guess, found.notes) == (False, ["r.csv: columns not used: model"])


def test_very_wide_tables_cost_little_or_are_refused(here):
    rows = "".join(f"a.mp4,{n},{n + 1},x\n" for n in range(2000))
    with pytest.raises(UserError, match="too many columns"):
        read("path,start,end,label" + "," * 60_000 + "\n" + rows)
    tracemalloc.start()
    found = read("path,start,end,label" + "," * 16_000 + "\n" + rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(found.events), peak < 20 * 2**20) == (2000, True)


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_a_workbook_with_a_title_notes_and_several_sheets(here):
    table = [
        ["My study"],
        [],
        [None, "Start", "End", "Behaviour"],
        *([None, *bout, "a\tnote\nhere"] for bout in BOUTS),
    ]
    workbook(about=[["Coded in March"]], cage1=table).save("one.xlsx")
    Path("cage1.mp4").touch()
    found = read_ranges("one.xlsx")
    assert (found.videos, bouts(found), found.events[0].place) == (["cage1.mp4"], BOUTS, "sheet cage1, row 4")
    assert "not used: about" in " ".join(found.notes)
    workbook(ann=table, bob=table[:-1]).save("two.xlsx")
    with pytest.raises(UserError, match="--tier which to read: ann, bob"):
        read_ranges("two.xlsx", video="a.mp4")
    assert bouts(read_ranges("two.xlsx", video="a.mp4", tiers="bob")) == BOUTS[:1]


@pytest.mark.parametrize(
    ("start", "end", "forms", "seconds"),
    [
        (
            dt.time(1, 15),
            dt.timedelta(hours=25, minutes=30),
            ("h:mm", "[h]:mm:ss"),
            (75, 1530),
        ),  # typed 1:15, 25:30
        (dt.time(0, 1, 15, 500_000), dt.time(1, 15), ("mm:ss.0", "h:mm:ss"), (75.5, 4500)),
        (0.1 + 0.2, "1:15", ("General", "@"), (0.3, 75)),
    ],
)
def test_times_in_a_workbook_mean_what_was_typed(here, start, end, forms, seconds):
    book = workbook(s=[["path", "start", "end", "label"], ["a.mp4", start, end, 7]])
    book["s"]["B2"].number_format, book["s"]["C2"].number_format = forms
    book.save("r.xlsx")
    assert bouts(read_ranges("r.xlsx")) == [(*seconds, "7")]


def flags(label, on="1", off="0", delimiter=","):
    return delimiter.join(on if label == one else off for one in ("groom", "rear"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (",background,groom,rear", lambda n, label: f"{n},{int(not label)},{flags(label)}"),
        ('"","groom","rear"', lambda n, label: f'"{n + 1}",{flags(label)}'),
        ("groom,rear", lambda _, label: flags(label, "TRUE", "FALSE")),
        ("time\tgroom\trear", lambda n, label: f"{n / 5:.3f}\t" + flags(label, delimiter="\t")),
        ("Frame,nose_x,groom,rear", lambda n, label: f"{n},{n * 1.5},{flags(label, '1.0', '')}"),
        ("Time;Behaviour", lambda n, label: f"{n / 5};{label}".replace(".", ",")),
        ("frame,label", lambda n, label: f"{n},{label or 'background'}"),
    ],
)
def test_a_row_for_each_frame(here, header, row):
    found = read("\n".join([header, *map(row, range(40), FRAMES)]), video="a.mp4", fps=5)
    assert (bouts(found), found.records["a.mp4"].watched) == (BOUTS, (Watched(0, 8),))


def test_frames_that_are_unlabelled_or_missing_were_not_watched(here):
    rows = [f"{n},{-1 if n < 5 else int(n < 25)}" for n in (*range(10), *range(20, 30))]
    painted_videos.write(Path("r.mp4"))  # at 25 frames a second
    found = read("\n".join(["frame,groom", *rows]))
    assert bouts(found) == [(0.2, 0.4, "groom"), (0.8, 1, "groom")]
    assert found.records["r.mp4"].watched == (Watched(0.2, 0.4), Watched(0.8, 1.2))


def test_rows_with_one_time_are_points_unless_they_start_and_stop(here):
    found = read("video,time,event,probability\na.mp4,3.2,peck,\na.mp4,8,hop,0.9\n")
    assert (bouts(found), [one.is_guess for one in found.events]) == (
        [(3.2, 3.2, "peck"), (8, 8, "hop")],
        [False, True],
    )
    text = "video,time,behavior,what\na.mp4,2,groom,Start\nb.mp4,3,groom,Start\n"
    text += "a.mp4,4.4,groom,Stop\nb.mp4,5,groom,Stop\n"
    with pytest.raises(UserError, match="--column 'status=what'"):
        read(text)
    assert bouts(read(text, columns={"status": "what"})) == [BOUTS[0], (3, 5, "groom")]


def test_slips_in_a_table_of_steps_or_points(here):
    assert len(read("frame,label\n0,sit down\n1,sit\xa0down\n2,\n", video="a.mp4", fps=5).events) == 1
    with pytest.raises(UserError, match="line 22: rear is 'x'; write 0 or 1"):
        read(
            "groom,rear,frame\n" + "".join(f"1,{'x' if n == 20 else 0},{n}\n" for n in range(30)),
            video="a.mp4",
            fps=5,
        )
    with pytest.raises(UserError, match="line 5: the label is empty"):
        read("time,event\n3.2,peck\n3.9,peck\n8,hop\n15.1,\n", video="a.mp4")


def test_a_list_of_clips_with_their_lengths_is_no_table_of_points(here):
    found = read("path,label,frames\na.mp4,x,120\nb.mp4,y,80\n", whole_clips=True)
    assert [one.extra for one in found.events] == [{"whole": "yes"}] * 2


def test_activitynet_feral_and_a_list_of_events(here):
    segments = [{"segment": [start, end], "label": label} for start, end, label in BOUTS]
    database = {
        "a": {"subset": "training", "duration": 9.5, "annotations": segments},
        "quiet": {"subset": "training", "annotations": []},
        "withheld": {"subset": "testing", "annotations": []},
    }
    found = read({"database": database}, "r.json")
    assert (bouts(found), found.records["a"].duration) == (BOUTS, 9.5)
    assert [one.says_watched for one in found.records.values()] == [False, True, False]
    assert read_ranges("r.json", tiers="training").videos == ["a", "quiet"]
    names = ["", "groom", "rear"]
    feral = {
        "class_names": {"0": "other", "1": "groom", "2": "rear"},
        "labels": {"a.mp4": list(map(names.index, FRAMES))},
    }
    assert bouts(read(feral, "r.json", fps=5))[:3] == [(0, 2, "other"), BOUTS[0], (4.4, 6, "other")]
    several = {"class_names": {"0": "sit", "1": "chew"}, "labels": {"a.mp4": [[1, 0], [1, 1], [0, 0]]}}
    assert bouts(read(several, "r.json", fps=1)) == [(0, 2, "sit"), (1, 2, "chew")]
    events = [
        {"video": "a.mp4", "start": start, "end": end, "label": label, "error": None}
        for start, end, label in BOUTS
    ]
    assert bouts(read(events, "r.json")) == BOUTS


@pytest.mark.parametrize(
    ("name", "text", "way"),
    [
        ("a.annot", "Bento annotation file\nMovie file(s): a.mp4\n", "is from BENTO; copy its bouts"),
        ("a.csv", "#4\nacts (NOMINAL,true,)\n00:00:02:000,00:00:04:400,x\n", "is from Datavyu"),
        ("a.csv", '# Exported using VGG Image Annotator\n1_0,"[""a.mp4""]",0\n', "is from VIA"),
        (
            "a.csv",
            'annotation_id,annotator,id,video,videoLabels\n1,1,1,a.mp4,"[]"\n',
            "export the project as JSON",
        ),
        ("a.csv", "video,trial,correct\na.mp4,7,1\na.mp4,9,0\n", "needs a header row"),
        ("a.json", '{"database": {"a": {}}}', "is no ActivityNet file: it lacks 'annotations'"),
        ("a.json", '{"class_names": {"0": "x"}, "labels": {"a.mp4": [0, 4]}}', "has the class 4"),
        ("a.boris", '{"observations": {}}', "is no BORIS project"),
    ],
)
def test_what_cannot_be_read_is_told_the_way(here, name, text, way):
    with pytest.raises(UserError, match=re.escape(way)):
        read(text, name, fps=5)


def test_label_studio_tasks_have_their_own_rates(here):
    def task(video, fps):
        value = {"ranges": [{"start": 2 * fps + 1, "end": 4 * fps}], "timelinelabels": ["x"]}
        result = [{"type": "timelinelabels", "from_name": "l", "value": value}]
        return {"data": {"video": video, "fps": fps}, "annotations": [{"result": result}], "predictions": [9]}

    empty = {"data": {"video": "c.mp4"}, "annotations": [{"result": []}]}
    found = read([task("a.mp4", 25), task("b.mp4", 50), empty], "t.json")
    assert (bouts(found), found.records["c.mp4"].watched) == ([(2, 4, "x")] * 2, (Watched(),))
    with pytest.raises(UserError, match="the task's fps is 50, but --fps is 25"):
        read_ranges("t.json", fps=25)


def test_elan_with_a_licence_bare_parts_and_no_video(here):
    text = """<ANNOTATION_DOCUMENT FORMAT="2.6" VERSION="2.6"><LICENSE>CC</LICENSE>
    <HEADER><PROPERTY>nameless</PROPERTY></HEADER><TIME_ORDER>
    <TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="2000"/><TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="4400"/>
    </TIME_ORDER>
    <TIER TIER_ID="acts" PARTICIPANT="m1">
    <ANNOTATION><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="a" TIME_SLOT_REF2="b">
    <ANNOTATION_VALUE>groom</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
    found = read(text, "a.eaf", video="x.mp4")
    assert (bouts(found), found.records["x.mp4"].subjects, found.notes) == (BOUTS[:1], ("m1",), [])
