from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from fewshot import OTAM, TRX, BiMHM, Prototypes
from fewshot.features import to_device
from fewshot_oracle import textbook_otam, textbook_trx

EQUAL, UNEQUAL = [0, 0, 1, 1, 2, 2], [2, 0, 1, 2, 2, 0]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def relative_error(ours, truth):
    return float((ours - truth).norm() / truth.norm())


def random_trx(dim, softmax, **options):
    head = TRX(dim, softmax, **options).eval()
    for branch in head.branches:
        torch.nn.init.normal_(branch.norm.weight, 1, 0.3)
        torch.nn.init.normal_(branch.norm.bias, 0, 0.3)
    return head


@pytest.mark.parametrize("softmax", ["per_shot", "joint"])
@pytest.mark.parametrize("labels", [EQUAL, UNEQUAL, [1, 0]])
@pytest.mark.parametrize("options", [{}, {"frames": 5, "cardinalities": (1, 4)}])
def test_trx_logits_and_gradients_equal_the_textbook(softmax, labels, options):
    head, labels = random_trx(31, softmax, width=48, **options), torch.tensor(labels)
    frames = options.get("frames", 8)
    support = torch.rand(len(labels), frames, 31, requires_grad=True)
    query = torch.rand(4, frames, 31, requires_grad=True)
    ours, truth = head(support, labels, query), textbook_trx(head, support, labels, query)
    assert relative_error(ours.detach(), truth.detach()) < 1e-5

    # The values' bias cancels between query and prototype: its gradient is rounding noise in both.
    inputs = [support, query, *(p for name, p in head.named_parameters() if "value.bias" not in name)]
    gradients = [
        torch.autograd.grad(F.cross_entropy(logits, torch.tensor([0, 1, 1, 0])), inputs)
        for logits in (ours, truth)
    ]
    assert max(map(relative_error, *gradients)) < 1e-4


@torch.no_grad()
def test_trx_at_the_papers_size_stays_exact_under_autocast():
    head, labels = random_trx(2048, "per_shot"), torch.tensor([0, 0, 1, 1])
    support, query = torch.rand(4, 8, 2048), torch.rand(2, 8, 2048)
    with torch.autocast("cpu", torch.bfloat16):
        ours = head(support, labels, query)
    assert relative_error(ours, textbook_trx(head, support, labels, query)) < 1e-4


def test_prototypes_by_hand():
    support = torch.tensor([[[0.0, 0], [2, 0]], [[3, 0], [3, 0]], [[0, 4], [0, 2]]])
    query, labels = torch.tensor([[[2.0, 0], [2, 2]]]), torch.tensor([0, 0, 1])
    assert Prototypes(normalize=False)(support, labels, query).tolist() == [[-1, -8]]
    assert Prototypes(normalize=False, scale=3)(support, labels, query).tolist() == [[-3, -24]]
    cosines = Prototypes("cosine", normalize=False)(support, labels, query)
    assert cosines[0].tolist() == pytest.approx([2 / 5**0.5, 1 / 5**0.5])


def test_normalised_prototypes_ignore_each_frames_length():
    support, query, labels = torch.randn(6, 8, 5), torch.randn(2, 8, 5), torch.tensor(UNEQUAL)
    stretched = Prototypes()(support * (0.1 + torch.rand(6, 8, 1)), labels, 7 * query)
    torch.testing.assert_close(stretched, Prototypes()(support, labels, query))


@pytest.mark.parametrize(
    ("head", "distance"),
    [
        (BiMHM(), lambda cost: float(cost.min(0).values.sum() + cost.min(1).values.sum())),
        (OTAM(), lambda cost: textbook_otam(cost) + textbook_otam(cost.T)),
    ],
)
def test_frame_matching_equals_the_textbook(head, distance):
    support, query, labels = torch.randn(6, 8, 5), torch.randn(2, 6, 5), torch.tensor(UNEQUAL)
    pairs = torch.tensor(
        [[distance(1 - F.cosine_similarity(q[:, None], s[None], dim=-1)) for s in support] for q in query]
    )
    truth = torch.stack([-pairs[:, labels == n].mean(1) for n in range(3)], dim=1)
    torch.testing.assert_close(head(support, labels, query), truth, atol=1e-4, rtol=1e-5)


def test_bad_input_names_the_value_and_the_rule():
    with pytest.raises(ValueError, match=r"must cover 0\.\.2, got \[0, 2\]"):
        Prototypes()(torch.rand(2, 8, 4), torch.tensor([0, 2]), torch.rand(1, 8, 4))
    with pytest.raises(ValueError, match=r"\(clips, 8, 4\), got \(2, 7, 4\)"):
        TRX(4, width=4).encode(torch.rand(2, 7, 4))
    with pytest.raises(ValueError, match="'per_shot' or 'joint', got 'both'"):
        TRX(4, "both")


def test_trx_with_a_length_sees_rescaled_frames():
    torch.manual_seed(0)
    head, features, labels = TRX(6, width=4, length=3).eval(), torch.randn(3, 8, 6), torch.arange(2)
    rescaled = 3 * features / features.norm(dim=-1, keepdim=True)
    expected = textbook_trx(head, rescaled[:2], labels, rescaled[2:])
    torch.testing.assert_close(head(features[:2], labels, features[2:]), expected)


@pytest.mark.parametrize(("device", "waits"), [("cuda", False), ("mps", True), ("cpu", True)])
def test_only_a_copy_to_cuda_is_not_waited_for(device, waits):
    tensor = SimpleNamespace(to=lambda device, non_blocking: non_blocking)
    assert to_device(tensor, torch.device(device)) is not waits
