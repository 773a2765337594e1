import pytest
import torch
from torch.nn import functional as F

import fewshot


def clusters(labels, noise=0.1, seed=0, dim=16):
    jitter = torch.randn(len(labels), dim, generator=torch.Generator().manual_seed(seed))
    return F.one_hot(labels, dim).float() + noise * jitter


def test_ridge_equals_the_primal_solution():
    labels = torch.tensor([0, 0, 0, 1, 2, 2])
    support, query = clusters(labels).double(), clusters(torch.arange(3), seed=1).double()
    centre = torch.stack([support[labels == n].mean(0) for n in range(3)]).mean(0)
    x = support - centre
    penalty = 0.03 * x.square().sum(1).mean() * torch.eye(16)
    weights = torch.linalg.solve(x.T @ x + penalty, x.T @ (F.one_hot(labels).double() - 1 / 3))
    expected = 10 * (query - centre) @ weights
    torch.testing.assert_close(fewshot.Ridge()(support, labels, query), expected, rtol=1e-5, atol=1e-5)


def test_ridge_heeds_the_descriptor_that_parts_the_classes():
    labels = torch.arange(5).repeat_interleave(20)
    useful, useless = clusters(labels, 0.2), clusters(0 * labels, 0.35, seed=1)
    apart = fewshot.evaluate(fewshot.Ridge(), {"motion": useful, "scene": useless}, labels, episodes=100)
    joined = fewshot.evaluate(fewshot.Ridge(), torch.cat([useful, useless], 1), labels, episodes=100)
    assert apart.accuracy > joined.accuracy + 1


def test_a_doubted_descriptor_counts_once_each_classs_clips_agree_on_it():
    def weight(labels, sides):
        features = {"motion": torch.eye(2)[labels], "side": torch.tensor(sides)[:, None] / 2**0.5}
        return fewshot.Ridge(doubted=["side"]).space(features, torch.tensor(labels)).scales[1].item()

    assert weight([0, 1], [1, -1]) == pytest.approx(0.09)
    assert weight([0, 0, 1, 1], [1, 1, -1, -1]) == pytest.approx(1)
    assert weight([0, 0, 1, 1], [1, -1, -1, -1]) == pytest.approx(0.09 / 4)


def test_identical_support_clips_give_even_odds():
    verdicts = fewshot.SupportSet(fewshot.Ridge(), torch.ones(2, 4), ["a", "b"]).classify(torch.rand(1, 4))
    assert verdicts.probabilities.tolist() == [[0.5, 0.5]]


def test_held_out_clips_lose_their_whole_source():
    labels, sources = torch.tensor([0, 0, 0, 0, 1, 1, 1, 1, 2]), torch.tensor([0, 0, 1, 1, 2, 2, 3, 3, 4])
    features = torch.tensor([[0.0, 0], [10, 10], [1, 0], [10, 11], [-30, 0]])[sources]

    class Nearest(fewshot.Head):
        def compare(self, support, support_labels, query):
            distance = torch.cdist(query, support)
            return -torch.stack(
                [distance[:, support_labels == n].amin(1) for n in support_labels.unique()], 1
            )

    head = Nearest()
    by_clip, by_source = (
        fewshot.SupportSet(head, features, labels, g).held_out_confusion() for g in (None, sources)
    )
    assert by_clip.tolist() == [[4, 0, 0], [0, 4, 0], [0, 0, 0]]
    assert by_source.tolist() == [[0, 4, 0], [4, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("shots", [1, 5])
def test_a_clip_far_from_every_class_is_strange(shots):
    labels = torch.arange(3).repeat_interleave(shots)
    support = fewshot.SupportSet(fewshot.Ridge(), clusters(labels), labels)
    verdicts = support.classify(torch.eye(16)[[1, 9]] * torch.tensor([[1], [3]]))
    assert (verdicts.strangeness > 1).tolist() == [False, True]
    assert labels[verdicts.similarity[0].argmax()] == 1


def test_a_heads_logits_are_scaled_to_fit_the_held_out_clips():
    labels, asked = torch.arange(5).repeat(10), torch.arange(5).repeat(100)
    support = fewshot.SupportSet(fewshot.Prototypes(), clusters(labels, 0.4)[:, None], labels)
    confidence, chosen = support.classify(clusters(asked, 0.4, seed=1)[:, None]).probabilities.max(1)
    assert confidence.mean().item() == pytest.approx((chosen == asked).float().mean().item(), abs=0.08)
