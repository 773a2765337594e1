"""Cycles are counted in generated videos of a disc, and nothing is counted where nothing repeats."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from disc_videos import film, rest, swings, wander
from runner.annotations.record import Event
from runner.datasets.clips import Clip
from runner.params import Decoding
from runner.prediction import cycles
from runner.prediction.repeats import Repeat, find_repeats


def stretches(video, **options):
    return [(row.start, row.end, row.count) for row in find_repeats(video, **options)]


def about(start, end, count):
    return (pytest.approx(start, abs=0.5), pytest.approx(end, abs=0.5), count)


def test_each_stretch_is_found_and_counted_at_its_own_pace(here, cli):
    film("day.mp4", np.concatenate([rest(3), swings([0.8] * 7), rest(5), swings([1.6] * 4), rest(2)]))
    rows = list(csv.DictReader(cli("repeats", "day.mp4", "--csv").out.splitlines()))
    assert list(rows[0])[:4] == ["video", "start", "end", "count"]
    found = [(float(row["start"]), float(row["end"]), int(row["count"])) for row in rows]
    assert found == [about(3, 8.6, 7), about(13.6, 20, 4)]


@pytest.mark.parametrize("fps", [10, 30, 60])
def test_a_movement_that_speeds_up_is_counted_at_any_frame_rate(here, fps):
    film("day.mp4", swings(np.linspace(1.6, 0.7, 9), fps), fps)
    assert [count for *_, count in stretches("day.mp4")] == [9]


@pytest.mark.parametrize("places", [rest(8), wander(12, 4), swings([3])], ids=["still", "wandering", "once"])
def test_nothing_repeats(here, places):
    assert find_repeats(film("day.mp4", places)) == [Repeat("day.mp4", count=0)]


def test_a_stretch_goes_on_across_blocks(here, monkeypatch):
    for name, frames in {"_BATCH": 50, "_BLOCK": 100, "_CONTEXT": 75}.items():
        monkeypatch.setattr(cycles, name, frames)
    assert stretches(film("day.mp4", swings([0.8] * 25))) == [about(0, 20, 25)]


def test_only_the_region_is_looked_at(here):
    film("day.mp4", swings([1] * 5))
    assert stretches("day.mp4", region=(0, 0, 1, 0.2)) == [(None, None, 0)]


def test_a_bad_video_is_named_and_stops_no_other(here, cli):
    Path("bad.mp4").write_text("no video")
    film("one-frame.mp4", rest(0.04))
    film("good.mp4", swings([1] * 4))
    bad, short, good = json.loads(
        cli("repeats", "bad.mp4", "one-frame.mp4", "good.mp4", "--json", status=1).out
    )
    assert (bool(bad["error"]), bad["count"], short["count"], good["count"]) == (True, None, 0, 4)


def test_only_the_events_of_a_cyclic_class_get_cycles(here):
    path = Path(film("day.mp4", np.concatenate([swings([0.8] * 6), rest(2), swings([3])])))
    events = [Event("day.mp4", 0, 4.8, "wave"), Event("day.mp4", 6.8, 9.8, "bow")]
    cyclic = cycles.cyclic_classes(
        [Clip(path, "", e.label, start=e.start, end=e.end) for e in events], Decoding()
    )
    assert cyclic == ["wave"]
    assert [e.cycles for e in cycles.with_cycles(events, Clip(path, "", ""), cyclic, Decoding())] == [6, None]
