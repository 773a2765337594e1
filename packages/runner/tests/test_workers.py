"""The decoding workers: they last, import no torch, and a bad job costs only itself."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import runner
import worker_jobs
from runner.datasets.workers import Unreadable, decode_each, decode_stream, end_workers

CRASHED = Unreadable("the decoder crashed with exit code 3")


def each(function, jobs, timeout=120, **options):
    return list(decode_each(function, jobs, timeout=timeout, **options))


def script(text):
    Path("script.py").write_text(text)
    paths = os.pathsep.join(sys.path)
    return subprocess.Popen(
        [sys.executable, "script.py"],
        env=os.environ | {"PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        text=True,
    )


def test_a_crash_costs_one_job():
    assert each(worker_jobs.misbehave, ["a", "crash", "b", "crash", "c"]) == ["A", CRASHED, "B", CRASHED, "C"]


def test_the_timeout_is_for_lack_of_progress():
    each(worker_jobs.misbehave, ["a"])  # so that no time goes on starting
    assert each(worker_jobs.crawl, [15], timeout=2) == [15]
    assert each(worker_jobs.misbehave, ["hang"], timeout=0.2) == [
        Unreadable("the decoder gave no answer in 0.2 s")
    ]
    assert each(worker_jobs.misbehave, ["a"]) == ["A"]


def test_a_programming_error_is_raised():
    with pytest.raises(KeyError, match="raise"):
        each(worker_jobs.misbehave, ["a", "raise", "hang"])


def test_a_stream_keeps_what_came_before_a_crash_and_may_be_left_early():
    assert list(decode_stream(worker_jobs.misbehave_in_turn, ["a", "b", "crash", "c"], timeout=120)) == [
        "A",
        "B",
        CRASHED,
    ]
    stream = decode_stream(worker_jobs.misbehave_in_turn, ["a", "hang"], timeout=600)
    assert next(stream) == "A"
    stream.close()
    assert list(decode_stream(worker_jobs.misbehave_in_turn, "xy", timeout=120)) == ["X", "Y"]


def test_one_worker_serves_every_call_and_imports_no_torch(videos, small_default):
    end_workers()
    (first,) = each(worker_jobs.identity, [0])
    before = {child.pid for child in psutil.Process().children(recursive=True)}
    assert first[0] in before
    assert all(row.label for row in runner.Recognizer(videos, "fast").predict(videos / "left"))
    used = set(each(worker_jobs.identity, range(50)))
    assert first[0] in {child.pid for child in psutil.Process().children(recursive=True)}
    assert {has_torch for _, has_torch in used} == {False}


def test_a_worker_follows_the_current_folder_and_keeps_nothing_between_calls(here, monkeypatch):
    for name in ("one", "two"):
        (here / name).mkdir()
        monkeypatch.chdir(here / name)
        Path("file").write_text(name)
        assert each(worker_jobs.read, ["file"]) == [name]


def test_a_script_without_a_main_guard_runs_once(here):
    running = script(
        "import worker_jobs\nfrom runner.datasets.workers import decode_each\n"
        "print(*decode_each(worker_jobs.misbehave, 'ab', timeout=120))"
    )
    assert running.communicate()[0].split() == ["A", "B"]


def test_workers_can_be_used_inside_a_pools_worker():
    each(worker_jobs.misbehave, "a")
    with multiprocessing.Pool(1) as pool:
        assert pool.apply(worker_jobs.decode_letters, ["ab"]) == ["A", "B"]


def test_a_hung_worker_ends_with_its_parent(here):
    parent = script(
        "import worker_jobs\nfrom runner.datasets.workers import decode_each\n"
        "list(decode_each(worker_jobs.hang_after_signing, ['pid'], timeout=600))"
    )
    while not (Path("pid").exists() and Path("pid").read_text()):
        assert parent.poll() is None
        time.sleep(0.05)
    worker = psutil.Process(int(Path("pid").read_text()))
    parent.kill()
    parent.communicate()
    deadline = time.monotonic() + 60
    with contextlib.suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
