"""The annotation app for tests: on generated recordings, with a model that needs no weights."""

import time
from contextlib import contextmanager

import httpx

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
        """The first news of which `condition` holds."""
        deadline = time.monotonic() + PATIENCE
        while not condition(news := self.news()):
            assert time.monotonic() < deadline, news["model"]
            time.sleep(0.05)
        return news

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
    with App(videos, project=project, rater=rater, model="motion", **options) as app:
        client = Client(app.address)
        client.app = app
        with client.http:
            yield client
