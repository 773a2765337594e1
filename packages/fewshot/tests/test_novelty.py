"""Clips are made as real ones are: a class, a recording of it, and a cut of that recording."""

import pytest
import torch
from torch.nn import functional as F

import fewshot

HEADS = [
    fewshot.Ridge(),
    fewshot.Ridge(views=[fewshot.View({"motion": 4, "scene": 2})]),
    fewshot.Prototypes(),
]


def clips(classes, recordings, cuts, seed, camera_moves=True):
    """Features and labels. Recordings of a class differ less than classes do, and cuts hardly at all."""
    labels = torch.tensor(classes).repeat_interleave(recordings * cuts)
    rng = torch.Generator().manual_seed(seed)

    def descriptor(signal, noise):
        recording = torch.randn(len(labels) // cuts, 64, generator=rng).repeat_interleave(cuts, dim=0)
        cut = torch.randn(len(labels), 64, generator=rng)
        return signal * F.one_hot(labels, 64) + noise * (recording + 0.1 * cut) / 8

    if camera_moves:
        return {"motion": descriptor(1, 0.9), "scene": descriptor(1, 0.9)}, labels
    return {"motion": descriptor(1, 0.15), "scene": 1 + descriptor(0, 0.1)}, labels


def unknown(support, classes, **options):
    return (support.classify(clips(classes, 50, 1, seed=99, **options)[0]).novelty > 1).float().mean()


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("recordings", "cuts"), [(1, 1), (1, 2), (1, 6), (2, 1), (2, 3), (5, 1), (5, 3)])
def test_cuts_of_one_recording_dont_make_other_recordings_unknown(head, recordings, cuts):
    assert unknown(fewshot.SupportSet(head, *clips([0, 1, 2], recordings, cuts, seed=0)), [0, 1, 2]) <= 0.05


def test_cuts_are_found_in_plain_features_too():
    features, labels = clips([0, 1, 2], 1, 3, seed=0)
    support = fewshot.SupportSet(fewshot.OTAM(), features["motion"][:, None], labels)
    queries = clips([0, 1, 2], 50, 1, seed=99)[0]["motion"][:, None]
    assert (support.classify(queries).novelty > 1).float().mean() <= 0.05


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("camera_moves", [True, False])
def test_five_recordings_a_class_catch_an_untaught_class(head, camera_moves):
    support = fewshot.SupportSet(head, *clips([0, 1, 2], 5, 1, seed=0, camera_moves=camera_moves))
    assert unknown(support, [7], camera_moves=camera_moves) >= 0.9
    assert unknown(support, [0, 1, 2], camera_moves=camera_moves) <= 0.05


def test_before_a_fixed_camera_recordings_are_told_apart_by_their_scene():
    features, labels = clips([0, 1, 2], 5, 1, seed=0, camera_moves=False)
    query = {"motion": torch.eye(64)[[0]] + 0.8 * torch.eye(64)[[7]], "scene": torch.ones(1, 64)}
    assert fewshot.SupportSet(fewshot.Ridge(), features, labels).classify(query).novelty > 1
    # Named as one source, they say nothing of how much a class varies.
    assert fewshot.SupportSet(fewshot.Ridge(), features, labels, labels).classify(query).novelty < 1


@pytest.mark.parametrize("head", HEADS)
def test_a_class_of_one_example_beside_classes_of_many_stays_known(head):
    support = fewshot.SupportSet(head, *clips([0, 1, 2], 10, 1, seed=0)).add(*clips([3], 1, 1, seed=1))
    assert unknown(support, [3]) <= 0.1


def test_examples_of_another_kind_dont_draw_a_class_away_from_its_first():
    features, labels = clips([0, 1, 2], 30, 1, seed=0, camera_moves=False)
    odd, _ = clips([7], 1, 1, seed=1, camera_moves=False)
    assert (
        unknown(fewshot.SupportSet(fewshot.Ridge(), features, labels).add(odd, [0]), [7], camera_moves=False)
        == 0
    )


@pytest.mark.parametrize("recordings", [1, 5])
def test_a_clip_far_from_every_class_is_unknown(recordings):
    features, labels = clips([0, 1, 2], recordings, 1, seed=0)
    far = {name: 4 * part[:1] for name, part in features.items()}
    assert fewshot.SupportSet(fewshot.Ridge(), features, labels).classify(far).novelty > 1


def test_a_match_in_a_view_makes_a_clip_less_novel():
    features, labels = clips([0, 1, 2], 5, 1, seed=0)
    head = fewshot.Ridge(
        weights={"motion": 1e-3}, views=[fewshot.View({"motion": 9})]
    )  # only the view sees it
    stranger, _ = clips([7], 1, 1, seed=1)
    support = fewshot.SupportSet(head, features, labels)
    moving_alike = stranger | {"motion": features["motion"][:1]}
    assert support.classify(moving_alike).novelty < support.classify(stranger).novelty - 0.1
