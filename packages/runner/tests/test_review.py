"""`runner review`: what it writes, and what it says. The page itself is tested in test_review_page.py."""

import json
import re
from pathlib import Path

import pytest
from PIL import Image

import painted_videos
import vidsample
from review_pages import HEADER, write_recordings
from runner.review import write_review


@pytest.fixture(autouse=True)
def recordings(here):
    write_recordings()


def data_of(page):
    return json.loads(re.search(r'id="data">(.*)</script>', page.read_text(encoding="utf-8"))[1])


def copies():
    return sorted(Path("review/copies").glob("*.mp4"))


def test_a_copy_is_made_once_and_only_where_it_is_needed():
    (note,) = write_review("events.csv").notes
    assert note.code == "copied-videos"
    assert note.endswith("copies: b.avi")
    (copy,) = copies()
    made = copy.stat().st_mtime_ns
    write_review("events.csv")
    assert copy.stat().st_mtime_ns == made


def test_it_replaces_only_its_own_files(cli):
    cli("review", "events.csv", "--copy")
    assert len(copies()) == 2
    Path("review/saved.csv").write_text("mine")
    Path(mine := f"review/copies/{'0' * 24}.mp4").write_text("mine")
    cli("review", "events.csv")
    assert len(copies()) == 2  # that of b.avi, and the user's
    assert Path(mine).read_text() == Path("review/saved.csv").read_text() == "mine"
    Path("index.html").write_text("mine")
    cli("review", "events.csv", "--output", ".", status=1)
    assert Path("index.html").read_text() == "mine"


def test_a_missing_or_damaged_video_is_named_and_stops_nothing_else(cli):
    Path("disk").mkdir()
    Path("b.avi").rename("disk/b.avi")
    assert "b.avi can't be shown, but its events are kept" in cli("review", "events.csv").err
    Path("a #1.mp4").write_text("not a video")
    assert "a #1.mp4 can't be shown" in cli("review", "events.csv", "--video-folder", "disk").err
    assert "no video of events.csv can be read" in cli("review", "events.csv", status=1).err


def test_damage_is_named_and_shown(cli):
    Path("frames").mkdir()
    for number in range(90):
        Image.new("RGB", (32, 32), "white").save(f"frames/{number}.png")
    Path("frames/30.png").write_text("damaged")
    Path("events.csv").write_text(HEADER + "frames,0,1,walk,0.9,m,\n")
    assert "black at 1 to 2 s" in cli("review", "events.csv").err
    assert data_of(Path("review/index.html"))["videos"][0]["unreadable"] == [[1, 2, "damaged"]]


def test_frame_numbers_name_the_same_frames_of_a_folder():
    Path("frames").mkdir()
    for number in range(40):
        Image.fromarray(painted_videos.paint(number)).save(f"frames/{number}.png")
    Path("events.csv").write_text("path,start_frame,end_frame,label\nframes,10,19,walk\n")
    marks = data_of(write_review("events.csv", fps=10).path)["marks"]
    start = next(mark["start"] for mark in marks if mark["label"])
    (copy,) = copies()
    shown = vidsample.read_clip(copy, vidsample.FrameSkip(1), start=start + 0.001)
    assert painted_videos.painted_indices(shown) == [10]
