"""The annotation app for tests: a client that asks what a tab would, and recordings to teach from."""

import time
from contextlib import contextmanager

import httpx
import numpy as np

from runner.datasets.demo import write_video
from runner.review.app import App
from runner.review.watcher import VideoWatcher

PATIENCE = 180  # seconds; generous, for a loaded machine


def item(name, start, end, label="walk", status="added", video=0, subject=""):
    return {
        "id": name,
        "video": video,
        "start": start,
        "end": end,
        "label": label,
        "subject": subject,
        "status": status,
    }


def no_watching(monkeypatch):
    """For tests of marking alone, which then import no torch."""
    monkeypatch.setattr(VideoWatcher, "watch_all", lambda self: None)


class Client:
    """Asks what a tab would."""

    def __init__(self, address, rater=None):
        params = {"rater": rater} if rater else {}
        self.http = httpx.Client(base_url=address, params=params, trust_env=False, timeout=PATIENCE)

    def call(self, name, status=200, **body):
        answer = self.http.post(name, json=body)
        assert answer.status_code == status, answer.text
        return answer.json() if status == 200 else answer.text

    def news(self):
        return self.call("news")

    def put(self, *items, seen=None, status=200):
        seen = len(self.news()["steps"]) if seen is None else seen
        step = {"kind": "edit", "what": "Added", "changes": [[one["id"], one] for one in items]}
        return self.call("step", status, steps=seen, step=step)

    def until(self, condition):
        """Wait until `condition` holds of the news without its steps and guesses, and give all the news."""
        deadline = time.monotonic() + PATIENCE
        while not condition(news := self.call("news", steps=10**9, revision=10**9)):
            assert time.monotonic() < deadline, news["model"]
            time.sleep(0.1)
        return self.news()

    def until_ready(self):
        return self.until(lambda news: all(one["state"] in ("", "can't be read") for one in news["videos"]))

    def teach(self):
        """Wait until all is watched, and then teach."""
        self.until_ready()
        self.until(lambda news: not news["model"]["activity"])
        self.call("teach")
        news = self.until(lambda news: not news["model"]["isTeaching"])
        assert not news["model"]["problem"]
        return news


@contextmanager
def running(*videos, project="study", rater="ann", **options):
    """A `Client` of an app that runs in this process. The app is its `app`."""
    with App(videos, project=project, rater=rater, **options) as app:
        client = Client(app.address)
        client.app = app
        with client.http:
            yield client


def write_flashes(path, seed):
    """24 s in which a square now and then slides across or down. Returns the (start, end, label) of each."""
    rng = np.random.default_rng(seed)
    frames, events = np.full((240, 64, 64, 3), 60, np.uint8), []
    for turn, label in enumerate(rng.permutation(["across", "down"] * 3)):
        first = 40 * turn + int(rng.integers(10, 20))
        for step in range(15):
            x, y = (4 + 3 * step, 26) if label == "across" else (26, 4 + 3 * step)
            frames[first + step, y : y + 12, x : x + 12] = 230
        events.append((first / 10, (first + 15) / 10, str(label)))
    write_video(path, iter(frames), 10)
    return events
