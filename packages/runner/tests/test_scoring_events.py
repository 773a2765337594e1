"""`runner score`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import painted_videos
from runner.annotations.scoring import score
from runner.errors import UserError

TRUTH = "path,start,end,label\na.mp4,0,10,walk\na.mp4,10,14,Sit down\na.mp4,14,20,active\nb.mp4,0,6,walk\n"
EVENTS = """video,start,end,label,probability,model,error
day/a.mp4,0,8,walk,0.9,m,
day/a.mp4,8,10,unknown,0.3,m,
day/a.mp4,10,14,sit_down,0.8,m,
day/a.mp4,14,20,walk,0.4,m,
day/c.mp4,0,5,walk,0.9,m,
"""


def write(events, truth):
    Path("events.csv").write_text(events)
    Path("truth.csv").write_text(truth)
    return "events.csv", "truth.csv"


def test_the_table_and_the_json(cli):
    files = write(EVENTS, TRUTH)
    result = json.loads(cli("score", *files, "--ignore", "active", "--unmarked", "skip", "--json").out)
    assert (result["unmarked"], result["seconds"], list(result["classes"])) == (
        "skip",
        20,
        ["Sit down", "walk"],
    )
    assert [result["overall"][key] for key in ("frame_accuracy", "precision", "f1", "true")] == [
        60,
        100,
        80,
        3,
    ]
    assert all(words in "\n".join(result["notes"]) for words in ["day/c.mp4", "missed: b.mp4", "no event: 1"])
    printed = cli("score", *files)
    assert "overall 46.2 66.7 50.0 57.1 4 3 1.50" in " ".join(printed.out.split())
    assert "Only labelled time counts" in cli("score", *files, "--unmarked", "skip").out
    assert "Never found: active" in printed.err
    assert "is background" in cli("score", *files, "--unmarked", "background").out
    assert json.loads(cli("score", *files, "--only", "sit down", "--json").out)["overall"]["f1"] == 100
    assert json.loads(cli("score", *files, "--overlap", 0.9, "--json").out)["overall"]["matched"] == 1
    assert "neither file has the label 'activ'" in cli("score", *files, "--ignore", "activ", status=1).err
    assert "at most 1" in cli("score", *files, "--overlap", 25, status=1).err


def rows(*videos):
    return "path,start,end,label\n" + "".join(
        f"{video},{10 * n},{10 * n + 1},x\n" for n, video in enumerate(videos)
    )


def test_videos_of_one_name_are_told_apart_by_their_folders(here):
    files = write(rows("v/day2/a.mp4", "v/day1/a.mp4"), rows("D:\\day2\\a.mp4", "D:\\day1\\a.mp4"))
    assert score(*files).scores.overall.f1 == 100
    with pytest.raises(UserError, match="can't tell which videos"):
        score(*write(rows("day1/a.mp4", "day2/a.mp4"), rows("a.mp4")))
    with pytest.raises(UserError, match="share no video"):
        score(*write(rows("20240101-a.mp4"), rows("20240102-a.mp4")))


def test_files_that_are_there_decide_which_video_is_which(here):
    for day in ("day1", "day22"):
        Path(day).mkdir()
        Path(day, "a.mp4").write_text(day)
    Path("day1/truth.csv").write_text(rows("a.mp4"))
    write(rows("day1/a.mp4", "day22/a.mp4"), rows("day22/a.mp4"))
    assert score("events.csv", "day1/truth.csv").scores.overall.f1 == 100
    with pytest.raises(UserError, match="share no video"):
        score("truth.csv", "day1/truth.csv")


def test_a_class_named_unknown_is_told_from_no_class(here):
    files = write(rows() + "a.mp4,0,1,unknown\na.mp4,5,6,(unknown)\n", rows() + "a.mp4,0,1,unknown\n")
    assert score(*files).scores.overall.f1 == 100


def test_the_commands_load_nothing_heavy(here):
    write(rows("a.mp4"), rows("a.mp4"))
    painted_videos.write(Path("a.mp4"))
    program = """
import sys
from runner.cli import app
commands = ["score events.csv truth.csv", "convert events.csv out.eaf", "summarize events.csv"]
for command in [*commands, "review events.csv"]:
    app(command.split(), standalone_mode=False)
assert not {"torch", "dvc", "matplotlib", "sklearn", "scipy", "openpyxl"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_event_that_the_reviewer_deleted_is_false_where_every_second_is_labelled(here):
    found = "path,start,end,label\na.mp4,0,10,walk\na.mp4,10,20,sit\na.mp4,20,22,walk\n"
    reviewed = "path,start,end,label,status\na.mp4,0,10,walk,accepted\na.mp4,10,20,sit,accepted\n"
    scores = score(*write(found, reviewed + "a.mp4,20,22,,deleted\n")).scores
    assert (scores.unmarked, scores.seconds, list(scores.classes)) == ("watched", 22, ["sit", "walk"])
    assert (scores.overall.found, scores.overall.matched, scores.overall.true) == (3, 2, 2)
    assert scores.overall.frame_accuracy == pytest.approx(100 * 20 / 22)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([{"data": {"video": "a.mp4"}, "annotations": [], "predictions": [7]}], "nothing is annotated"),
        ([{"data": {"video": "a.mp4"}, "annotations": []}], "none of its tasks"),
    ],
)
def test_json_without_annotations_is_refused_and_not_scored_as_all_missed(here, items, message):
    Path("events.json").write_text(json.dumps(items))
    with pytest.raises(UserError, match=message):
        score("events.json", write("", TRUTH)[1])


HEADER = "path,start,end,label,subject,status\n"


def both(cli, events, truth, *options):
    return json.loads(cli("score", *write(HEADER + events, HEADER + truth), "--json", *options).out)


def test_a_truth_that_does_not_say_what_was_watched_gets_both_readings(cli):
    events = [f"a.mp4,{start},{start + 20},x\n" for start in range(0, 120, 20)]
    for half in (events[:3], events[3:]):
        result = both(cli, "".join(events), "".join(half))
        assert [round(one["overall"]["f1"]) for one in (result, result["labelled_only"])] == [67, 100]
    printed = cli("score", "events.csv", "truth.csv").out
    assert "watched in 1 of 1 video." in printed
    assert "If only the labelled time was watched" in printed
    said = both(cli, "".join(events), "".join(half) + "a.mp4,60,120,,,watched\n")
    assert (said["unmarked"], said["overall"]["f1"], said["labelled_only"]) == ("watched", 100, None)


def test_false_events_in_a_quiet_video_count_and_its_length_is_measured(cli):
    painted_videos.write(Path("quiet.mp4"))  # of 1.6 s
    result = both(
        cli, "a.mp4,0,4,fall\nquiet.mp4,0,0.4,fall\nquiet.mp4,1,1.4,fall\n", "a.mp4,0,4,fall\nquiet.mp4\n"
    )
    for reading in filter(None, (result, result["labelled_only"])):
        assert (reading["seconds"], reading["overall"]["count_error"], reading["overall"]["found"]) == (
            5.6,
            1,
            3,
        )


def test_subjects_are_scored_apart_where_both_sides_name_them(cli):
    truth = "a.mp4,0,4,x,m1\na.mp4,6,6,peck,m2\n"
    assert both(cli, "a.mp4,0,4,x,M2\na.mp4,6.5,6.5,peck,m2\n", truth)["overall"]["matched"] == 1
    pooled = both(cli, "a.mp4,0,4,x\na.mp4,6.5,6.5,peck\n", truth)
    assert (pooled["overall"]["matched"], "scored together" in pooled["notes"][0]) == (2, True)
    assert both(cli, "a.mp4,6.5,6.5,peck\n", truth, "--tolerance", 0.2)["overall"]["matched"] == 0
    assert "m9 in a.mp4" in " ".join(both(cli, "a.mp4,0,4,x,m1\na.mp4,0,4,x,m9\n", truth)["notes"])
    write(HEADER + "a.mp4,0,4,x,left\n", HEADER + truth)
    assert "give them the same names" in cli("score", "events.csv", "truth.csv", status=1).err


def test_guesses_are_no_truth(cli):
    assert "only a model's guesses" in cli("score", *write(EVENTS, EVENTS), status=1).err
