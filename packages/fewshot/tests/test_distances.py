import pytest
import torch

from fewshot import OTAM, TRX, Head, Prototypes, Ridge, clip_distances


class FirstFrame(Head):
    def encode(self, features):
        return features[:, 0]

    def compare(self, support, support_labels, query):
        raise AssertionError("it may need a fixed number of classes")


def test_distances_are_those_of_what_the_head_compares():
    torch.manual_seed(0)
    features, labels = torch.randn(10, 8, 5), torch.arange(10) % 2
    for head, points in ((Prototypes(normalize=False), features.mean(1)), (FirstFrame(), features[:, 0])):
        torch.testing.assert_close(clip_distances(head, features, labels), torch.cdist(points, points))


@pytest.mark.parametrize(
    ("head", "sees_order"),
    [(OTAM(), True), (TRX(8, width=64), True), (Prototypes(), False), (Ridge(), False)],
)
def test_only_heads_that_see_the_order_of_frames_part_a_clip_from_its_reverse(head, sees_order):
    torch.manual_seed(0)
    clip = torch.randn(8, 8)
    distances = clip_distances(head, torch.stack([clip, clip, clip.flip(0), -clip]), [0, 0, 1, 1])
    assert (distances == distances.T).all()
    assert (distances[0, 2] - distances[0, 1] > 0.05 * distances[0, 3]) == sees_order
