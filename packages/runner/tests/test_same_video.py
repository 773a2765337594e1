"""Two different videos are never taken for one, and one video under two names is never two."""

import os
from pathlib import Path, PureWindowsPath

import pytest

from dataset_files import make, write
from runner.annotations import Event, Record, join, locate, read_ranges, read_several, write_records
from runner.annotations.locating import same_video
from runner.annotations.names import as_path
from runner.annotations.scoring import score
from runner.datasets.walking import walk
from runner.errors import UserError
from runner.files import refuse_overwriting
from runner.files.identity import same_file


def marks(name, *videos):
    write(
        name, "path,start,end,label\n" + "".join(f"{video},{n},{n + 1},x\n" for n, video in enumerate(videos))
    )
    return name


def found(name):
    return locate(read_ranges(name)).found


def test_a_name_without_its_extension_fits_one_video(here):
    make("cage1.mp4", "cage1.csv", "cage1/results.txt", "day.02.avi", "both.mp4", "both.avi")
    assert found(marks("r.csv", "cage1", "day.02", "both")) == {
        "cage1": Path("cage1.mp4"),
        "day.02": Path("day.02.avi"),
    }
    assert score(marks("e.csv", "far/gone.mp4"), marks("t.csv", "gone")).scores.overall.f1 == 100


def test_events_beside_another_video_of_the_name_find_their_own(here):
    make("cam.mp4", "other/cam.mp4")
    guess = Event("cam.mp4", 0, 1, "x", origin="model", probability=0.5, model="m")
    write_records([Record("cam.mp4", [guess], model="m", size=Path("cam.mp4").stat().st_size)], "events.csv")
    Path("events.csv").rename("other/events.csv")
    assert found("other/events.csv") == {"cam.mp4": Path("cam.mp4")}
    Path("cam.mp4").unlink()
    assert "is another file" in locate(read_ranges("other/events.csv")).missing["cam.mp4"]
    with pytest.raises(UserError, match="share no video"):
        score("other/events.csv", marks("other/truth.csv", "cam.mp4"))


def test_without_a_size_a_models_path_to_two_files_is_refused_and_a_persons_is_noted(here):
    make("cam.mp4", "other/cam.mp4")
    write("other/events.csv", "video,start,end,label,probability,model\ncam.mp4,0,1,x,0.5,m\n")
    with pytest.raises(UserError, match=r"cam\.mp4 could be any of"):
        score("other/events.csv", marks("other/truth.csv", "cam.mp4"))
    assert [note.code for note in locate(read_ranges("other/truth.csv")).notes] == ["same-name"]


def test_a_path_is_not_shortened_into_the_folder_next_door(here):
    make("study/day2/cam.mp4", "study/up/a.mp4")
    assert found(marks("study/day2/r.csv", "day1/cam.mp4")) == {}
    make("study/day1/cam.mp4")
    assert found("study/day2/r.csv")["day1/cam.mp4"].samefile("study/day1/cam.mp4")
    assert (
        found(marks("study/up/r.csv", "/data/upload/1/3d3ad63e-a.mp4", "/data/upload/1/9f9f9f9f-a.mp4")) == {}
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        ("day1/cam.mp4", "day2/cam.mp4", False),
        ("day1/top/cam.mp4", "D:\\day2\\top\\cam.mp4", False),
        ("monday/cam.mp4", "tuesday/cam.mp4", False),
        ("/lab/films/monday/cam.mp4", "/lab/films/tuesday/cam.mp4", False),
        ("cam.avi", "cam.mp4", False),
        ("videos/cam.mp4", "C:\\Users\\ann\\films\\cam.mp4", True),
        ("../day1/cam.mp4", "study/day1/cam.mp4", True),
    ],
)
def test_videos_that_are_not_there_are_told_apart_by_their_paths(here, ours, theirs, same):
    files = read_several([marks("e.csv", ours), marks("t.csv", theirs)])
    assert len(join(files).records) == 2 - same


def test_a_video_that_is_there_is_not_one_of_another_folder_that_is_not(here):
    make("day1/cam.mp4")
    with pytest.raises(UserError, match="share no video"):
        score(marks("e.csv", "day2/cam.mp4"), marks("day1/truth.csv", "cam.mp4"))


def test_joined_files_keep_videos_of_one_name_apart_and_copies_together(here):
    make("day1/cam.mp4", "day2/cam.mp4")
    make("copy/cam.mp4", content=ascii(Path("day1/cam.mp4")))
    joined = join(read_several([marks(f"{folder}/r.csv", "cam.mp4") for folder in ("day1", "day2", "copy")]))
    assert list(joined.files.values()) == [Path("day1/cam.mp4"), Path("day2/cam.mp4")]


def test_two_names_of_one_video_in_a_file_are_one_record(here):
    make("a.mp4")
    scores = score(marks("e.csv", "a.mp4", "a.mp4"), marks("t.csv", "a", Path("a.mp4").absolute())).scores
    assert (scores.overall.true, scores.overall.f1) == (2, 100)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("C:\\Users\\ann\\a.mp4", "C:\\Users\\ann\\a.mp4"),
        ("file:///C:/my%20films/a.mp4", "C:\\my films\\a.mp4"),
        ("\\\\nas\\lab\\a.mp4", "\\\\nas\\lab\\a.mp4"),
        ("file://nas/lab/a.mp4", "\\\\nas\\lab\\a.mp4"),
    ],
)
def test_a_windows_path_keeps_its_drive_or_its_share(name, path):
    assert PureWindowsPath("D:/study") / as_path(name) == PureWindowsPath(path)


def test_a_drive_that_numbers_no_files_still_tells_them_apart(here, monkeypatch):
    make("day1/cam.mp4", "day2/cam.mp4")
    real_stat = os.stat

    def stat(path, **options):
        mode, _, *rest = real_stat(path, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(os, "stat", stat)
    assert not same_video(Path("day1/cam.mp4"), Path("day2/cam.mp4"))
    assert same_file("day1/cam.mp4", "day2/../day1/cam.mp4")
    assert walk(here).clips == ["day1/cam.mp4", "day2/cam.mp4"]
    refuse_overwriting("day1/cam.mp4", ["day2/cam.mp4"], overwrite=True)
