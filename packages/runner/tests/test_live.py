"""Events as frames come: pushed, through a pipe, and from an address."""

import csv
import io
import json
import socket
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import vidsample
from recognizing import staged_once, study  # noqa: F401
from runner import Recognizer, UserError, timeline
from runner.annotations import read_ranges
from runner.prediction.live import LiveRun
from runner.prediction.settings import Filters
from staged import NEW, assert_found, frames_of, write_video

pytestmark = pytest.mark.usefixtures("study")

PREDICT = ("predict", "--support", "teach.csv", "--timeline")


def transport_stream(marks, seconds):
    write_video(data := io.BytesIO(), frames_of(marks, seconds, seed=marks[0][0]), format="mpegts")
    return data.getvalue()


def test_pushed_frames_give_the_files_events_within_the_stated_delay():
    recognizer = Recognizer("teach.csv")
    stream, events = recognizer.stream(fps=20), []
    for number, frame in enumerate(vidsample.read_frames("new.mp4", range(200)).repeat(2, axis=0), 1):
        for event in stream.push(frame):
            assert number / 20 - event.end <= stream.delay <= 3
            events.append(event)
    assert not stream.finish()
    assert_found(events, [(one.start, one.end, one.label) for one in timeline(recognizer, "new.mp4")], 0.11)
    with pytest.raises(UserError, match="uint8"):
        recognizer.stream(fps=20).push(frame / 255)


def test_a_pipe_is_watched_and_its_events_are_never_replaced_unasked(cli, monkeypatch):
    def pipe(*options, status=0):
        monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(transport_stream(NEW, 17))))
        return cli(*PREDICT, "-", *options, status=status)

    rows = csv.DictReader(pipe("--csv", "-o", "events.csv").out.splitlines())
    assert [row["label"] for row in rows] == [label for *_, label in NEW]
    assert_found(read_ranges("events.csv").events, NEW)
    assert "already holds events" in pipe("-o", "events.csv", status=1).err
    assert json.loads(pipe("--json").out.splitlines()[0])["label"] == "hop"
    assert "watched alone" in pipe("new.mp4", status=1).err
    assert Path("events.csv").exists()


def test_a_stream_that_drops_is_a_named_gap():
    pieces = [transport_stream(NEW[:1], 7), transport_stream([(3, 5, "sway")], 7)]

    def serve():
        for piece in pieces:
            connection, _ = server.accept()
            with connection:
                time.sleep(2 * (piece is pieces[1]))  # a shorter drop would be bridged
                connection.sendall(piece)
        server.close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        source = vidsample.Live(f"tcp://127.0.0.1:{server.getsockname()[1]}", patience=3)
        run = LiveRun(Recognizer("teach.csv").scanner(), source, Filters())
        list(run)
    hop, sway = run.record.events
    gap = run.record.unreadable[0]
    assert (hop.label, sway.label) == ("hop", "sway")
    assert hop.end <= gap.start < gap.end <= sway.start
    assert "drop" in gap.cause
