import json
from itertools import product

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from event_streams import FPS, assert_same, day, f1, filmed, fit, rows, script
from fewshot.events import context, finder
from fewshot.events.detector import EventDetector
from fewshot.events.viterbi import best_path


def busy(seed, count=18):
    return filmed([*script(seed, count), (10, 40, "state"), (20.5, 20.5, "click"), (50, 50, "click")], seed)


@pytest.fixture(scope="module")
def detector():
    return fit(busy(0), busy(1))


def pushed(pass_, features, batch):
    """Each event, with the seconds that had been pushed when it came."""
    steps, given = len(features["motion"]), []
    for first in range(0, steps, batch):
        given += [(e, (first + batch) / FPS) for e in pass_.push(rows(features, first, first + batch))]
    return sorted(given + [(event, steps / FPS) for event in pass_.finish()])


def chain(rng, states):
    transitions = np.eye(states) + np.eye(states, k=1) + (rng.random((states, states)) < 0.2)
    transitions *= rng.random((states, states))
    return transitions / transitions.sum(axis=1, keepdims=True)


def test_the_best_path_beats_every_other():
    rng = np.random.default_rng(0)
    for steps in (1, 2, 5, 5, 5):
        transitions, evidence = chain(rng, 4), rng.normal(0, 2, (steps, 4))
        paths = np.array(list(product(range(4), repeat=steps)))
        chances = np.exp(evidence[range(steps), paths].sum(1)) * transitions[
            paths[:, :-1], paths[:, 1:]
        ].prod(1)
        assert best_path(evidence, transitions).tolist() == paths[chances.argmax()].tolist()


@pytest.mark.parametrize("clarity", [0.01, 1])
def test_blocks_give_the_path_of_a_plain_loop_even_where_it_is_slow_to_settle(clarity):
    rng = np.random.default_rng(1)
    transitions, evidence = 1e-4 * chain(rng, 6) + np.eye(6), clarity * rng.normal(size=(1234, 6))
    logs, best, came_from = np.log(transitions + 1e-300), evidence[0], []
    for seen in evidence[1:]:
        came_from.append((best[:, None] + logs).argmax(axis=0))
        best = (best[:, None] + logs).max(axis=0) + seen
    path = [best.argmax()]
    for sources in came_from[::-1]:
        path.append(sources[path[-1]])
    assert best_path(evidence, transitions).tolist() == path[::-1]


def test_filtering_the_scores_gives_what_filtering_the_features_would():
    features, weights, filters = (
        torch.randn(150, 6),
        torch.randn(len(context.TAPS), 6, 3),
        context.tap_filters(20),
    )
    reach = context.reach_of(filters)
    near = features[(torch.arange(150)[:, None] + torch.arange(-reach, reach + 1)).clamp(0, 149)]
    torch.testing.assert_close(context.tapped(features, filters), filters @ near)
    summed = context.summed_taps((features @ weights).transpose(0, 1), filters)
    torch.testing.assert_close(summed, (filters @ near).flatten(1) @ weights.flatten(0, 1), atol=1e-4, rtol=0)


def test_a_file_gives_the_same_events_in_any_batches_and_holds_few_steps(detector, monkeypatch):
    new = busy(2, count=45)
    whole = detector.find(new.features)
    assert f1(whole, new.events) > 95
    monkeypatch.setattr(finder, "_SETTLED_AT_ONCE", 173)
    monkeypatch.setattr(finder, "_HINDSIGHT", 120)
    for batch in (7, 1000):
        assert_same(
            [event for event, _ in pushed(detector.start(), new.features, batch)], whole, tolerance=0.11
        )
    long = detector.start()
    long.push(new.features)
    assert sum(map(len, long._scores)) < 400


def test_no_event_is_lost_or_doubled_wherever_the_path_is_settled(detector, monkeypatch):
    features = filmed(script(4, 9, pauses=0.2), 4).features
    whole = detector.find(features)
    monkeypatch.setattr(finder, "_SETTLED_AT_ONCE", 1)
    monkeypatch.setattr(finder, "_HINDSIGHT", 60)
    assert_same(detector.find(features), whole, tolerance=0.2)


def test_live_events_are_those_of_the_file_and_come_after_the_lag(detector):
    new = busy(2)
    given = pushed(detector.start(lag=2), new.features, 5)
    assert_same([event for event, _ in given], detector.find(new.features), tolerance=0.15)
    assert not [(event, time) for event, time in given if not 2 <= time - event.end < 3]


def test_no_event_spans_a_gap(detector):
    new = filmed([(5, 25, "state")], 3)
    before, after = detector.find(rows(new.features, 0, 120)), detector.find(rows(new.features, 180), 180)
    assert [time for event in before + after for time in event[:2]] == pytest.approx([5, 12, 18, 25], abs=0.3)
    assert (before[0].end, after[0].start) == pytest.approx((12, 18))


def test_no_steps_and_one_step(detector):
    features = day(2).features
    assert detector.find(rows(features, 0, 0)) == detector.find(rows(features, 0, 1)) == []
    assert detector.probabilities(rows(features, 0, 0)).shape == (0, 5)
    with pytest.raises(ValueError, match="must have 20 features, got 12"):
        detector.find(features["motion"])


def test_a_saved_detector_is_the_same_and_notices_anothers_file(detector, tmp_path):
    detector.save(tmp_path / "one")
    loaded, features = EventDetector.load(tmp_path / "one"), busy(2).features
    assert (loaded.find(features), loaded.trust) == (detector.find(features), detector.trust)
    fit(busy(3)).save(tmp_path / "other")
    (tmp_path / "other/events.json").replace(tmp_path / "one/events.json")
    with pytest.raises(ValueError, match="don't belong together"):
        EventDetector.load(tmp_path / "one")


def write_format_1(folder):
    """One class, whose three phases are the first three features."""
    moves = [[0.6, 0.4, 0, 0], [0, 0.6, 0.39, 0.01], [0.1, 0.001, 0.6, 0.299], [0.198, 0.002, 0, 0.8]]
    tensors = {
        "weights": torch.stack([torch.eye(4), 0.1 * torch.eye(4).roll(1, 0)]),
        "bias": torch.full((4,), 0.02),
    }
    save_file(tensors | {"transitions": torch.tensor(moves).double()}, folder / "events.safetensors")
    settings = {"format": 1, "classes": ["a"], "window": 1.5, "from_clips": False, "overshoot": 0.2}
    (folder / "events.json").write_text(json.dumps(settings))
    states = torch.tensor([0, 1, 2, 3, 3, 3, 0, 0, 1, 1, 2, 0, 1, 2, 2, 3, 3, 3, 0, 1])
    return 0.7 * torch.eye(4)[states] + 0.2 * torch.sin(torch.arange(80.0)).view(20, 4)


def test_a_detector_of_format_1_finds_the_events_that_it_found_when_it_was_saved(tmp_path):
    features = write_format_1(tmp_path)
    detector = EventDetector.load(tmp_path)
    events = detector.events(detector.score(features), detector.windows.spans(11))
    np.testing.assert_allclose(
        [(e.start, e.end, e.probability) for e in events],
        [
            (0.0, 1.90715, 0.975553),
            (3.607041, 6.071451, 0.976977),
            (6.071451, 7.815414, 0.973562),
            (9.699303, 11.0, 0.990525),
        ],
        atol=1e-5,
    )
