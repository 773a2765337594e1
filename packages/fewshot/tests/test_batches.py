from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from fewshot import OTAM, TRX, Batching, BiMHM, EpisodeSampler, Evaluator, Head, Prototypes
from fewshot.episodes.batches import _ACCELERATOR_FACTOR
from fewshot_oracle import textbook_otam, textbook_trx

LABELS = torch.tensor([0, 1, 2, 3] * 6 + [1, 3])
HEADS = {
    "hme": lambda: TRX(6, frames=4, width=8),
    "trx": lambda: TRX(6, "joint", frames=4, width=8),
    "otam": OTAM,
    "bimhm": BiMHM,
    "euclidean": lambda: Prototypes(scale=2),
    "cosine": lambda: Prototypes("cosine", normalize=False, scale=3),
}


def plain(name, head, support, labels, query):
    if name in ("hme", "trx"):
        return textbook_trx(head, support, labels, query)
    if name in ("euclidean", "cosine"):
        return head(support, labels, query)  # test_heads.py checks this by hand

    def distance(cost):
        if name == "otam":
            return textbook_otam(cost) + textbook_otam(cost.T)
        return cost.amin(0).sum() + cost.amin(1).sum()

    pairs = [[distance(1 - F.cosine_similarity(q[:, None], s, dim=-1)) for s in support] for q in query]
    return torch.stack([-torch.tensor(pairs)[:, labels == n].mean(1) for n in range(3)], dim=1)


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize(("table", "memory"), [(0, 1e9), (10**6, 1e9), (0, 1000), (10**6, 0)])
@torch.no_grad()
def test_batches_equal_the_plain_head_with_or_without_tables_and_files(name, table, memory, monkeypatch):
    monkeypatch.setattr("fewshot.episodes.batches._EPISODES_A_CLASS", 1 if memory else 250)
    torch.manual_seed(0)
    head, features = HEADS[name]().eval(), torch.randn(len(LABELS), 4, 6)
    for weight in head.parameters():
        weight.normal_(0, 0.5)
    head.batching = replace(head.batching, clips=50, pairs=150, table=table)
    drawn, done = EpisodeSampler(LABELS, way=3, shot=2, queries=2).draw(43), []
    logits = Evaluator(head, features, memory=memory).logits(drawn, done.append)
    assert sum(done) == pytest.approx(43)
    for n in (0, 1, 17, 42):
        support, query = features[drawn.support[n].ravel()], features[drawn.query[n].ravel()]
        truth = plain(name, head, support, torch.arange(3).repeat_interleave(2), query)
        torch.testing.assert_close(logits[n], truth, atol=1e-4, rtol=1e-5)


class Counting(Head):
    """Notes how many pairs each call of its pair function gets."""

    def __init__(self, batching):
        super().__init__()
        self.batching, self.pairs = batching, []

    def compare(self, support, support_labels, query):
        raise AssertionError("it is batched")

    def dots(self, left, right):
        self.pairs.append(left.shape[0] * left.shape[1] * right.shape[1])
        return left @ right.mT

    def compare_episodes(self, episodes):
        scores = episodes.query_to_support(self.dots) - episodes.within_support().mean(dim=1, keepdim=True)
        return scores.unflatten(2, (episodes.way, -1)).mean(dim=3)


def test_pairs_are_computed_once_if_their_table_is_cheaper_and_fits():
    features, sampler = torch.randn(26, 5), EpisodeSampler(LABELS, way=2, shot=2)

    def run(episodes, **batching):
        head = Counting(Batching(**batching))
        evaluator, head.pairs = Evaluator(head, features), []
        return evaluator.logits(sampler.draw(episodes)), head.pairs

    tabled, pairs = run(400, pairs=338, table=26 * 26)
    assert pairs == [338, 338]
    direct, pairs = run(400, pairs=338, table=26 * 26 - 1)
    assert (sum(pairs), max(pairs)) == (400 * 8, 336)
    torch.testing.assert_close(tabled, direct)
    assert run(10, clips=30, table=10**6)[1] == [40, 40]


def test_pairs_within_a_class_are_computed_once_where_all_pairs_are_too_many():
    head, features = HEADS["hme"](), torch.randn(len(LABELS), 4, 6)
    drawn, branch = EpisodeSampler(LABELS, way=3, shot=3).draw(40), head.branches[0]
    value_dots, sizes = branch.value_dots, []
    branch.value_dots = lambda left, right: sizes.append(left["values2"].shape[:2]) or value_dots(left, right)

    def logits(class_table):
        head.batching = replace(head.batching, table=0, class_table=class_table)
        evaluator = Evaluator(head, features)
        sizes.clear()
        return evaluator.logits(drawn)

    tabled = logits(2 * 6**2 + 2 * 7**2)
    assert sizes == [(1, 6), (1, 7), (1, 6), (1, 7)]
    torch.testing.assert_close(logits(2 * 6**2 + 2 * 7**2 - 1), tabled)
    assert sum(groups for groups, _ in sizes) == 40 * 3


def test_encoded_clips_beyond_the_memory_are_not_held(tmp_path):
    def held(memory):
        evaluator = Evaluator(HEADS["hme"](), torch.randn(26, 4, 6), memory=memory, folder=tmp_path)
        return sum(part.nbytes for part in evaluator._clips._parts if isinstance(part, torch.Tensor))

    assert 0 < held(9000) <= 9000 < held(1e9)
    assert not list(tmp_path.iterdir())


def test_a_subclass_of_a_built_in_head_is_scored_by_its_own_compare_on_whole_episodes(monkeypatch):
    class Centring:
        def compare(self, support, support_labels, query):
            return super().compare(support, support_labels, query).log_softmax(dim=1)

    class Centred(Centring, TRX):
        pass

    monkeypatch.setattr("fewshot.episodes.batches._EPISODES_A_CLASS", 1)
    ours, theirs = TRX(6, frames=4, width=8), Centred(6, frames=4, width=8)
    theirs.load_state_dict(ours.state_dict())
    features, drawn = torch.randn(26, 4, 6), EpisodeSampler(LABELS, way=3, shot=3).draw(60)
    plain, centred = (Evaluator(head, features).logits(drawn) for head in (ours, theirs))
    torch.testing.assert_close(centred, plain.log_softmax(dim=2))


class Calls(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.count += 1
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("clips", [285, 381])
@pytest.mark.parametrize("head", [TRX(4, "joint", width=4), OTAM(), BiMHM(), Prototypes()], ids=type)
def test_on_an_accelerator_an_episode_takes_at_most_five_operator_calls(head, clips, monkeypatch):
    # A CPU copies fewer clips at once, to stay in its cache.
    monkeypatch.setattr(
        head, "batching", replace(head.batching, clips=_ACCELERATOR_FACTOR * head.batching.clips)
    )
    evaluator = Evaluator(head, torch.randn(clips, 8, 4))
    with Calls() as calls:
        evaluator.run(EpisodeSampler(torch.arange(clips) % 8), 1000)
    assert calls.count <= 5000
