"""What the tests of the offline page and of the app share: ways to read and work the page in a tab."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

import browsers
import painted_videos
from runner.annotations import parse_csv

HEADER = "video,start,end,label,probability,model,error\n"
EVENTS = HEADER + (
    "a #1.mp4,1,3,walk,0.9,m,\n"
    "a #1.mp4,3,5,sit,0.2,m,\n"
    "a #1.mp4,6,8,walk,0.4,m,\n"
    "b.avi,1,2,unknown,0.3,m,\n"
    "b.avi,2,3,sit,0.8,m,\n"
)
_ENTRY = "(await import(`page/${document.getElementById('teach') ? 'app' : 'offline'}.js`))"
_HIDE_LABELS = "for (const id of ['showing', 'toast']) document.getElementById(id).hidden = true"


@contextmanager
def browser_or_skip(name):
    if browsers.program_of(name) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
    with browsers.launched(name) as browser:
        yield browser


@contextmanager
def page_in(browser):
    """A new tab. An error in its scripts fails the test."""
    page = Page(browser.new_tab())
    try:
        yield page
        assert not page.tab.errors, page.tab.errors
    finally:
        page.tab.close()


def write_recordings():
    """Two videos in the current folder, of 10 and 4 s, and events.csv with a model's guesses in them."""
    painted_videos.write(Path("a #1.mp4"), frames=250)
    painted_videos.write(Path("b.avi"), "mpeg4", frames=100)
    Path("events.csv").write_text(EVENTS)


def rows_of(records):
    """Each event and watched span as (the video's first letter, start, end, label, status), in order."""
    return sorted(
        (Path(record.video).name[0], one.start, one.end, one.label, _status(one))
        for record in records
        for one in (*record.events, *record.watched)
    )


def _status(one):
    return "guess" if getattr(one, "is_guess", False) else one.status


class Page:
    """The page in a tab. Each action returns once the page has carried it out, or asks a question."""

    def __init__(self, tab):
        self.tab = tab
        self.text, self.texts, self.run = tab.text, tab.texts, tab.run
        self.wait, self.wait_for_text = tab.wait, tab.wait_for_text

    def open(self, address):
        self.address = address
        self.tab.open("about:blank")
        self.tab.open(address)
        self.wait(f"(async () => window.editor = {_ENTRY}.editor)().then(Boolean)")

    def reload(self):
        self.open(self.address)

    def settle(self):
        self.wait("!editor.pending || document.querySelector('dialog[open]')")

    def press(self, keys):
        for key in keys.split():
            self.tab.press(key)
            self.settle()

    def answer(self, text):
        """Type a name, and press Enter."""
        self.tab.type(text)
        self.press("Enter")

    def click(self, text, selector="button", times=1):
        self.tab.click(selector, text, times)
        self.settle()

    def do(self, action):
        """Click the button of an action."""
        self.click("", f"[data-do={action}]")

    def place(self, time, lane=0):
        """Where on the screen the timeline shows `time`: in a lane, "ruler" or "watched"."""
        box, (start, end) = (
            self.tab.box("#detail"),
            self.run("[editor.view.timeline.from, editor.view.timeline.to]"),
        )
        if isinstance(lane, str):
            y = box["y"] + {"ruler": 8, "watched": box["height"] - 8}[lane]
        else:
            row = self.tab.box(f"#lanes > :nth-child({lane + 2})")
            y = row["y"] + row["height"] / 2
        return box["x"] + box["width"] * (time - start) / (end - start), y

    def click_time(self, time, lane=0, times=1):
        self.tab.click_at(*self.place(time, lane), times=times)
        self.settle()

    def drag(self, start, end, lane=0):
        self.tab.drag(self.place(start, lane), self.place(end, lane))
        self.settle()

    def go(self, time):
        """Stop the video at an exact time."""
        self.run(f"editor.player.stopAt({time})")

    def csv(self):
        """What Save would give, as the package reads it."""
        text = self.run("import('page/csv.js').then(({ csvText }) => csvText(editor.work))")
        return parse_csv(text.removeprefix("\ufeff"))

    def rows(self):
        return rows_of(self.csv().records.values())

    def picture(self):
        """The video's pixels on the screen, once the browser has finished seeking."""
        self.wait(
            "editor.player.isLoaded && !editor.player.isBehind && video.readyState >= 2 && !video.seeking"
        )
        self.run(
            f"""(async () => {{
              {_HIDE_LABELS};
              const width = `${{video.videoWidth * 192 / video.videoHeight}}px`;
              Object.assign(video.style, {{ width, height: "192px", top: "20px", left: "20px" }});
              for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
            }})()"""
        )
        return self.tab.pixels("#video")

    def frame_on_screen(self):
        """The number that is painted on the frame that the browser shows."""
        return painted_videos.painted_indices([self.picture()])[0]
