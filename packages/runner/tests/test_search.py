import json
from pathlib import Path

import av
import numpy as np
import pytest

from runner.annotations import read_ranges
from runner.errors import UserError
from runner.models import words_frames
from runner.models.words import WordModel
from runner.prediction.search import search, stretches_of
from tiny_siglip import SIZE, use_tiny_siglip

RED, ORANGE, BLUE = (220, 0, 0), (220, 90, 30), (0, 60, 200)


def paint(name, seconds, spans=(), *, skipped=(0, 0)):
    """A blue video of 4 frames a second, whose left half has another colour in each (start, end, colour)."""
    Path(name).parent.mkdir(exist_ok=True)
    with av.open(name, "w") as file:
        stream = file.add_stream("ffv1", rate=4, width=64, height=32, pix_fmt="bgr0")
        for n in (n for n in range(4 * seconds) if not skipped[0] <= n / 4 < skipped[1]):
            pixels = np.full((32, 64, 3), BLUE, np.uint8)
            pixels[:, :32] = next((colour for start, end, colour in spans if start <= n / 4 < end), BLUE)
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = n
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


@pytest.fixture
def tiny(here, monkeypatch, tmp_path):
    use_tiny_siglip(monkeypatch, tmp_path / "siglip")


@pytest.fixture
def red(tiny, monkeypatch):
    """Any text now means what the tiny model sees in a red picture and not in a blue one."""
    pictures = np.stack([np.full((4, SIZE, SIZE, 3), colour, np.uint8) for colour in (RED, BLUE)])
    seen = WordModel().embedder.encoder(pictures)["words"][:, 0]
    monkeypatch.setattr(WordModel, "vectors", lambda *_: (seen[0] - seen[1])[None])


def spans(hits):
    return [(Path(event.video).name, event.start, event.end) for event in hits.events]


def test_a_wavering_event_is_one_stretch_and_the_ends_can_be_peaks():
    scores = np.array([4, 0, 0, 8, 7, 9, 7, 8, 0, 0, 0, 2, 2.0])
    found = stretches_of(scores, 10, 16.4)
    assert [one.score for one in found] == [9, 4, 2]
    assert [one[1:] for one in found] == [(11.281, 13.719), (10, 10.25), (15.25, 16.4)]
    assert stretches_of(np.ones(1), 0, 0.3) == [(1, 0, 0.3)]


def test_hits_are_ranked_across_videos_and_chunks_and_frames_are_embedded_once(red, monkeypatch):
    paint("day/a.mkv", 40, [(5, 7, ORANGE), (28, 33, RED)])
    paint("day/b.mkv", 6)
    first = search("red", "day", top=2)
    assert spans(first) == [("a.mkv", 27.75, 32.75), ("a.mkv", 4.75, 6.75)]
    assert first.scores[0] > first.scores[1]
    monkeypatch.setattr(words_frames, "decode_stream", None)
    assert search("red", ["day"], top=2) == first


def test_a_region_is_searched_alone(red):
    paint("a.mkv", 6, [(2, 4, RED)])
    assert spans(search("red", "a.mkv", region=(0, 0, 0.5, 1))) == [("a.mkv", 1.75, 3.75)]
    assert spans(search("red", "a.mkv", region=(0.5, 0, 1, 1))) == [("a.mkv", 0, 6)]


def test_lost_time_is_named_and_no_hit_spans_it(red):
    paint("holed.mkv", 90, [(8, 82, RED)], skipped=(10, 80))
    Path("broken.mp4").write_bytes(b"no video")
    hits = search("red", ["broken.mp4", "holed.mkv"], top=2)
    (_, _, before), (_, after, _) = sorted(spans(hits))
    assert (before, after) == pytest.approx((10, 80), abs=1.5)
    assert [note.code for note in hits.notes] == ["unreadable"] * 2
    assert [len(record.unreadable) for record in hits.records] == [1, 1]


def test_the_command_writes_unreviewed_events(red, cli):
    paint("día/a.mkv", 8, [(2, 4, RED)])
    printed = cli("search", "=a red, wall", "día", "--top", 1, "--json", "--output", "hits.csv")
    (row,) = json.loads(printed.out)
    assert (row["rank"], row["start"], row["end"]) == (1, 1.75, 3.75)
    (event,) = read_ranges("hits.csv").ranges
    assert (event.label, event.start, event.is_guess) == ("=a red, wall", 1.75, True)
    assert ",3.75,fall," in cli("search", "red", "día", "--label", "fall", "--csv").out

    Path("mine.csv").write_text("my notes", encoding="utf-8")
    assert "--overwrite" in cli("search", "red", "día", "-o", "mine.csv", status=1).err
    assert "in quotes" in cli("search", "a", "red", "wall", "día", status=1).err
    assert "give the text first" in cli("search", "día/a.mkv", "red", status=1).err


@pytest.mark.parametrize(("text", "message"), [(" ", "is empty"), ("a" * 70, "too long: it has 71 tokens")])
def test_a_bad_text_is_refused_before_any_video_is_read(tiny, monkeypatch, text, message):
    monkeypatch.setattr("runner.prediction.search.load_unlabelled", None)
    with pytest.raises(UserError, match=message):
        search(text, "a.mkv")
