"""Jobs for the workers' tests. A worker imports them by name, which it can't do with a test module."""

import os
import sys
import time
from pathlib import Path

from runner.datasets.worker_process import still_working
from runner.datasets.workers import decode_each, kept_open


def misbehave(job):
    if job == "crash":
        os._exit(3)
    if job == "hang":
        time.sleep(600)
    if job == "raise":
        raise KeyError(job)
    print("stray output")
    return job.upper()


def misbehave_in_turn(jobs):
    yield from map(misbehave, jobs)


def crawl(steps):
    for _ in range(steps):
        time.sleep(0.2)
        still_working()
    return steps


def identity(_):
    return os.getpid(), "torch" in sys.modules


def read(name):
    return kept_open(open, name).read()


def hang_after_signing(file):
    Path(file).write_text(str(os.getpid()))
    time.sleep(600)


def decode_letters(letters):
    return list(decode_each(misbehave, letters, timeout=120))
