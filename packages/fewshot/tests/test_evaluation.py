import numpy as np
import pytest
import torch

from fewshot import OTAM, TRX, BiMHM, Evaluation, Head, Prototypes, Ridge, evaluate
from fewshot_oracle import textbook_trx

LABELS = torch.arange(7).repeat_interleave(10)


def clustered(noise):
    torch.manual_seed(0)
    return torch.randn(7, 1, 12)[LABELS] + noise * torch.randn(70, 8, 12)


def test_figures_by_hand():
    truth = np.array([[[0], [1]], [[1], [0]]])
    result = Evaluation(["a", "b", "c"], truth, truth, truth, predicted=np.array([[[0], [1]], [[0], [0]]]))
    assert result.accuracy == 75
    assert result.ci95 == pytest.approx(1.96 * 25 / 2**0.5)
    assert result.confusion.tolist() == [[2, 0, 0], [1, 1, 0], [0, 0, 0]]
    assert result.per_class == {"a": 100, "b": 50}


@torch.no_grad()
def test_each_outcome_equals_the_textbook_head_on_that_episode():
    features = clustered(noise=3)
    head = TRX(12, width=16)
    result = evaluate(head, features, LABELS, way=3, shot=2, episodes=30, queries=2)
    assert head.training
    assert 40 < result.accuracy < 100
    head.eval()
    for support, query, predicted in zip(result.support, result.query, result.predicted, strict=True):
        rows = torch.arange(3).repeat_interleave(2)
        logits = textbook_trx(head, features[support.ravel()], rows, features[query.ravel()])
        assert LABELS[support[logits.argmax(1), 0]].tolist() == predicted.ravel().tolist()


def test_a_users_head_with_named_descriptors_encodes_once():
    class Nearest(Head):
        encoded = 0

        def encode(self, features):
            self.encoded += len(features["motion"])
            return {"mean": features["motion"].mean(1)}

        def compare(self, support, support_labels, query):
            return -torch.cdist(query["mean"], support["mean"])

    head = Nearest()
    result = evaluate(head, {"motion": clustered(0.1), "still": torch.zeros(70, 3)}, LABELS, 5, 1, 50)
    assert result.accuracy == 100
    assert head.encoded < 100  # each clip, and a few again in the check for leaks


@pytest.mark.parametrize("head", [Prototypes(), OTAM(), BiMHM(), Ridge()])
def test_numpy_features_and_those_of_whole_clips_work(head):
    features = clustered(2)
    expected = evaluate(head, features, LABELS, episodes=20)
    assert (
        evaluate(head, features.double().numpy(), LABELS, episodes=20).predicted == expected.predicted
    ).all()
    assert evaluate(head, clustered(0.1).mean(1).numpy(), LABELS.tolist(), episodes=20).accuracy == 100


def test_bad_features_are_refused():
    with pytest.raises(ValueError, match="70 labels for 69 clips"):
        evaluate(Prototypes(), clustered(1)[1:], LABELS)
    with pytest.raises(ValueError, match="finite"):
        evaluate(Prototypes(), clustered(1).index_fill(0, torch.tensor(69), float("nan")), LABELS)
    with pytest.raises(ValueError, match=r"or \(clips, D\), got 1 ax"):
        evaluate(Prototypes(), torch.rand(70), LABELS)
    with pytest.raises(ValueError, match="same number of clips"):
        evaluate(Prototypes(), {"a": torch.rand(70, 2), "b": torch.rand(71, 2)}, LABELS)
