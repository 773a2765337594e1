import math

import pytest
import torch
from torch.nn import functional as F

import fewshot
from fewshot.features import take
from fewshot.names import RULE, FittedNames
from ridge_oracle import clusters

LABELS = torch.arange(6).repeat_interleave(10)
NAMES = dict(enumerate(torch.eye(16)[:6]))
SHUFFLED = {label: NAMES[(label + 1) % 6] for label in NAMES}


def clips(labels, seed=0):
    """Weak visual features. As with SigLIP 2, the words share a large part that no name has."""
    words = 0.06 * clusters(labels, 0.25, seed + 1) + torch.eye(16)[15]
    return {"frames": clusters(labels, 0.5, seed)[:, None], "words": words}


def accuracy(head, features, **options):
    return fewshot.evaluate(head, features, LABELS, shot=1, episodes=400, **options).accuracy


@pytest.mark.parametrize("head", [fewshot.Ridge(), fewshot.Prototypes(scale=1e-3), fewshot.BiMHM()], ids=type)
def test_names_that_fit_help_any_head_and_wrong_ones_cost_nothing(head):
    features, random = clips(LABELS), torch.randn(6, 16, generator=torch.Generator().manual_seed(0))
    without = accuracy(head, features["frames"])
    assert accuracy(head, features, names=NAMES) > without + 30
    for wrong in (
        SHUFFLED,
        dict(enumerate(torch.eye(16)[14] + 0.05 * random)),
        dict.fromkeys(NAMES, NAMES[0]),
    ):
        assert accuracy(head, features, names=wrong) == pytest.approx(without, abs=1)


def test_the_fit_equals_a_plain_form_with_unequal_classes():
    labels = torch.tensor([0, 2, 1, 0, 0, 2])
    words, names = F.normalize(clips(labels)["words"]).double(), torch.eye(16)[:3].double()
    losses = [
        F.cross_entropy(RULE.sharpness * words[labels == n] @ names.T, labels[labels == n]) for n in range(3)
    ]
    examples = 3 * 3 / (1 / 3 + 1 + 1 / 2)
    trust = torch.sigmoid(RULE.steepness * examples**0.5 * (1 - sum(losses) / 3 / math.log(3) - RULE.enough))
    means = torch.stack([words[labels == n].mean(0) for n in range(3)])
    errors = RULE.margin * torch.eye(3) - means @ names.T
    change = torch.linalg.solve(means.T @ means + RULE.penalty * torch.eye(16), means.T @ errors)
    fitted = FittedNames.fit(words, labels, names)
    torch.testing.assert_close(fitted.trust, trust)
    expected = RULE.weight * trust * words @ (names.T + change)
    torch.testing.assert_close(fitted(words).log_softmax(1), expected.log_softmax(1))


@pytest.mark.parametrize("head", [fewshot.Ridge(), fewshot.Prototypes()], ids=type)
def test_a_support_set_gives_an_episodes_answers_and_keeps_its_names(head, tmp_path):
    features, drawn = clips(LABELS), fewshot.EpisodeSampler(LABELS, way=4, shot=2, queries=2).draw(3)
    expected = fewshot.Evaluator(head, features, names=NAMES).logits(drawn)[2][:, drawn.classes[2].argsort()]
    known, asked = (torch.tensor(rows[2]).flatten() for rows in (drawn.support, drawn.query))
    support = fewshot.SupportSet(head, take(features, known), LABELS[known], names=NAMES)
    support.save(tmp_path)
    for one in (support, fewshot.SupportSet.load(tmp_path, head)):
        found = one.logits(take(features, asked))
        torch.testing.assert_close(
            F.normalize(found), F.normalize(expected), atol=1e-4, rtol=0
        )  # any temperature
        assert one.name_trust > 0.9
        assert list(one.names) == one.classes
    assert fewshot.SupportSet(head, features, LABELS, names=SHUFFLED).name_trust < 0.01
    assert fewshot.SupportSet(head, features, LABELS).name_trust is None


def test_the_held_out_check_weighs_the_names_without_the_clips_own_source():
    labels, sources = torch.arange(3).repeat(4), torch.arange(12) // 3
    features, kept = clips(labels), sources != 0
    named, plain = (
        fewshot.SupportSet(fewshot.Ridge(), one, labels, sources, names=names).held_out_logits()[:3]
        for one, names in ((features, NAMES), (features["frames"], None))
    )
    words = F.normalize(features["words"])
    expected = FittedNames.fit(words[kept], labels[kept], torch.eye(16)[:3])(words[:3])
    torch.testing.assert_close(named - plain, expected, atol=1e-4, rtol=0)


def test_names_go_with_a_pool_and_with_added_classes():
    features, two = clips(LABELS), {label: NAMES[label] for label in (0, 1)}
    support = fewshot.SupportSet(
        fewshot.Ridge(), take(features, slice(20)), LABELS[:20], unlabelled=clips(LABELS, 5), names=two
    )
    assert len(support.suggest(3)) == 3
    with pytest.raises(ValueError, match="lacks: 2, 3, 4, 5"):
        support.add(take(features, slice(20, None)), LABELS[20:])
    grown = support.add(take(features, slice(20, None)), LABELS[20:], names=NAMES)
    assert (grown.logits(clips(LABELS, 9)).argmax(1) == LABELS).float().mean() > 0.9


def test_a_head_that_reads_names_gets_those_of_its_own_episode():
    class NamesAlone(fewshot.Prototypes):
        def encode(self, features):
            return features["words"]

        def compare_named(self, support, support_labels, query, names):
            return query @ names.T

    features, head = clips(LABELS), NamesAlone()
    assert accuracy(head, features, names=NAMES) > 95
    assert accuracy(head, features, names=SHUFFLED) < 10  # nothing is added to its own logits
    support = fewshot.SupportSet(head, features, LABELS, LABELS // 2 * 10 + torch.arange(60) % 2, names=NAMES)
    assert support.held_out_confusion().trace() > 55
    assert support.name_trust is None
    torch.testing.assert_close(head(features, LABELS, features, torch.eye(16)[:6]), features["words"][:, :6])


def test_names_alone_classify_in_the_order_given():
    found = fewshot.name_probabilities(clips(torch.tensor([0, 3])), {"z": NAMES[3], "a": NAMES[0].numpy()})
    assert found.argmax(1).tolist() == [1, 0]
    assert found.sum(1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": clips(LABELS)["frames"]}, "need the clips' descriptor 'words'"),
        ({"names": {label: NAMES[label] for label in range(5)}}, "lacks: 5"),
        ({"names": NAMES | {2: torch.ones(3)}}, "as wide as `words`, 16"),
        ({"names": NAMES | {2: torch.full((16,), math.nan)}}, "names must be finite"),
    ],
)
@pytest.mark.parametrize("use", [fewshot.evaluate, fewshot.SupportSet])
def test_bad_names_are_refused(use, change, message):
    with pytest.raises(ValueError, match=message):
        use(fewshot.Ridge(), labels=LABELS, **{"features": clips(LABELS), "names": NAMES} | change)
