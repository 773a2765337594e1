from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.special import logit

from event_streams import FPS, assert_same, day, f1, filmed, fit, marked, rows, script
from fewshot.events import excerpts, learning
from fewshot.events.decoding import CUES
from fewshot.events.detector import EventDetector, NoContrast
from fewshot.events.recordings import Recording
from fewshot.events.scores import score_events


@pytest.fixture(scope="module")
def detector():
    return fit(day(0), day(1))


def test_events_are_found_to_a_step_and_repeats_are_counted_apart(detector):
    new = day(2, count=36, pauses=0.4)
    assert any(a[1:] == (b[0], b[2]) for a, b in pairwise(new.events))
    events = detector.find(new.features)
    assert [event.label for event in events] == [label for *_, label in new.events]
    assert np.abs(np.array([event[:2] for event in events]) - [mark[:2] for mark in new.events]).mean() < 0.1


def test_an_event_soon_after_the_start_does_not_start_at_zero(detector):
    (event,) = detector.find(filmed([(0.6, 3, "a")], 5).features)
    assert event.start == pytest.approx(0.6, abs=0.15)


def test_accepting_its_own_events_and_teaching_again_does_not_move_the_onsets():
    taught, new = [day(0)], day(9, pauses=1)
    for seen in map(day, (1, 2, 3)):
        taught.append(marked(seen, [event[:3] for event in fit(*taught).find(seen.features)]))
    onsets = [event.start for event in fit(*taught).find(new.features)]
    assert np.median(np.abs(np.subtract(onsets, [start for start, *_ in new.events]))) < 0.07


def test_in_noise_the_probabilities_fall_with_the_share_of_right_events():
    detector = fit(*(filmed(script(seed), seed, noise=1.5) for seed in range(3)))
    new = filmed(script(5, count=240), 5, noise=1.5)
    events = detector.find(new.features)
    score = score_events({"": [event[:3] for event in events]}, {"": new.events}, unmarked="background")
    assert score.overall.precision < 85
    chance = 100 * np.mean([event.probability for event in events])
    assert chance == pytest.approx(score.overall.precision, abs=12)


def test_touching_marks_at_the_start_leave_the_rest_idle():
    marks = [(1 + 3 * n, 4 + 3 * n, "ab"[n % 2]) for n in range(6)]
    shown = filmed(marks, duration=120)
    assert f1(fit(shown).find(shown.features), marks) == 100


def test_only_watched_time_is_background():
    """`d` looks half like `a`, and is told from it only if someone watched it go by."""
    shown = filmed([*script(0, 6, 1, "a"), *((t, t + 2.5, "a") for t in range(60, 100, 5))], duration=100)
    shown.features["motion"][600:, 6:8] += 0.3 * shown.features["motion"][600:, :2]
    own, lookalikes = shown.events[:6], rows(shown.features, 600)
    assert len(fit(marked(shown, own, watched=[(0, 55)])).find(lookalikes)) == 8
    assert len(fit(marked(shown, own, guesses=shown.events[6:])).find(lookalikes)) == 8
    assert not fit(marked(shown, own, watched=[(0, 55)], background=[(55, 100)])).find(lookalikes)
    empty = Recording(40, [], features=lookalikes)
    assert not fit(marked(shown, own, watched=[(0, 55)]), empty).find(lookalikes)


def test_overlooked_occurrences_are_not_learned_as_background(monkeypatch):
    shown, new = day(0, count=36, pauses=1), day(1)
    sparse = marked(
        shown, [mark for label in "abc" for mark in [m for m in shown.events if m[2] == label][::4]]
    )

    def certainty():
        events = fit(sparse).find(new.features)
        return f1(events, new.events), np.mean([event.probability for event in events])

    score, sure = certainty()
    monkeypatch.setattr(learning, "_overlooked", lambda found, targets: np.zeros_like(targets.checked))
    assert score == 100
    assert sure > certainty()[1]


def test_actions_are_found_inside_a_state_that_they_overlap():
    def with_state(seed):
        return filmed([*script(seed, 12, 1, "ab"), (10, 45, "state")], seed)

    detector, new = fit(with_state(0), with_state(1)), with_state(2)
    assert [lane.classes for lane in detector.lanes] == [["a", "b"], ["state"]]
    assert f1(detector.find(new.features), new.events) == 100
    chances = detector.probabilities(new.features)
    start, end, label = next(mark for mark in new.events if 12 < mark[0] < 40)
    during = chances[round((start + end) / 2 * FPS)]
    assert (during > 0.5).tolist() == [label == "a", label == "b", True]


def test_labels_that_never_overlap_stay_exclusive_even_across_lanes():
    marks = [(5, 30, "state"), *((t, t + 2.5, "a") for t in (8, 16, 24, 40)), (50, 53, "b"), (60, 63, "b")]
    detector = fit(filmed(marks), filmed(marks, 1))
    assert detector.clashes
    events = detector.find(
        filmed([(5, 35, "state"), (18, 21, "b"), (40, 43, "a"), (40, 43, "b")], 2).features
    )
    assert {"b", "state"} <= {event.label for event in events}
    for one in (event for event in events if event.label == "b"):
        assert not any(e is not one and min(e.end, one.end) > max(e.start, one.start) for e in events)


def test_marks_that_spill_a_little_into_each_other_do_not_overlap():
    marks = [(start, end + 0.3, label) for start, end, label in script(0, pauses=0)]
    assert len(fit(filmed(marks)).lanes) == 1


def test_point_events_are_taught_and_found_during_other_actions():
    def clicking(seed):
        times = 3 + np.random.default_rng(seed).uniform(1.5, 6, 12).cumsum().round(2)
        return filmed([*script(seed, 12), *((t, t, "click") for t in times.tolist())], seed)

    detector, new = fit(clicking(0), clicking(1)), clicking(2)
    clicks = [event for event in detector.find(new.features) if event.label == "click"]
    assert detector.points == {"click"}
    assert all(event.start == event.end for event in clicks)
    assert [event.start for event in clicks] == pytest.approx([m[0] for m in new.events[12:]], abs=0.15)


def clips(labels, noise=0.05):
    lengths = [(label, length) for label in labels for length in (2, 2.5, 3)]
    return [filmed([(0, n, label)], seed, n, noise) for seed, (label, n) in enumerate(lengths)]


def test_trimmed_clips_teach_events_and_pauses():
    detector, new = fit(*clips("abc")), filmed(script(3), 3, noise=0.05)
    assert detector.from_clips
    assert f1(detector.find(new.features), new.events) == 100


def test_a_pause_keeps_the_place_where_things_last_moved():
    def with_place(recording):
        place = torch.ones(len(recording.features["motion"]), 1) + 0.1 * recording.features["scene"][:, :2]
        return replace(recording, features=recording.features | {"motion_place": place})

    new = with_place(filmed(script(3), 3, noise=0.05))
    assert f1(fit(*map(with_place, clips("abc"))).find(new.features), new.events) == 100


def test_trimmed_clips_sparse_and_dense_marks_mix():
    sparse, new = day(1, labels="c", count=6, pauses=1), day(3, labels="abcd", count=20)
    partly = marked(sparse, sparse.events[:2], watched=[(0, sparse.events[2][0])])
    detector = fit(*clips("d", 0.15), day(0, labels="ab", pauses=0), partly)
    assert f1(detector.find(new.features), new.events) == 100


def test_one_class_and_no_background_is_refused():
    shown = day(0, labels="a")
    with pytest.raises(NoContrast, match="all of the examples is a"):
        fit(marked(shown, shown.events, watched=[]))


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_and_recordings_and_repeated_rows_change_nothing(seed):
    taught, new, rng = [day(seed), day(seed + 10), day(seed + 20)], day(9), np.random.default_rng(seed)
    shuffled = [marked(one, [one.events[n] for n in [0, *rng.permutation(18)]]) for one in taught[::-1]]
    assert fit(*shuffled).find(new.features) == fit(*taught).find(new.features)


@pytest.mark.parametrize("seed", range(3))
def test_shifting_a_recording_and_its_marks_shifts_its_events(seed):
    shown, steps = day(seed), int(np.random.default_rng(seed).integers(50, 5000))
    by = steps / FPS
    features = {
        name: torch.cat([torch.full((steps, x.shape[1]), torch.nan), x]) for name, x in shown.features.items()
    }
    marks = [(start + by, end + by, label) for start, end, label in shown.events]
    later = Recording(shown.duration + by, marks, gaps=[(0, by)], features=features)
    assert_same(fit(shown).find(shown.features), fit(later).find(shown.features, first_step=steps), shift=by)


def test_a_long_recording_is_sampled_and_its_rare_class_is_kept(monkeypatch):
    monkeypatch.setattr(excerpts, "MOST_STEPS", 2400)
    shown, read = filmed([*script(0, 300, 1, "a"), (2500, 2503, "b")], duration=3000), []

    def reader(first, stop):
        read.append(stop - first)
        return rows(shown.features, first, stop)

    detector, new = fit(replace(shown, features=reader)), day(1, labels="ab", pauses=1)
    assert sum(read) < 0.3 * 3000 * FPS
    assert f1(detector.find(new.features), new.events) > 90


def test_a_saved_detector_is_extended_without_the_first_features(tmp_path):
    first, second, new = day(0, labels="ab"), day(1, labels="c", count=6), day(2)
    fit(replace(first, source="cage 1")).save(tmp_path)
    kept = EventDetector.load(tmp_path).examples
    assert [(one.name, one.source, one.events) for one in kept] == [("day 0", "cage 1", first.events)]
    assert_same(fit(*kept, second).find(new.features), fit(first, second).find(new.features))


def test_trust_has_an_interval_that_narrows_and_falls_with_wrong_labels(detector):
    few, trust = fit(day(0, count=9)).trust, detector.trust
    assert (trust.events, trust.f1, trust.by_class) == (36, 100, dict.fromkeys("abc", 100))
    assert few.low < trust.low < trust.high == 100
    renamed = [(start, end, "bca"["abc".index(label)]) for start, end, label in day(1).events]
    assert fit(day(0), marked(day(1), renamed)).trust.high < 30


def test_trust_cannot_be_estimated_from_one_example_a_class_and_the_events_are_still_sure():
    detector, new = fit(*(filmed([(2, 4.5, label)], n) for n, label in enumerate("abcd"))), day(7)
    events = detector.find(new.features)
    assert detector.trust is None
    assert f1(events, new.events) == 100
    assert min(event.probability for event in events) > 0.8


def test_an_action_that_was_never_taught_is_not_sure_to_be_a_taught_one(detector):
    """It looks more like `a` than like anything else, but doesn't go through its phases."""
    strange = filmed([], 3, duration=30)
    for first in (40, 120, 200):
        strange.features["motion"][first : first + 25, :2] += 0.45
    plain = replace(detector, lanes=[replace(detector.lanes[0], calibration=None)])
    assert min(event.probability for event in plain.find(strange.features)) > 0.8
    assert max(event.probability for event in detector.find(strange.features)) < 0.6


def test_likeness_sees_what_the_regression_ignores(detector):
    """The middle event has `a` in it, and as much of a movement that no example had."""
    new = filmed([(4, 6.5, "a"), (12, 14.5, "a"), (20, 22.5, "a")], 3)
    new.features["motion"][120:145, -2:] += 2
    weights = detector.lanes[0].calibration

    def drop(calibration):
        lanes = [replace(detector.lanes[0], calibration=calibration)]
        first, odd, last = logit(
            [event.probability for event in replace(detector, lanes=lanes).find(new.features)]
        )
        return min(first, last) - odd

    assert drop(weights) > drop(weights * [cue != "likeness" for cue in (*CUES, "constant")]) + 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"events": []}, "no events to learn from"),
        ({"events": [(5, 4, "a")]}, "not end before it starts"),
        ({"events": [(5, 8, "a")], "gaps": [(4, 9)]}, "every example of a lies in a gap"),
        ({"features": None}, "needs its `features`"),
        ({"features": torch.full((2000, 3), torch.nan)}, "must be finite"),
    ],
)
def test_bad_recordings_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fit(replace(day(0), **change))
