"""The app's model, on drawn recordings: teaching, suggestions, the blind sample and the exports."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import pytest

import vidsample
from app_clients import item, running, write_flashes
from runner.annotations import Event, Record, Watched, read_ranges, split_time
from runner.annotations.project import without_time
from runner.review import sample
from runner.review.suggestions import MISSED, UNSURE, Suggestion, candidates, peaks, ranked


def marks_of(events, video=0):
    return [item(f"{video}-{start}", start, end, label, video=video) for start, end, label in events]


def labels_and_starts(guesses):
    return [(row[2], pytest.approx(row[0], abs=0.5)) for row in guesses]


@pytest.fixture
def truth(here, small_default):
    return [write_flashes(Path(f"day{day}.mp4"), seed=day) for day in (1, 2)]


def test_from_the_first_marks_to_the_table(truth, cli, monkeypatch):
    Path("broken.mp4").write_text("no video")
    with running("day1.mp4", "day2.mp4", "broken.mp4") as client:
        client.until_ready()
        client.call("teach")
        assert (
            "mark an example first" in client.until(lambda news: news["model"]["problem"])["model"]["problem"]
        )
        client.put(*marks_of(truth[0]), item("w", 0, 24, "", "watched"))
        client.call("sample")  # the only stretch that nobody has marked is all of day 2
        news = client.teach()
        assert [video["sample"] for video in news["videos"]] == [[], [[0, 24]], []]
        assert (news["guesses"]["1"], news["suggestions"]) == ([], [])
        assert set(news["model"]["trust"]["labels"]) == {"across", "down"}
        with monkeypatch.context() as patch:
            drawn = []
            patch.setattr("runner.review.results.draw_ethogram", lambda records, _: drawn.extend(records))
            assert "lacks the guesses" in client.call("export", bins=None)[0]["text"]
            assert [len(record.events) for record in drawn] == [6, 0, 0]

        client.put(*marks_of(truth[1], 1), item("s", 0, 24, "", "watched", video=1))
        client.teach()
        desk = client.app.workspace.desk(None)
        assert [Path(record.video).name for record in desk.learner.taught()] == ["day1.mp4"]
        tables = [part["table"] for part in client.call("agreement") if "table" in part]
        assert float(tables[0][-1][1].split()[0]) > 0.7  # kappa

        files, methods, _ = client.call("export", bins=None)
        assert "taught from 6 marked events" in methods["text"]
        assert "kappa" in methods["text"]
        table = client.http.get("exported/table.csv").content.decode("utf-8-sig")
        rows = [row for row in csv.DictReader(io.StringIO(table)) if "day" in row["video"]]
        assert [row["count"] for row in rows] == ["3"] * 4
        assert "broken.mp4" in table
        Path("study/raters/ann/export/table.csv").write_text("my own notes")
        assert client.call("export", bins=12)[0]["files"][0][0] == "table-2.csv"
        assert Path("study/raters/ann/export/table.csv").read_text() == "my own notes"
        ((clip, _),) = client.call("clip", video=0, start=1, end=3)[0]["files"]
        assert vidsample.probe(Path("study/raters/ann/export", clip)).duration == pytest.approx(2, abs=0.2)
        assert [name for name, _ in files["files"]] == [
            "table.csv",
            "events.csv",
            "methods.txt",
            "ethogram.png",
        ]

    taught = read_ranges("study", teaching=True).records.values()
    assert [len(record.marks) for record in taught if "day" in record.video] == [6, 0]
    assert len(cli("summarize", "study").out) > 0
    cli("teach", "--support", "study", "--model", "fast", "--output", "again")

    edits = "study/raters/ann/edits.jsonl"
    assert "no score of the model" in cli("score", "study", edits).err
    printed = cli("methods", "study", "--truth", edits)
    assert "taught from 6 marked events" in printed.out
    assert "day1.mp4, so the agreement flatters it" in printed.err
    assert printed.out == cli("methods", "study/raters/ann/guesses.json", edits, "--truth", edits).out


def test_one_mark_finds_its_like_and_a_later_video_is_labelled_without_teaching(truth):
    first, *others = (event for event in truth[0] if event[2] == "across")
    with running("day1.mp4") as client:
        client.until_ready()
        client.until(lambda news: not news["model"]["activity"])
        hits = client.call("similar", video=0, start=first[0], end=first[1], label="across")
        assert sorted(hit["start"] for hit in hits[:2]) == pytest.approx([one[0] for one in others], abs=0.6)
        client.put(*marks_of(truth[0]), item("w", 0, 24, "", "watched"))
        client.teach()
        client.put(*(one | {"label": "other"} for one in marks_of(truth[0])))  # not taught yet
    with running("day2.mp4") as client:
        news = client.until(lambda news: news["revision"] or news["model"]["problem"])
    assert labels_and_starts(news["guesses"]["1"]) == [(label, start) for start, _, label in truth[1]]
    assert {one["video"] for one in news["suggestions"]} == {1}


def test_nothing_of_the_blind_sample_is_left_to_teach_from():
    events = [Event("v", 5, 12, "across"), Event("v", 15, 15, "peck"), Event("v", 30, 32, "down")]
    record = Record("v", events, [Watched(0, 40, status="assumed")], duration=100)
    split = split_time(without_time(record, [(10, 20)]))
    assert (split.action, split.background) == ([(30, 32)], [(0, 5), (20, 30), (32, 40)])
    assert [mark.label for mark in split.marks] == ["down"]


def test_the_sample_is_drawn_evenly_from_unmarked_time():
    draws = [sample.draw({0: 600, 1: 1800}, {0: [(59, 61)]}, random.Random(seed)) for seed in range(200)]
    stretches = [one for drawn in draws for one in drawn]
    assert {len(set(drawn)) for drawn in draws} == {10}
    assert min(start for video, start, _ in stretches if video == 0) == 120
    assert np.mean([video for video, *_ in stretches]) == pytest.approx(30 / 38, abs=0.03)


def test_misses_are_the_likeliest_stretches_that_are_neither_guessed_nor_known():
    chances = np.zeros(200)
    for first, value in {10: 0.9, 60: 0.3, 100: 0.4, 150: 0.45}.items():
        chances[first : first + 10] = value
    chances[180:] = np.nan
    assert list(peaks(chances, 0.1, 1))[:2] == [(1, 2, pytest.approx(0.9)), (15, 16, pytest.approx(0.45))]
    guess = Event("", 1, 2, "fall", origin="model", probability=0.9)
    found = candidates(0, [guess], {"": chances[:, None]}, 0.1, {"fall": 1}, [(14, 17)])
    assert [(one.start, one.reason) for one in found] == [(1, UNSURE), (10, MISSED), (6, MISSED)]
    doubtful = Event("", 1, 2, "fall", origin="model", probability=0.3)
    assert [one.reason for one in candidates(0, [doubtful], {}, 0.1, {"fall": 1}, [])] == [MISSED]


def test_doubtful_stretches_of_rare_labels_come_first():
    found = [
        Suggestion(0, 0, 1, "walk", "", 0.5),
        Suggestion(1, 0, 1, "fall", "", 0.99),
        Suggestion(2, 0, 1, "fall", "", 0.6),
        Suggestion(2, 0.5, 2, "walk", "", 0.5),
    ]
    assert ranked(found, [(3, "walk")] * 9 + [(3, "fall")], 10)[0] == found[2]
    assert found[3] not in ranked(found, [(3, "walk")] * 9 + [(3, "fall")], 10)
