import math

import pytest
import torch

import fewshot
from fewshot.features import take
from ridge_oracle import SETTINGS, descriptors


def lumps(labels, seed):
    noise = torch.randn(len(labels), 32, generator=torch.Generator().manual_seed(seed))
    return {"place": torch.eye(32)[labels] + 0.22 * noise}


@pytest.mark.parametrize("views", [[], [fewshot.View({"place": 8})]])
def test_a_pool_helps_at_one_shot(views):
    head, labels = fewshot.Ridge(views=views), torch.arange(5).repeat(30)
    helped = fewshot.WithUnlabelled(head, lumps(labels, seed=1))
    before, after = (
        fewshot.evaluate(h, lumps(labels, 0), labels, shot=1, episodes=300) for h in (head, helped)
    )
    assert after.accuracy > before.accuracy + 8


class Bolder(fewshot.Ridge):
    def compare(self, support, support_labels, query):
        return 2 * super().compare(support, support_labels, query)


@pytest.mark.parametrize("kind", [fewshot.Ridge, Bolder])
def test_support_sets_episodes_and_single_calls_agree(kind):
    head, labels = kind(**SETTINGS), torch.arange(4).repeat(5)
    features, pool = descriptors(labels), descriptors(labels.repeat(2), seed=1)
    helped, drawn = (
        fewshot.WithUnlabelled(head, pool),
        fewshot.EpisodeSampler(labels, way=3, shot=2).draw(60),
    )
    support, query = (take(features, torch.tensor(x[0]).flatten()) for x in (drawn.support, drawn.query))
    labels = torch.arange(3).repeat_interleave(2)
    expected = helped(support, labels, query)
    assert (expected - head(support, labels, query)).max() > 1
    torch.testing.assert_close(
        fewshot.Evaluator(helped, features).logits(drawn)[0], expected, rtol=0, atol=1e-3
    )
    fitted = fewshot.SupportSet(head, support, labels, unlabelled=pool)
    torch.testing.assert_close(fitted.logits(take(query, slice(1))), expected[:1], rtol=0, atol=1e-3)


def test_the_check_gains_nothing_from_a_clips_own_source():
    labels = torch.arange(3).repeat(2)
    features, pool = descriptors(labels), descriptors(labels.repeat(5), seed=1)
    head = fewshot.Ridge(**SETTINGS)
    plain, helped = (fewshot.SupportSet(head, features, labels, unlabelled=one) for one in (None, pool))
    others = take(features, slice(1, None))
    gain = fewshot.WithUnlabelled(head, pool)(others, labels[1:], features) - head(
        others, labels[1:], features
    )
    torch.testing.assert_close((helped.held_out_logits() - plain.held_out_logits())[0], gain[0])


def test_suggestions_go_to_each_kind_of_clip_that_has_no_example():
    kinds = torch.arange(5).repeat_interleave(20)
    head = fewshot.Ridge(views=[fewshot.View({"place": 8})])
    examples = {"place": torch.eye(32)[:2]}
    support = fewshot.SupportSet(head, examples, ["a", "b"], unlabelled=lumps(kinds, seed=0))
    assert sorted(kinds[support.suggest(3)].tolist()) == [2, 3, 4]
    assert sorted(support.suggest(1000)) == list(range(100))


def test_bad_pools_are_refused():
    labels = torch.arange(2)
    features = lumps(labels, 0)
    for head, pool, message in [
        (fewshot.Prototypes(), features, "need the ridge head, got Prototypes"),
        (fewshot.Ridge(), take(features, slice(1)), "2 to 10,000 unlabelled clips, got 1"),
        (fewshot.Ridge(), torch.zeros(10_001, 1), "got 10,001"),
        (fewshot.Ridge(), torch.full((3, 2), math.nan), "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            fewshot.WithUnlabelled(head, pool)
    with pytest.raises(ValueError, match="like the support's"):
        fewshot.SupportSet(fewshot.Ridge(), features, labels, unlabelled=torch.zeros(5, 32))
    with pytest.raises(ValueError, match="with unlabelled clips"):
        fewshot.SupportSet(fewshot.Ridge(), features, labels).suggest(1)
