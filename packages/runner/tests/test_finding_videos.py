"""Each video below a folder counts once."""

import shutil
from pathlib import Path

import pytest

from runner.datasets.loading import load_unlabelled


def found(*places):
    dataset = load_unlabelled(places)
    names = [clip.path.as_posix() for clip in dataset.clips]
    return names, {
        note.code: [Path(name).as_posix() for name in dataset.details[note]] for note in dataset.notes
    }


@pytest.fixture
def day(videos):
    Path("day").mkdir()
    shutil.copy(videos / "left/00.mp4", "day/cam.mp4")


@pytest.mark.symlinks
def test_a_link_to_a_video_is_not_a_second_video(day):
    Path("day/a-link.mp4").symlink_to("cam.mp4")
    assert found("day") == (["day/cam.mp4"], {"same-file": ["day/a-link.mp4"]})


def test_a_video_that_is_named_twice_counts_once_but_a_copy_is_a_video(day):
    shutil.copy("day/cam.mp4", "day/copy.mp4")
    assert found("day", "day/../day/cam.mp4")[0] == ["day/cam.mp4", "day/copy.mp4"]


def test_a_review_pages_copies_are_no_videos_of_the_users(day):
    for folder in ("day/review/copies", "day/copies"):
        Path(folder).mkdir(parents=True)
        shutil.copy("day/cam.mp4", folder)
    Path("day/review/index.html").touch()
    names, notes = found("day")
    assert (names, notes["review-copies"]) == (["day/cam.mp4", "day/copies/cam.mp4"], ["day/review/copies"])
