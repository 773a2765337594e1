import random
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from fewshot.events.matching import match_ranges
from fewshot.events.scores import score_events

EVERY_SECOND = {"v": [(2, 10, "walk"), (10, 14, "sit"), (14, 20, "walk"), (20, 30, "active")]}


def counts(score):
    return score.true, score.found, score.matched


def test_a_case_worked_by_hand():
    found = {"v": [(0, 1, "sit"), (1, 11, "walk"), (11, 20, "sit"), (22, 25, "walk")]}
    scores = score_events(found, EVERY_SECOND, unmarked="skip", ignore=["active"])
    assert (scores.unmarked, scores.seconds, scores.uncounted) == ("skip", 18, 2)
    assert scores.overall.frame_accuracy == pytest.approx(100 * (8 + 3) / 18)
    assert counts(scores.overall) == (3, 2, 2)  # the overlaps are 8/9 and 3/10
    assert (scores.overall.precision, scores.overall.f1, scores.overall.count_error) == (100, 80, 1)
    assert scores.classes["walk"].recall == 50
    assert scores.classes["sit"].frame_accuracy == 75
    assert (
        score_events(found, EVERY_SECOND, unmarked="skip", ignore=["active"], overlap=0.3).overall.matched
        == 2
    )
    assert (
        score_events(found, EVERY_SECOND, unmarked="skip", ignore=["active"], overlap=0.31).overall.matched
        == 1
    )


def test_events_that_touch_stay_separate():
    one, two = {"v": [(0, 4, "jump")]}, {"v": [(0, 2, "jump"), (2, 4, "jump")]}
    assert counts(score_events(two, two).overall) == (2, 2, 2)
    assert counts(score_events(one, two).overall) == (2, 1, 1)
    assert counts(score_events(two, one).overall) == (1, 2, 1)


def test_an_event_in_unmarked_time_is_false_where_only_some_actions_are_marked():
    truth = {"v": [(1, 30, "fall")], "quiet": []}
    found = {"v": [(1, 30, "fall"), (50, 60, "fall")], "quiet": [(0, 10, "fall")]}
    scores = score_events(found, truth)
    assert (scores.unmarked, counts(scores.overall), scores.overall.count_error) == (
        "background",
        (1, 3, 1),
        1,
    )
    lengths = {"v": [(0, 60)], "quiet": [(0, 10)]}
    assert score_events(found, truth, background=lengths).overall.frame_accuracy == pytest.approx(
        100 * 50 / 70
    )
    assert score_events(found, truth, unmarked="skip").overall.precision == 100


def test_with_only_some_classes_the_others_are_background():
    scores = score_events(
        {"v": [(0, 1, "sit"), (3, 5, "sit"), (10, 14, "sit")]}, EVERY_SECOND, unmarked="skip", only=["sit"]
    )
    assert (list(scores.classes), counts(scores.overall)) == (["sit"], (1, 2, 1))
    assert scores.overall.frame_accuracy == pytest.approx(100 * 26 / 28)


def test_counts_that_are_wrong_both_ways_do_not_cancel():
    scores = score_events({"a": [(0, 1, "x")]}, {"a": [], "b": [(0, 1, "x")]})
    assert (counts(scores.overall), scores.overall.count_error) == ((1, 1, 0), 1)


def test_an_event_shorter_than_a_tick_counts_and_a_graze_does_not():
    blink = {"v": [(1.01, 1.03, "blink")]}
    assert score_events(blink, blink).overall.f1 == 100
    assert score_events({"v": [(0, 2.01, "sit")]}, EVERY_SECOND, unmarked="skip").uncounted == 1


def test_a_tick_has_the_label_of_its_middle():
    truth = {"v": [(0, 1, "a")]}
    shares = [score_events({"v": [(0, end, "a")]}, truth).overall.frame_accuracy for end in (0.44, 0.46)]
    assert shares == [40, 50]


@pytest.mark.parametrize(("unmarked", "f1"), [("skip", 100), ("background", 100 * 6 / 9)])
def test_what_is_counted_depends_on_the_truth_alone(unmarked, f1):
    found = [(start, start + 20, "a") for start in range(0, 120, 20)]
    for truth in (found[:3], found[3:]):
        scores = score_events({"v": found}, {"v": truth}, unmarked=unmarked)
        assert scores.overall.f1 == pytest.approx(f1)
        assert scores.seconds == score_events({}, {"v": truth}, unmarked=unmarked).seconds


def points(*times):
    return {"v": [(time, time, "peck") for time in times]}


def test_points_are_matched_one_to_one_within_the_tolerance():
    assert counts(score_events(points(0.5, 1.2), points(0, 0.7)).overall) == (2, 2, 2)
    assert counts(score_events(points(5, 5.1, 9), points(5, 7)).overall) == (2, 3, 1)
    assert score_events(points(9), points(7), tolerance=2).overall.matched == 1
    assert list(score_events(points(4.2, 5.1, 5.8), points(5)).tallies["peck"].onsets) == [0.1]
    assert score_events({"v": [(5.2, 6, "peck")]}, points(5)).overall.f1 == 100
    assert score_events({"w": points(0)["v"]}, {"v": points(0)["v"], "w": []}).overall.matched == 0


def test_a_found_point_counts_in_watched_time_or_near_a_true_or_deleted_one():
    found, watched = points(5.5, 12, 20, 30.5), {"v": [(10, 15), (30, 30)]}
    scores = score_events(found, points(5), unmarked="skip", background=watched)
    assert (counts(scores.overall), scores.uncounted) == ((1, 3, 1), 1)


@pytest.mark.parametrize("seed", range(6))
def test_ranges_are_matched_as_by_comparing_every_pair(seed):
    rng = np.random.default_rng(seed)
    starts, lengths = rng.integers(0, 300, (2, 150)), 2 ** rng.uniform(0, 10, (2, 150))
    found, true = np.stack([starts, starts + lengths.astype(int)], axis=2)
    true, overlap = np.unique(true, axis=0), [0.01, 0.25, 0.9][seed % 3]
    (a, b), (c, d) = found.T[:, :, None], true.T[:, None]
    fits = (np.minimum(b, d) - np.maximum(a, c)) / (np.maximum(b, d) - np.minimum(a, c))
    assert set(match_ranges(found, true, overlap)[:, 1]) == set(fits.argmax(1)[fits.max(1) >= overlap])


def test_memory_is_linear_though_one_range_spans_all():
    events = {"v": [(0, 8000, "a"), *((2 * n, 2 * n + 1, "a") for n in range(4000))]}
    tracemalloc.start()
    matched = score_events(events, events).overall.matched
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (matched, peak < 20 * 2**20) == (4001, True)


def slowly(found, truth, unmarked):
    """Frame accuracy and counts from sets of ticks, for times on the ticks' grid, with "c" ignored."""
    right = total = n_true = n_found = matched = 0
    for name in truth:
        ours, theirs = (
            [
                (set(range(round(a * 10), round(b * 10))), label)
                for a, b, label in sorted(side[name], key=lambda e: e[:2])
            ]
            for side in (found, truth)
        )
        counted = {tick for ticks, label in theirs if label != "c" for tick in ticks}
        last = max((max(ticks) + 1 for ticks, _ in theirs), default=0)
        if unmarked == "background":
            everything = range(max((max(ticks) + 1 for ticks, _ in ours + theirs), default=0))
            counted |= set(everything) - {tick for ticks, _ in theirs for tick in ticks}
        ours, theirs = (
            [(t & counted, x) for t, x in side if x != "c" and t & counted] for side in (ours, theirs)
        )
        counted &= set(range(last))
        for tick in counted:
            said, true = ({label for ticks, label in side if tick in ticks} for side in (ours, theirs))
            right += said <= true and bool(said) == bool(true)
        hit = set()
        for ticks, label in ours:
            fits = [len(ticks & other) / len(ticks | other) * (label == x) for other, x in theirs]
            if max(fits, default=0) >= 0.25:
                hit.add(fits.index(max(fits)))
        total, n_true, n_found, matched = (
            total + len(counted),
            n_true + len(theirs),
            n_found + len(ours),
            matched + len(hit),
        )
    return 100 * right / total if total else None, (n_true, n_found, matched)


@pytest.mark.parametrize("unmarked", ["skip", "background"])
def test_it_agrees_with_a_plain_version(unmarked):
    rng = random.Random(0)

    def events():
        starts = [rng.randrange(100) for _ in range(rng.randrange(8))]
        return [(start / 10, (start + rng.randint(1, 40)) / 10, rng.choice("aabc")) for start in starts]

    for _ in range(150):
        found, truth = ({name: events() for name in "uv"} for _ in range(2))
        overall = score_events(found, truth, unmarked=unmarked, ignore=["c"]).overall
        assert (overall.frame_accuracy, counts(overall)) == slowly(found, truth, unmarked)


@pytest.mark.parametrize(
    ("found", "options", "message"),
    [
        ({"w": []}, {}, "lacks the recording 'w'"),
        ({"v": [(3, 2, "a")]}, {}, "got 3.0 and 2.0"),
        ({"v": [(0, float("nan"), "a")]}, {}, "nan"),
        ({}, {"overlap": 25}, "at most 1"),
        ({}, {"unmarked": "none"}, "'skip' or 'background'"),
    ],
)
def test_bad_arguments_are_refused(found, options, message):
    with pytest.raises(ValueError, match=message):
        score_events(found, EVERY_SECOND, **options)


def test_it_needs_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, fewshot.events.scores; assert 'torch' not in sys.modules"],
        check=True,
    )
