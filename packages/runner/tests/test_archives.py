"""Many videos and long ones: on threads, after a kill, and on real Dask workers."""

import os
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import vidsample
from recognizing import staged_once, study  # noqa: F401
from runner import Recognizer, UserError, timeline
from runner.annotations import read_ranges
from runner.prediction import archive
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.scanner import Scanner
from runner.prediction.settings import Filters
from runner.prediction.threads import Threads
from runner.prediction.timeline import watch
from runner.progress import reporting
from staged import NEW, assert_found, frames_of, write_video

pytestmark = pytest.mark.usefixtures("study")

PREDICT = ("predict", "--support", "teach.csv", "--timeline")
# One sway lies across the first edge between parts, and the hole across the second.
LONG = [(5, 7, "hop"), (29, 31, "sway"), (50, 52, "hop"), (70, 72, "sway")]


@pytest.fixture
def long_video(monkeypatch):
    """80 s, which are cut into three parts."""
    monkeypatch.setattr(archive, "PART_SECONDS", 30)
    kept = np.r_[0:580, 620:800]
    write_video("long.mp4", frames_of(LONG, 80)[kept], kept)
    return "long.mp4"


@pytest.fixture
def scanned(monkeypatch):
    """The names of the videos that are watched. At one called stop.mp4, the run ends as if it were killed."""
    names, scan = [], Scanner.scan

    def noting(self, video, progress=None):
        if video.name == "stop.mp4" and Path("kill").exists():
            raise KeyboardInterrupt
        names.append(video.name)
        return scan(self, video, progress)

    monkeypatch.setattr(Scanner, "scan", noting)
    return names


def test_a_list_names_videos_from_its_own_folder_as_windows_writes_them(cli):
    Path("day 2").mkdir()
    Path("new.mp4").rename("day 2/né.mp4")
    Path("day 2/list.txt").write_text(
        '"né.mp4"\r\n\r\n..\\idle.mp4\r\nmonday.mp4\r\ngone.mp4', "utf-8-sig", newline=""
    )
    said = cli(*PREDICT, "--list", "day 2/list.txt", "-o", "events.csv", status=1).err
    assert "[4 of 4] gone.mp4 can't be watched: No such file" in said
    assert [len(one.events) for one in read_ranges("events.csv").records.values()] == [3, 0, 4, 0]


def test_a_run_goes_on_after_a_kill_with_the_videos_that_are_left(scanned):
    Path("stop.mp4").write_bytes(Path("tuesday.mp4").read_bytes())
    recognizer, videos = Recognizer("teach.csv"), ["new.mp4", "idle.mp4", "gone.mp4", "stop.mp4"]
    whole = timeline(recognizer, videos)
    Path("kill").touch()
    with pytest.raises(KeyboardInterrupt):
        timeline(recognizer, videos, output="events.csv")
    assert len(read_ranges("events.csv").records["new.mp4"].events) == 3
    with (journal := Path("events.csv.unfinished")).open("a") as file:
        file.write('\n["cut sho')
    before = journal.read_bytes()
    Path("kill").unlink()
    os.utime("idle.mp4", (0, 0))
    scanned.clear()
    assert timeline(Recognizer("teach.csv"), videos, output="events.csv") == whole
    assert scanned == ["idle.mp4", "gone.mp4", "stop.mp4"]
    assert not journal.exists()

    journal.write_bytes(before)  # another recogniser takes none of those results
    assert_found(timeline(Recognizer("teach.csv", only="hop"), "new.mp4", output="events.csv"), NEW[:1])
    journal.write_text("mine")
    with pytest.raises(UserError, match="is in the way"):
        timeline(recognizer, videos, output="events.csv")


def test_parts_on_several_threads_and_devices_give_the_events_of_one_pass(long_video, monkeypatch, tmp_path):
    recognizer, videos = Recognizer("teach.csv"), ["new.mp4", long_video, "gone.mp4"]
    alone = timeline(recognizer, videos)
    assert_found([one for one in alone if one.video == long_video and one.label], LONG)
    monkeypatch.setenv("FEWMOTION_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(FeatureExtractor, "on_each_device", lambda self: [self, self._on(self.machine)])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    scorers, score, reports = [], Scanner.score, []
    monkeypatch.setattr(
        Scanner, "score", lambda self, *a, **k: scorers.append(id(self.extractor)) or score(self, *a, **k)
    )
    with reporting(lambda _, done, total: reports.append(done / total)):
        assert timeline(recognizer, videos) == alone
    assert (len(scorers), len(set(scorers))) == (5, 2)
    assert reports == sorted(reports)
    assert reports[-1] == pytest.approx(1)


def test_a_part_that_fails_is_a_gap_and_a_video_whose_parts_all_fail_has_no_counts(long_video, monkeypatch):
    recognizer, score, failing = Recognizer("teach.csv"), Scanner.score, {30}

    def failed(self, video, start=0, *more):
        if start in failing:
            raise vidsample.VideoError(video.path, "the decoder crashed")
        return score(self, video, start, *more)

    monkeypatch.setattr(Scanner, "score", failed)
    monkeypatch.setattr(archive, "_pool", lambda scanner, *_: Threads([scanner, scanner]))
    lost = [(one.start, one.end) for one in timeline(recognizer, long_video) if "crashed" in str(one.error)]
    assert lost == [(30, 60)]
    failing |= {0, 60}
    assert [(one.start, one.error) for one in timeline(recognizer, long_video)] == [
        (None, "the decoder crashed")
    ]


def test_threads_hold_few_jobs_stop_with_their_caller_and_leave_torch_as_it_was():
    drawn, started, before = [], threading.Event(), torch.get_num_threads()

    def work(model, job, advance):
        while job:  # only a stop ends it
            started.set()
            advance(0)

    with Threads([None, None]) as threads:
        next(threads.map(work, (drawn.append(n) or n for n in range(10_000))))
        assert started.wait(60)
    assert len(drawn) <= 4 * threads.size + 1
    assert torch.get_num_threads() == before


@pytest.mark.dask
def test_no_scheduler_is_one_message(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("runner.prediction.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # it doesn't listen
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        said = cli(*PREDICT, "new.mp4", "--cluster", address, status=1).err
    assert said.startswith(f"error: no Dask scheduler answers at {address}")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler in this process, and two workers that start elsewhere, with an empty cache."""
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 0, "silence_logs": 100}
    with distributed.LocalCluster(**settings) as scheduler, distributed.Client(scheduler) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        environment = os.environ | {"FEWMOTION_CACHE": str(tmp_path / "workers")}
        workers = [
            subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL) for _ in "ab"
        ]
        try:
            client.wait_for_workers(2, timeout=300)
            yield scheduler.scheduler_address, client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.dask
def test_workers_find_what_one_process_does_and_their_faults_are_named(cluster, long_video, monkeypatch):
    address, client, workers = cluster
    monkeypatch.setattr("runner.models.catalog.FewShotNet", lambda _: torch.nn.Identity())  # it isn't used
    extractor = FeatureExtractor()
    extractor.stream = "motion"  # the workers don't share this process's patches
    recognizer = Recognizer("teach.csv", extractor)
    videos = recognizer.find_videos(["new.mp4", long_video, "gone.mp4", "idle.mp4"], digests=False)
    alone = list(watch(recognizer, videos, None, Filters()))

    records = watch(recognizer, videos, None, Filters(), cluster=address)
    first = next(records)
    workers[0].kill()
    assert [first, *records] == alone
    loads = client.run(lambda: sys.modules["runner.prediction.cluster"]._loaded.cache_info().misses)
    assert list(loads.values()) == [1]

    job = archive._job

    def unseen(video, elsewhere):
        return job(replace(video, path=Path("gone.mp4")), elsewhere=True)._replace(expected=True)

    with monkeypatch.context() as patch:
        patch.setattr(archive, "_job", unseen)
        with pytest.raises(UserError, match=r"the worker on .* can't see .*gone\.mp4"):
            timeline(recognizer, "new.mp4", cluster=address)
    monkeypatch.setattr("runner.__version__", "9.9")
    with pytest.raises(UserError, match=r"has fewmotion .*, and this machine has 9\.9"):
        timeline(recognizer, "new.mp4", cluster=address)
