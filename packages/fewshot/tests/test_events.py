import itertools

import numpy as np
import pytest
import torch

from fewshot.events import naming
from fewshot.events.checking import cross_validate
from fewshot.events.decoding import Event
from fewshot.events.detector import EventDetector, events_from_logits
from fewshot.events.recordings import Recording
from fewshot.events.scores import score_events
from fewshot.events.windows import Windows

LABELS = "abc"
WINDOWS = Windows(1.5)


def script(seed, count=24, pauses=0.6, labels=LABELS):
    """Events of 3 to 5 s. Those with no pause between them may be repeats."""
    rng, time, marks = np.random.default_rng(seed), 4.0, []
    for label in rng.permutation(list(labels) * (count // len(labels))).tolist():
        marks.append((time, time := time + rng.uniform(3, 5), label))
        time += rng.uniform(3, 9) * (rng.random() < pauses)
    return Recording(time + 4, marks)


def embedder(*shown):
    """Features of the recordings' true events.

    `action` drifts through each event; `scene` tells only where.
    """

    def instant(marks, time):
        vector = np.zeros(8)
        for start, end, label in marks:
            if start <= time < end:
                angle = np.pi / 2 * (time - start) / (end - start)
                vector[2 * "abcd".index(label) :][:2] = np.cos(angle), np.sin(angle)
        return vector

    def embed(windows):
        rng = np.random.default_rng(0)
        action = [
            np.mean([instant(shown[number].events, t) for t in np.linspace(*span, 9)[:-1]], axis=0)
            if span[1] - span[0] > 0.01
            else np.zeros(8)
            for number, span in windows
        ]
        scene = [
            np.random.default_rng(int(1e3 * shown[number].duration)).normal(size=40) for number, _ in windows
        ]
        return {
            "action": torch.tensor(action + rng.normal(0, 0.03, (len(windows), 8))).float(),
            "scene": torch.tensor(scene + rng.normal(0, 1, (len(windows), 40))).float(),
        }

    return embed


def watch(detector, recording):
    spans = detector.windows.spans(recording.duration)
    return detector.events(detector.score(embedder(recording)([(0, span) for span in spans])), spans)


def f1(events, truth, overlap=0.7):
    found = {"": [event[:3] for event in events]}
    return score_events(found, {"": truth.events}, overlap=overlap, unmarked="background").overall.f1


def test_windows_by_hand():
    assert Windows(3).spans(5.5) == [(0, 3), (1, 4), (2, 5)]
    assert Windows(3).spans(2) == [(0, 2)]
    assert Windows(0.3).spans(0.6)[-1] == (0.3, 0.6)
    assert Windows.suited_to([(0, 5, "a")]).length == 3
    assert Windows.suited_to([(0, 2.4, "a")]).length == 1.5
    assert Windows.suited_to([(0, 9, "a"), (0, 9, "a"), (0, 0.6, "blink")]).length == 0.75
    with pytest.raises(ValueError, match="got nan"):
        Windows(float("nan"))


def test_events_are_found_with_fine_boundaries_and_repeats_are_counted_apart():
    taught, new = [script(0), script(1)], script(2, count=36, pauses=0.4)
    assert any(a[1:] == (b[0], b[2]) for a, b in itertools.pairwise(new.events))
    events = watch(EventDetector.fit(taught, embedder(*taught), WINDOWS), new)
    assert [event.label for event in events] == [label for *_, label in new.events]
    errors = np.abs(np.array([event[:2] for event in events]) - [mark[:2] for mark in new.events])
    assert errors.mean() < WINDOWS.step / 3
    assert len({round(event.start % WINDOWS.step, 2) for event in events}) > 10


def test_one_action_of_interest_is_found_among_others():
    shown, new = script(0, count=36), script(1)
    marked = Recording(shown.duration, [mark for mark in shown.events if mark[2] == "a"])
    events = watch(EventDetector.fit([marked], embedder(shown), WINDOWS), new)
    assert f1(events, Recording(new.duration, [mark for mark in new.events if mark[2] == "a"])) == 100


def test_occurrences_that_were_left_unmarked_are_not_learned_as_background():
    shown, new = script(0, count=60, pauses=1), script(1)
    marked = Recording(shown.duration, shown.events[::3])
    assert f1(watch(EventDetector.fit([marked], embedder(shown), WINDOWS), new), new, 0.5) > 90


def test_trimmed_clips_teach_events_and_pauses():
    clips = [Recording(length, [(0, length, label)]) for label in LABELS for length in (3, 4, 5)]
    detector, new = EventDetector.fit(clips, embedder(*clips), WINDOWS), script(3)
    assert detector.from_clips
    assert f1(watch(detector, new), new, 0.5) > 90


def test_a_class_that_is_still_takes_the_pauses():
    clips = [Recording(length, [(0, length, label)]) for label in ("a", "rest") for length in (3, 4, 5)]
    shown = [clip if clip.events[0][2] == "a" else Recording(clip.duration, []) for clip in clips]

    def embed(windows):
        return embedder(*shown)(windows)["action"]

    detector, spans = EventDetector.fit(clips, embed, WINDOWS), WINDOWS.spans(20)
    new = embedder(Recording(20, [(8, 12, "a")]))([(0, span) for span in spans])["action"]
    assert [event.label for event in detector.events(detector.score(new), spans)] == ["rest", "a", "rest"]


def test_pieces_that_get_one_label_are_joined_unless_they_are_repeats():
    events = [
        Event(0, 1, "b", 0),
        Event(1, 4, "a", 0),
        Event(4, 6, "a", 0),
        Event(6, 7, "c", 0),
        Event(7, 8, "c", 0),
    ]
    verdicts = [("a", 0.2), ("a", 0.6), ("a", 0.9), ("?", 0.1), ("?", 0.1)]
    assert naming.relabelled(events, verdicts, "?") == [
        (0, 4, "a", pytest.approx(0.5)),
        (4, 6, "a", 0.9),
        (6, 8, "?", 0.1),
    ]
    assert naming.middle(Event(10, 20, "a", 0), longest=4, grid=0.3) == (13.2, 16.8)
    assert naming.middle(Event(1.1, 1.5, "a", 0), longest=4, grid=0.3) == (1.1, 1.5)


def test_a_classifiers_flicker_is_smoothed_away():
    logits = torch.tensor([[2.0, 0]] * 5 + [[0, 0.3]] + [[2.0, 0]] * 5 + [[0, 2.0]] * 6)
    events = events_from_logits(logits, Windows(3).spans(19), ["a", "b"])
    assert [event[:3] for event in events] == [(0, 12, "a"), (12, 19, "b")]


def test_a_saved_detector_finds_the_same_events(tmp_path):
    taught = script(0)
    detector = EventDetector.fit([taught], embedder(taught))
    detector.save(tmp_path)
    assert watch(EventDetector.load(tmp_path), script(1)) == watch(detector, script(1))
    settings = tmp_path / "events.json"
    settings.write_text(settings.read_text().replace('"format": 2', '"format": 9'))
    with pytest.raises(ValueError, match="format 9"):
        EventDetector.load(tmp_path)


def test_cross_validation_leaves_whole_sources_out():
    plain, same = script(0), script(0, labels="cab")
    misnamed = Recording(
        same.duration, [(*mark[:2], true[2]) for mark, true in zip(same.events, plain.events, strict=True)]
    )
    recordings, embed = [plain, plain, misnamed, misnamed], embedder(plain, plain, same, same)
    assert cross_validate(recordings[:2], embed, WINDOWS).overall.f1 == 100
    assert cross_validate(recordings, embed, WINDOWS, groups="xxyy").overall.f1 < 20
    assert cross_validate(recordings[:2], embed, WINDOWS, groups="xx") is None


def test_a_descriptor_that_says_nothing_of_the_labels_gets_little_weight():
    taught = [script(0), script(1)]
    weights = EventDetector.fit(taught, embedder(*taught), WINDOWS).weights
    noise = embedder(*taught)([(0, span) for span in WINDOWS.spans(100)])["scene"]
    assert (noise @ weights[0, 8:]).std(dim=0).max() < 0.015


def test_groups_may_be_an_array():
    recordings = [script(0, count=12), script(1, count=12)]
    for groups in (np.array([4, 4]), torch.tensor([4, 4])):
        assert cross_validate(recordings, embedder(*recordings), WINDOWS, groups) is None
    assert cross_validate(recordings, embedder(*recordings), WINDOWS, np.array(["x", "y"])).overall.f1 > 90
