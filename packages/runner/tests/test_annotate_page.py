"""The app in real browsers. What it shares with the offline page is tested in test_review_page.py."""

import errno
import os
from pathlib import Path

import pytest

from app_clients import item, no_watching, running, write_flashes
from review_pages import browser_or_skip, page_in, rows_of, write_recordings
from runner.annotations import read_ranges
from tiny_siglip import use_tiny_siglip


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with browser_or_skip(request.param) as browser:
        yield browser


@pytest.fixture
def page(browser, here):
    with page_in(browser) as page:
        yield page


def on_disk(path="study"):
    return rows_of(read_ranges(path).records.values())


def test_from_no_labels_to_the_export(page, small_default):
    truth = [write_flashes(Path(f"day{day}.mp4"), seed=day) for day in (1, 2)]
    with running("day1.mp4", "day2.mp4") as client:
        client.until_ready()
        page.open(client.app.address)
        assert "Mark an example" in page.text("#first-steps")
        for start, end, label in truth[0]:
            page.go(start)
            page.press("n")
            page.go(end)
            page.press("n")
            page.answer(label)
        page.wait("!document.getElementById('activity').textContent")
        page.press("f")
        page.wait_for_text("#suggested .row", "no. 1")
        page.click("Back", "#suggestions")

        page.press("t")
        assert "no time is marked as watched" in page.text("#asked")
        page.press("Escape PageUp Shift+W t")
        page.wait_for_text("#reviewed", "6 of 12 checked")
        page.wait_for_text("#suggested .row", "day2.mp4")
        page.press("ArrowDown Enter")
        assert page.text("#reviewed") == "7 of 12 checked"
        page.press("v")
        assert page.texts("#video-list .verdict") == ["", "5 guesses left"]
        page.press("v")
        assert "F1" in page.text("#trust")

        page.press("e")
        page.wait_for_text("#results", "was scored automatically")
        page.wait("document.querySelector('#results img').naturalWidth")
        table = page.tab.downloaded(lambda: page.click("table.csv", "a"))
        assert table == Path("study/raters/ann/export/table.csv").read_bytes()
        assert page.rows() == on_disk()


def test_a_search_in_words_gives_stretches_to_label(page, small_default, monkeypatch, tmp_path):
    use_tiny_siglip(monkeypatch, tmp_path / "siglip")
    no_watching(monkeypatch)
    write_flashes(Path("day1.mp4"), seed=1)
    with running("day1.mp4") as client:
        page.open(client.app.address)
        page.press("/")
        page.answer("it slides <b>")
        page.wait_for_text("#current", "it slides <b>")
        first = page.run("editor.chosen.start")
        page.press("x")  # says nothing about any label
        second = page.run("editor.chosen")
        page.press("Enter")
        page.answer("slide")
        assert first != second["start"]
        assert on_disk() == [("d", second["start"], second["end"], "slide", "corrected")]


def test_nothing_shows_as_done_that_is_not_on_disk_and_undo_survives_a_restart(page, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_recordings()
    no_watching(monkeypatch)
    with running(annotations=["events.csv"]) as client:
        client.until_ready()
        page.open(client.app.address)
        page.press("[")
        assert page.frame_on_screen() == 75
        before = on_disk()
        page.press("Enter")
        assert ("a", 3, 5, "sit", "accepted") in on_disk()
        page.press("[")
        assert page.frame_on_screen() == 25  # of the copy of b.avi
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            page.press("x")
        assert "No space left" in page.text("#banners")
        assert page.text("#reviewed") == "1 of 5 checked"
    page.press("x")
    assert "the app isn't running" in page.text("#banners")
    assert page.text("#reviewed") == "1 of 5 checked"
    with running() as client:
        page.open(client.app.address)
        page.press("z")
        assert on_disk() == before


def test_a_tab_that_is_behind_catches_up_and_overwrites_nothing(page, monkeypatch):
    write_recordings()
    no_watching(monkeypatch)
    with running(annotations=["events.csv"]) as client:
        page.open(client.app.address)
        client.put(item("x", 8.5, 9))
        page.wait_for_text("#reviewed", "1 of 6 checked")

        # Another tab's step comes between this one's last news and its own step.
        step = {"kind": "edit", "what": "Corrected", "changes": [["y", item("y", 3, 5, "walk", "corrected")]]}
        other = f"editor.store.call('step', {{ steps: 1, step: {step} }})"
        page.run(f"editor.perform(() => {other}.then(editor.actions.accept))")
        assert "another tab had just made a change" in page.text("#banners")
        assert page.rows() == on_disk()
        assert [row for row in on_disk() if row[1] == 3] == [("a", 3, 5, "walk", "corrected")]

        assert client.call("rater", text="bob") == "bob"
        page.open(f"{client.app.address}?rater=bob")
        assert (page.text("#rater"), page.text("#reviewed")) == ("bob", "0 of 0 checked")


def test_the_blind_sample_shows_no_guess_and_is_scored_by_mouse(page, monkeypatch):
    write_recordings()
    no_watching(monkeypatch)
    Path("0 broken.mp4").write_text("")
    with running(".", annotations=["events.csv"]) as client:
        client.until_ready()
        client.put(item("x", 8.5, 9, video=1))
        page.open(client.app.address)
        page.click("Videos")
        assert page.texts("#video-list .verdict")[0] == "can't be read"
        page.click("Check")
        page.click("Draw a sample")
        page.click("b.avi", "#sample-list button")
        assert page.run("editor.work.inVideo(2).items") == []
        page.drag(2, 3)
        page.click("sit", "dialog button")
        page.click("I have marked everything")
        assert page.texts("#sample-list .verdict") == ["scored"]
        page.click("Show agreement")
        page.wait_for_text("#results", "The model against ann")
