"""`runner annotate` without its model: the server's guards, and that no work is lost."""

import errno
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

import painted_videos
from app_clients import Client, item, no_watching, running
from review_pages import rows_of, write_recordings
from runner.annotations import read_ranges
from runner.annotations.project import read_steps
from runner.errors import UserError
from runner.review.app import App

EDITS = Path("study/raters/ann/edits.jsonl")
WITHOUT_MODEL = """
from runner.cli import main
from runner.review.watcher import VideoWatcher
VideoWatcher.watch_all = lambda self: None
main()
"""


@pytest.fixture(autouse=True)
def recordings(here, monkeypatch):
    write_recordings()
    no_watching(monkeypatch)


def rows(path="study", **options):
    return rows_of(read_ranges(path, **options).records.values())


def test_only_its_own_address_with_its_token_is_answered():
    with running("a #1.mp4") as client:
        client.until_ready()
        address = urlsplit(client.app.address)
        assert address.hostname == "127.0.0.1"
        assert [one.getsockname()[0] for server in client.app._server.servers for one in server.sockets] == [
            "127.0.0.1"
        ]
        root, http = f"http://{address.netloc}", client.http
        assert http.get("").status_code == http.get("", headers={"Origin": root}).status_code == 200
        for path in ("/", "/videos/0", f"{address.path[:-2]}/", f"{address.path[:-1]}x/videos/0", "/é/"):
            assert http.get(root + path).status_code == 403
        step = {"step": {"kind": "edit", "what": "", "changes": [["x", item("x", 1, 2)]]}}
        for header in (
            {"Host": f"other.test:{address.port}"},
            {"Origin": "http://other.test"},
            {"Origin": "null"},
        ):
            assert http.get("videos/0", headers=header).status_code == 403
            assert http.post("step", json=step, headers=header).status_code == 403
        assert client.news()["steps"] == []


def test_it_serves_no_file_but_its_videos():
    Path("notes.mp4").write_text("private")
    with running("a #1.mp4", "notes.mp4") as client:
        client.until_ready()
        part = client.http.get("videos/0", headers={"Range": "bytes=4-7"})
        assert (part.status_code, part.content) == (206, b"ftyp")
        for path in (
            "videos/1",
            "videos/2",
            "videos/-1",
            "project.json",
            "exported/edits.jsonl",
            "exported/..%2Fedits.jsonl",
        ):
            assert client.http.get(path).status_code == 404, path
        assert client.http.get("", params={"rater": "../ann"}).status_code == 400
        for name in ("../out", "a/b", "con", "x" * 41):
            assert "can't be a rater's name" in client.call("rater", 400, text=name)
        assert [path.name for path in Path("study/raters").iterdir()] == ["ann"]


@pytest.mark.parametrize(
    "wrong",
    [{"end": 0.5}, {"start": -1}, {"video": 1}, {"label": " "}, {"status": "unreviewed"}, {"end": "inf"}],
)
def test_a_step_that_makes_no_sense_is_refused(wrong):
    with running("a #1.mp4") as client:
        client.put(item("x", 1, 2) | wrong, status=400)
    assert EDITS.read_bytes() == b""


def test_two_tabs_do_not_overwrite_each_other():
    with running("a #1.mp4") as client:
        client.put(item("x", 1, 2), seen=0)
        assert "another tab" in client.put(item("x", 5, 6), seen=0, status=409)
        with pytest.raises(UserError, match="open in another runner annotate"):
            App(project="study", rater="Ann")
    assert rows() == [("a", 1, 2, "walk", "added")]


def test_a_full_disk_loses_nothing_that_was_done(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with running("a #1.mp4") as client:
        client.until_ready()
        client.put(item("x", 1, 2))
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            assert "No space left" in client.put(item("y", 3, 4), status=507)
        assert rows() == [("a", 1, 2, "walk", "added")]
        client.put(item("z", 5, 6), seen=1)
    assert rows() == [("a", 1, 2, "walk", "added"), ("a", 5, 6, "walk", "added")]


def test_a_line_that_was_cut_off_anywhere_costs_only_itself():
    with running("a #1.mp4") as client:
        client.put(item("x", 1, 2))
        client.put(item("y", 3, 4, "é"))
    whole = EDITS.read_bytes()
    for size in range(whole.index(b"\n") + 1, len(whole)):
        EDITS.write_bytes(whole[:size])
        assert len(read_steps(EDITS)[0]) == 1
    with running() as client:
        client.put(item("z", 5, 6), seen=1)
    assert rows() == [("a", 1, 2, "walk", "added"), ("a", 5, 6, "walk", "added")]
    EDITS.write_bytes(b"damaged\n" + whole)
    with pytest.raises(UserError, match="line 1 is damaged"):
        App(project="study", rater="ann")


@contextmanager
def serving():
    """The command in a process of its own, which is killed at the end, and a client of it."""
    arguments = ["annotate", "a #1.mp4", "--project", "study", "--rater", "ann", "--no-browser"]
    with subprocess.Popen(
        [sys.executable, "-c", WITHOUT_MODEL, *arguments], stdout=subprocess.PIPE
    ) as server:
        try:
            yield server, Client(server.stdout.readline().decode().strip())
        finally:
            server.kill()


def test_killing_the_server_loses_no_step_that_it_answered():
    rng, answered = random.Random(0), []
    for _ in range(3):
        with serving() as (server, client), suppress(httpx.TransportError):
            steps = client.news()["steps"]
            assert set(answered) <= {name for step in steps for name, _ in step["changes"]}
            for seen in count(len(steps)):
                if seen == len(steps) + 5:  # it then dies within some later step
                    threading.Timer(rng.random() / 20, server.kill).start()
                client.put(item(str(seen), seen, seen + 1), seen=seen)
                answered.append(str(seen))
    assert len(answered) >= 15
    assert {int(name) for name in answered} <= {start for _, start, *_ in rows()}


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of another process's files")
def test_a_step_that_only_half_fits_on_the_disk_is_not_done():
    import resource

    with serving() as (server, client):
        client.until_ready()
        client.put(item("x", 1, 2))
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (EDITS.stat().st_size + 50, -1))
        client.put(item("y", 3, 4), status=507)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (-1, -1))
        client.put(item("z", 5, 6), seen=1)
    assert rows() == [("a", 1, 2, "walk", "added"), ("a", 5, 6, "walk", "added")]


def test_raters_are_kept_apart():
    with running("a #1.mp4") as ann, running(rater="bob") as bob:
        ann.put(item("x", 1, 2))
        assert bob.news()["steps"] == []
        bob.put(item("x", 3, 4, "sit"))
        assert bob.news()["labels"] == ["walk", "sit"]
        assert ann.call("rater", text="Cy") == "Cy"
        assert Client(ann.app.address, "cy").news()["steps"] == []
    assert rows("study/raters/ann") == [("a", 1, 2, "walk", "added")]
    assert [one.rater for one in read_ranges("study/raters/bob").events] == ["bob"]
    with pytest.raises(UserError, match="several raters"):
        read_ranges("study")
    with pytest.raises(UserError, match="say who is marking"):
        App(project="study")


def test_a_file_is_taken_in_once_and_later_edits_stand():
    Path("marks.csv").write_text("path,start,end,label\na #1.mp4,3,5,walk\nb.avi\n")
    with running(annotations=["events.csv", "marks.csv"]) as client:
        (step,) = client.news()["steps"]
        mark = next(one for _, one in step["changes"] if one["label"])
        client.put(mark | {"end": 4, "status": "corrected"})
    Path("marks.csv").write_text(
        "path,start,end,label\na #1.mp4,3,5,walk\na #1.mp4,3.5,6,walk\na #1.mp4,9,9,peck\nb.avi\n"
    )
    with running(annotations=["marks.csv"]) as client:
        assert [note.code for note in client.app.notes][-1] == "already-marked"
    assert rows() == [
        ("a", 0, 10, "", "assumed"),
        ("a", 1, 3, "walk", "guess"),
        ("a", 3, 4, "walk", "corrected"),
        ("a", 4, 5, "sit", "guess"),
        ("a", 6, 8, "walk", "guess"),
        ("a", 9, 9, "peck", ""),
        ("b", 0, 4, "", "watched"),
    ]
    Path("other.csv").write_text("path,start,end,label\na #1.mp4,0,1,Walk.\n")
    with pytest.raises(UserError, match="the project spells 'walk'"):
        App(project="study", rater="ann", annotations=["other.csv"])


def test_the_commands_read_the_project(cli):
    with running(annotations=["events.csv"]) as client:
        client.put(item("x", 3, 5, "walk", "corrected"), item("w", 0, 10, "", "watched"))
    cli("convert", "study", "all.csv")
    assert rows("all.csv") == rows()
    assert ("b", 2, 3, "sit", "guess") in rows()
    scores = json.loads(cli("score", "study/raters/ann/guesses.json", EDITS, "--json").out)
    assert (scores["overall"]["true"], scores["overall"]["found"]) == (1, 3)


def test_marks_follow_their_video_and_never_go_to_another():
    Path("lab").mkdir()
    shutil.move("a #1.mp4", "lab/cam.mp4")
    with running("lab", project="lab/study") as client:
        client.put(item("x", 1, 2))
    Path("lab").rename("moved")
    with running(project="moved/study") as client:
        assert client.until_ready()["videos"][0]["sources"]
    shutil.move("moved/cam.mp4", "archived.mp4")
    painted_videos.write(Path("moved/cam.mp4"), frames=251)
    with running("moved", project="moved/study") as client:
        old, new = client.until_ready()["videos"]
        assert "another video has taken its place" in old["problem"]
        assert new["sources"] == ["videos/1"]
    with running("archived.mp4", project="moved/study") as client:
        assert [one["name"] for one in client.until_ready()["videos"]] == ["archived.mp4", "cam.mp4"]
    assert read_ranges("moved/study").videos == [str(Path("archived.mp4").absolute())]


def test_an_unreadable_video_stops_nothing_and_copies_are_no_videos():
    Path("broken.mp4").write_bytes(b"")
    for _ in range(2):
        with running(".") as client:
            videos = client.until_ready()["videos"]
            assert [(one["name"], one["state"]) for one in videos] == [
                ("a #1.mp4", ""),
                ("b.avi", ""),
                ("broken.mp4", "can't be read"),
            ]
            assert client.http.get("videos/1").content[4:8] == b"ftyp"


def test_what_is_no_project_is_left_alone(cli):
    Path("mine").mkdir()
    Path("mine/thesis.txt").write_text("mine")
    for arguments, message in [
        (["a #1.mp4", "--project", "mine"], "is no project"),
        (["gone.mp4", "--project", "new"], "there is no video or folder gone.mp4"),
        (["--project", "new"], "give the videos"),
        (["a #1.mp4", "--project", "new", "--model", "slow"], "--model must be one of"),
    ]:
        assert message in cli("annotate", *arguments, "--no-browser", status=1).err
    assert not Path("new").exists()
    assert [path.name for path in Path("mine").iterdir()] == ["thesis.txt"]
    with running("a #1.mp4"):
        pass
    Path("study/project.json").write_text('{"format": 2}')
    assert "from a later fewmotion" in cli("annotate", "--project", "study", "--rater", "ann", status=1).err
