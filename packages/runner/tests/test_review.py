"""`runner review`, and its page in a real browser."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import painted_videos
import vidsample
from runner.annotations import find_videos, read_ranges
from runner.datasets.loading import load_support
from runner.review import write_review

HEADER = "video,start,end,label,probability,model,error\n"
EVENTS = HEADER + (
    "a #1.mp4,1,3,walk,0.9,m,\n"
    "a #1.mp4,3,5,sit,0.2,m,\n"
    "a #1.mp4,6,8,walk,0.4,m,\n"
    "b.avi,1,2,unknown,0.3,m,\n"
    "b.avi,2,3,sit,0.8,m,\n"
)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def recordings(here):
    painted_videos.write(Path("a #1.mp4"), frames=250)
    painted_videos.write(Path("b.avi"), "mpeg4", frames=100)
    Path("events.csv").write_text(EVENTS)


@pytest.fixture
def page(browser, recordings):
    """An offline tab. An error in its scripts fails the test."""
    context = browser.new_context(offline=True)
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert not errors


def show(page, events="events.csv"):
    page.goto(write_review(events).path.absolute().as_uri())


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page, path="elsewhere/saved.csv"):
    """The rows of the saved CSV, as the package reads them."""
    with page.expect_download() as download:
        press(page, "Control+s")
    download.value.save_as(path)
    saved = read_ranges(path)
    rows = [(Path(one.video).name[0], *one[1:4], one.status) for one in saved.ranges + saved.background]
    return sorted(rows)


def frame_on_screen(page):
    """The number that is painted on the frame that the browser shows."""
    page.wait_for_function("video.readyState >= 2 && !video.seeking")
    page.locator("#video").evaluate(
        "v => Object.assign(v.style, {width: '256px', height: '192px', bottom: 0})"
    )
    page.locator("#video").screenshot(path="frame.png")
    return painted_videos.painted_indices([np.asarray(Image.open("frame.png").convert("RGB"))])[0]


def test_correcting_by_keyboard(page):
    show(page)
    expect(page.locator(".row .verdict")).to_have_text(["20%", "30%", "40%", "80%", "90%"])
    press(page, "2 Enter")  # sit becomes walk
    press(page, "Enter")  # unknown is no action
    press(page, "x")
    press(page, "[ ArrowRight ArrowRight i ] Shift+ArrowRight ArrowLeft o")
    press(
        page,
        "] ArrowRight Shift+ArrowLeft Shift+ArrowLeft Shift+ArrowLeft Shift+ArrowLeft n Shift+ArrowRight l",
    )
    page.keyboard.type("=new, <i>")
    press(page, "Enter")
    expect(page.locator("#reviewed")).to_have_text("5 of 6 reviewed")
    corrected = [
        ("a", 1, 3, "walk", "unreviewed"),
        ("a", 3, 5, "walk", "corrected"),
        ("a", 6, 8, "", "deleted"),
        ("b", 0, 1, "=new, <i>", "added"),
        ("b", 1, 2, "", "deleted"),
        ("b", 2.2, 3.9, "sit", "corrected"),
    ]
    assert save(page) == corrected
    assert ',"\'=new, <i>",' in Path("elsewhere/saved.csv").read_text()
    page.reload()
    assert save(page) == corrected

    # The file finds its videos from anywhere, and can be reviewed further.
    os.chdir("elsewhere")
    saved = read_ranges("saved.csv")
    assert [path.name for path in find_videos(saved.videos, saved.path).values()] == ["a #1.mp4", "b.avi"]
    support = load_support("saved.csv")
    assert sorted(clip.label for clip in support.clips) == ["=new, <i>", "sit", "walk"]
    assert (len(support.background), len(support.unreviewed)) == (2, 1)
    show(page, "saved.csv")
    press(page, "Enter")
    assert save(page) == [("a", 1, 3, "walk", "accepted"), *corrected[1:]]


def test_neighbours_give_way_and_undo_takes_all_back(page):
    show(page)
    before = save(page)
    press(page, "[ Shift+ArrowLeft i")
    assert save(page)[:2] == [("a", 1, 2, "walk", "unreviewed"), ("a", 2, 5, "sit", "corrected")]
    press(page, "Shift+ArrowRight s")
    assert save(page)[1:3] == [("a", 2, 3, "sit", "corrected"), ("a", 3, 5, "sit", "corrected")]
    press(page, "ArrowUp j x")
    assert save(page)[1] == ("a", 2, 5, "", "deleted")
    press(page, "ArrowUp ArrowUp [ Shift+ArrowRight n Shift+ArrowRight 2")
    after = save(page)
    assert after[1:4] == [
        ("a", 2, 3, "", "deleted"),
        ("a", 3, 4, "walk", "added"),
        ("a", 4, 5, "", "deleted"),
    ]
    press(page, "z z z z Control+z")
    assert save(page) == before
    press(page, "Shift+Z " * 5)
    assert save(page) == after


def test_the_mouse_trims_and_accepts(page):
    show(page)
    box = page.locator("#detail").bounding_box()  # it shows all 10 s
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.55, box["y"] + 50)
    page.mouse.up()
    page.mouse.click(box["x"] + box["width"] * 0.7, box["y"] + 50)
    page.get_by_role("button", name="Accept").click()
    assert save(page)[1:3] == [
        ("a", 3, pytest.approx(5.5, abs=0.02), "sit", "corrected"),
        ("a", 6, 8, "walk", "accepted"),
    ]


def test_the_browser_shows_the_frame_of_that_time(page):
    Path("events.csv").write_text(HEADER + "a #1.mp4,3.02,5,sit,0.2,m,\nb.avi,2.02,3,sit,0.8,m,\n")
    show(page)
    press(page, "[")
    assert frame_on_screen(page) == 75
    press(page, "ArrowDown [")
    assert frame_on_screen(page) == 50
    Path("review").rename("moved")  # alone, and deeper: the page falls back on the video's whole path
    Path("deeper").mkdir()
    page.goto(Path("moved").rename("deeper/moved").absolute().joinpath("index.html").as_uri())
    press(page, "ArrowUp [")
    assert frame_on_screen(page) == 75


def test_labels_stay_text_and_a_persons_labels_stay_examples(page):
    label = "</script><img src=x onerror=alert(1)> $data"
    Path("mine.csv").write_text(f"path,start,end,label\nb.avi,1,3,{label}\nb.avi,2,4,unknown\na #1.mp4\n")
    show(page, "mine.csv")
    expect(page.locator(".row b")).to_have_text([label, "unknown"])
    assert page.locator("img").count() == 0
    press(page, "ArrowDown Enter")
    assert save(page) == [("b", 1, 3, label, ""), ("b", 2, 4, "unknown", "accepted")]
    assert len(read_ranges("elsewhere/saved.csv").videos) == 2


def test_unsaved_corrections_outlive_a_new_page(page):
    show(page)
    press(page, "2")
    Path("events.csv").write_text(EVENTS.replace("0.9", "0.95"))
    show(page)
    expect(page.locator("#reviewed")).to_have_text("0 of 5 reviewed")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    download.value.save_as("earlier.csv")
    assert [one[1:4] for one in read_ranges("earlier.csv").ranges] == [(3, 5, "walk")]


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(page):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    show(page)
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("can't keep your corrections")
    assert ("a", 3, 5, "sit", "accepted") in save(page)


def test_only_the_rows_in_sight_are_made(page):
    rows = (f"a #1.mp4,{n / 500},{(n + 1) / 500},walk,{n / 5000},m,\n" for n in range(5000))
    Path("events.csv").write_text(HEADER + "".join(rows))
    show(page)
    page.locator("#queue").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(page.locator(".row .verdict").last).to_have_text("100%")
    assert page.locator(".row").count() < 30


def test_a_copy_keeps_the_times_of_a_video_that_starts_late_and_changes_its_rate(here):
    times = [5000 + 20 * n for n in range(50)] + [6000 + 200 * n for n in range(15)]
    painted_videos.write(Path("v.mp4"), frames=65, milliseconds=times, options={"bf": "0"})
    Path("events.csv").write_text(HEADER + "v.mp4,1,2,sit,0.5,m,\n")
    assert "small copies: v.mp4" in write_review("events.csv").notes[0]
    (copy,) = Path("review/copies").iterdir()
    for time, frame in [(1.1, 50), (2.1, 55), (3.5, 62)]:
        assert painted_videos.painted_indices(
            vidsample.read_clip(copy, vidsample.FrameSkip(1), start=time)
        ) == [frame]


def test_open_gops_get_a_copy_since_chromium_cannot_seek_in_them(here):
    painted_videos.write(Path("open.mp4"), options={"x264-params": "open-gop=1"})
    painted_videos.write(Path("closed.mp4"))
    Path("events.csv").write_text(HEADER + "closed.mp4,0,1,sit,0.5,m,\nopen.mp4,9,10,sit,0.5,m,\n")
    copied, late = write_review("events.csv").notes
    assert copied.endswith("small copies: open.mp4")
    assert late.endswith("after their video's end: line 3")


def test_it_replaces_only_its_own_files(cli, recordings):
    cli("review", "events.csv", "--copy")
    assert len(list(Path("review/copies").iterdir())) == 2
    Path("review/saved.csv").write_text("mine")
    Path(mine := f"review/copies/{'0' * 24}.mp4").write_text("mine")
    cli("review", "events.csv")
    assert len(list(Path("review/copies").iterdir())) == 2
    assert Path(mine).read_text() == Path("review/saved.csv").read_text() == "mine"
    Path("index.html").write_text("mine")
    cli("review", "events.csv", "--output", ".", status=1)
    assert Path("index.html").read_text() == "mine"


def test_a_missing_or_damaged_video_is_named(cli, recordings):
    Path("disk").mkdir()
    Path("b.avi").rename("disk/b.avi")
    assert "b.avi: looked for b.avi in" in cli("review", "events.csv", status=1).err
    Path("a #1.mp4").write_text("not a video")
    assert "a #1.mp4" in cli("review", "events.csv", "--video-folder", "disk", status=1).err
    assert not Path("review/index.html").exists()


def test_a_missed_event_can_be_added_to_a_video_in_which_none_was_found(page):
    Path("events.csv").write_text(HEADER + "a #1.mp4,,,,,m,\n")
    show(page)
    page.wait_for_function("document.querySelector('video').readyState > 0")
    press(page, "n Shift+ArrowRight l")
    page.keyboard.type("fall\n")
    assert save(page) == [("a", 0, 1, "fall", "added")]


def test_a_damaged_frame_costs_a_second_of_the_copy_and_not_the_page(cli):
    Path("frames").mkdir()
    for number in range(90):
        Image.new("RGB", (32, 32), "white").save(f"frames/{number}.png")
    Path("frames/40.png").write_text("damaged")
    Path("events.csv").write_text(HEADER + "frames,0,1,walk,0.9,m,\n")
    assert "black for a second at 1 s" in cli("review", "events.csv", "-o", "page").err
    (copy,) = Path("page/copies").iterdir()
    bright = vidsample.read_frames(copy, range(90)).mean(axis=(1, 2, 3)) > 128
    assert bright.tolist() == [not 40 <= number < 70 for number in range(90)]
