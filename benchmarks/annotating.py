"""How quickly the app teaches again, opens a large project, and shows an edit.

    python benchmarks/annotating.py [teaching | large_project] [--quick]

The videos are drawn. The ten hours are copies of one recording of five minutes, which `fast` really watches,
once; each copy's features are then read from the cache and labelled on their own.
"""

import random
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measuring import QUICK, print_table, seconds

# isort: split
import numpy as np

import app_clients
import browsers
import vidsample
from app_clients import Client, running
from motionexcite.streams.presets import STREAMS
from review_pages import page_in
from runner.annotations import read_ranges
from runner.datasets.demo import write_video
from runner.datasets.example import FPS, write_example
from runner.review.app import App
from runner.review.journal import Step
from runner.review.watcher import VideoWatcher

app_clients.PATIENCE = 3600  # the first run has to watch the recording
Row = tuple[str, str, str]
# From a key press until the browser has painted the result, in milliseconds.
EDIT = """(async () => {
  const [before, started] = [reviewed.textContent, performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  await editor.perform(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  const took = performance.now() - started;
  editor.player.stop();
  return reviewed.textContent === before ? null : took;
})()"""


def teaching(scratch: Path) -> Iterator[Row]:
    length, copies = (60, 2) if QUICK else (300, 120)
    write_example(example := scratch / "example")
    frames = vidsample.read_frames(
        example / "monday.mp4", range(vidsample.probe(example / "monday.mp4").num_frames)
    )
    write_video(scratch / "0.mp4", (frames[n % len(frames)] for n in range(length * FPS)), FPS)
    videos = [
        scratch / "0.mp4",
        *(shutil.copy(scratch / "0.mp4", scratch / f"{n}.mp4") for n in range(1, copies)),
    ]
    marks = read_ranges(example / "marks.csv").events
    rows = [f"{n}.mp4,{one.start},{one.end},{one.label}," for n in range(min(copies, 8)) for one in marks]
    rows += [f"{n}.mp4,0,{len(frames) / FPS},,watched" for n in range(min(copies, 8))]
    (scratch / "marks.csv").write_text("\n".join(["path,start,end,label,status", *rows]))
    if QUICK:
        STREAMS["fast"] = STREAMS["motion"]  # which needs no weights
    with App(videos, project=scratch / "taught", annotations=[scratch / "marks.csv"]) as app:
        client = Client(app.address)
        client.teach()
        started = time.process_time()
        took = seconds(lambda: teach_again(client))
        found = sum(map(len, client.news()["guesses"].values()))
        hours, count = length * copies / 3600, len(marks) * min(copies, 8)
        what = f"teach `fast` again from {count} marks, and relabel {hours:.1f} h"
        yield (
            f"{what} ({found:,} events)",
            f"{took:.1f} s ({time.process_time() - started:.1f} s of CPU)",
            "5 s",
        )


def teach_again(client: Client) -> None:
    """From pressing Teach until the page has the new guesses."""
    client.call("teach")
    assert not client.until(lambda news: not news["model"]["isTeaching"])["model"]["problem"]


def large_project(scratch: Path) -> Iterator[Row]:
    """A fifth of the events have been checked, each in a step of its own."""
    videos, each, rng = (4 if QUICK else 200), 250, random.Random(0)
    write_video(scratch / "v0.mp4", (np.full((32, 32, 3), n % 200, np.uint8) for n in range(4 * each)), 1)
    rows = []
    for video in range(videos):
        if video:
            shutil.copy(scratch / "v0.mp4", scratch / f"v{video}.mp4")
        for start in range(0, 4 * each, 4):
            rows.append(f"v{video}.mp4,{start},{start + 3},label {rng.randrange(15)},{rng.random():.3f},fast")
    (scratch / "events.csv").write_text("\n".join(["video,start,end,label,probability,model", *rows]))
    VideoWatcher.watch_all = lambda self: None  # as when all has been watched
    with running(project=scratch / "large", annotations=[scratch / "events.csv"]) as client:
        client.until_ready()
        check_a_fifth(client)
        for name in browsers.for_benchmarks(QUICK):
            with browsers.launched(name) as browser, page_in(browser) as page:
                page.open(client.app.address)  # a browser that has just started is slow at anything
                page.open(client.app.address)
                opening = page.run(
                    "new Promise((done) => requestAnimationFrame(() => done(performance.now())))"
                )
                size = f"{videos} videos and {len(rows):,} events"
                yield f"open {size}, in {name}", f"{opening / 1000:.2f} s", "2 s"
                edits = [page.run(EDIT) for _ in range(3 if QUICK else 20)]
                yield (
                    f"an edit there, in {name}",
                    f"{median(edits):.0f} ms (slowest {max(edits):.0f})",
                    "100 ms",
                )


def check_a_fifth(client: Client) -> None:
    rater = client.app.workspace.desk(None).rater
    for video, rows in client.news()["guesses"].items():
        for start, end, label, subject, *_ in rows[::5]:
            name = f"{video}-{start}"
            mark = {
                "id": name,
                "video": int(video),
                "start": start,
                "end": end,
                "label": label,
                "subject": subject,
            }
            step = Step(kind="edit", what="Accepted", changes=[(name, mark | {"status": "accepted"})])
            rater.append(step, rater.step_count)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        parts = [part for part in (teaching, large_project) if part.__name__ in sys.argv] or (
            teaching,
            large_project,
        )
        print_table(["", "measured", "goal"], (row for part in parts for row in part(Path(temporary))))
