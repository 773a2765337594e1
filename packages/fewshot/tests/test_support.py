import json
import math

import numpy as np
import pytest
import torch

import fewshot
from fewshot.features import take
from ridge_oracle import SETTINGS, clusters, descriptors, plain_logits, scales_and_penalty

LABELS = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 3])


def same_verdicts(one, other, queries):
    torch.testing.assert_close(vars(one.classify(queries)), vars(other.classify(queries)))
    torch.testing.assert_close(one.held_out_logits(), other.held_out_logits())


@pytest.mark.parametrize("settings", [{}, SETTINGS])
def test_a_fitted_support_set_gives_the_plain_logits(settings):
    head, features, queries = fewshot.Ridge(**settings), descriptors(LABELS), descriptors(LABELS, seed=1)
    support, expected = (
        fewshot.SupportSet(head, features, LABELS),
        plain_logits(head, features, LABELS, queries),
    )
    torch.testing.assert_close(support.logits(queries), expected, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(
        support.classify(queries).probabilities, expected.softmax(1), rtol=1e-3, atol=1e-5
    )
    torch.testing.assert_close(support.classify(features).similarity.diagonal(), torch.ones(len(LABELS)))


@pytest.mark.parametrize("settings", [{}, SETTINGS])
@pytest.mark.parametrize("sources", [range(11), [0, 0, 1, 2, 2, 2, 3, 0, 4, 4, 5]])
def test_the_closed_form_check_equals_refitting_without_each_source(settings, sources):
    head, features, sources = fewshot.Ridge(**settings), descriptors(LABELS), torch.tensor(sources)
    fixed, expected = scales_and_penalty(head, features, LABELS), torch.full((11, 4), -math.inf)
    for source in sources.unique():
        out, kept = torch.where(sources == source)[0], torch.where(sources != source)[0]
        present, labels = LABELS[kept].unique(return_inverse=True)
        expected[out[:, None], present] = plain_logits(
            head, take(features, kept), labels, take(features, out), fixed
        )
    found = fewshot.SupportSet(head, features, LABELS, sources).held_out_logits()
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


def test_a_still_clip_with_no_direction_gets_the_plain_logits():
    head, features, queries = fewshot.Ridge(**SETTINGS), descriptors(LABELS), descriptors(LABELS, seed=1)
    features["side"][0] = queries["side"][3] = 0
    found = fewshot.SupportSet(head, features, LABELS).logits(queries)
    torch.testing.assert_close(found, plain_logits(head, features, LABELS, queries), rtol=0, atol=0.02)


def test_the_check_finds_nothing_in_noise():
    labels, noise = (
        torch.arange(4).repeat(10),
        torch.randn(40, 2000, generator=torch.Generator().manual_seed(0)),
    )
    assert fewshot.SupportSet(fewshot.Ridge(), noise, labels).held_out_confusion().trace() < 20


def test_one_source_for_everything_checks_nothing():
    support = fewshot.SupportSet(fewshot.Ridge(**SETTINGS), descriptors(LABELS), LABELS, ["day 1"] * 11)
    assert support.held_out_logits().isneginf().all()
    assert not support.held_out_confusion().any()


def test_a_subclass_of_ridge_is_asked_itself():
    class Contrary(fewshot.Ridge):
        def compare(self, support, support_labels, query):
            return -super().compare(support, support_labels, query)

    support = fewshot.SupportSet(Contrary(), clusters(LABELS), LABELS)
    assert support.logits(clusters(LABELS)).argmin(1).tolist() == LABELS.tolist()


def test_a_query_depends_on_no_other():
    support = fewshot.SupportSet(fewshot.Ridge(**SETTINGS), descriptors(LABELS), LABELS)
    queries = descriptors(LABELS.repeat(50), seed=1)
    alone, together = support.classify(take(queries, slice(549, 550))), support.classify(queries)
    torch.testing.assert_close(vars(alone), {name: rows[549:] for name, rows in vars(together).items()})


@pytest.mark.parametrize("head", [fewshot.Ridge(), fewshot.Prototypes()])
def test_no_queries_give_no_rows(head):
    verdicts = fewshot.SupportSet(head, clusters(LABELS), LABELS).classify(torch.zeros(0, 16))
    assert [tuple(rows.shape) for rows in vars(verdicts).values()] == [(0, 4), (0, 11), (0,)]


def test_adding_examples_equals_fitting_them_all():
    head, features = fewshot.Ridge(**SETTINGS), descriptors(LABELS)
    names, groups = ["dcba"[n] for n in LABELS], [n // 2 for n in range(11)]
    first = fewshot.SupportSet(head, take(features, slice(7)), names[:7], groups[:7])
    grown = first.add(take(features, slice(7, None)), names[7:], groups[7:])
    assert (len(first), first.classes, grown.classes) == (7, ["c", "d"], ["a", "b", "c", "d"])
    same_verdicts(grown, fewshot.SupportSet(head, features, names, groups), descriptors(LABELS, seed=1))


def test_examples_that_dont_fit_are_not_added():
    frames = clusters(LABELS)[:, None]
    support = fewshot.SupportSet(fewshot.Ridge(), frames, LABELS)
    for arguments, message in [
        ((frames[:1], ["new"]), "names and numbers"),
        ((frames[:1], [0], [0]), "give groups"),
        ((frames[:1], [0, 1]), "a label for each clip"),
        ((frames[:1].repeat(1, 2, 1), [0]), "like the support's"),
    ]:
        with pytest.raises(ValueError, match=message):
            support.add(*arguments)


@pytest.mark.parametrize("pooled", [False, True])
def test_a_saved_support_set_answers_as_before_without_fitting(tmp_path, monkeypatch, pooled):
    pool = descriptors(LABELS.repeat(3), seed=2) if pooled else None
    names, groups = ["aébc"[n] for n in LABELS], np.arange(11) // 2
    support = fewshot.SupportSet(
        fewshot.Ridge(**SETTINGS), descriptors(LABELS), names, groups, unlabelled=pool
    )
    support.save(tmp_path / "saved")
    assert sorted(file.name for file in (tmp_path / "saved").iterdir()) == [
        "support.json",
        "support.safetensors",
    ]
    with monkeypatch.context() as patch:
        patch.delattr("fewshot.support.fit.SupportFit._fit_head")
        loaded = fewshot.SupportSet.load(tmp_path / "saved")
    queries = descriptors(LABELS, seed=1)
    same_verdicts(loaded, support, queries)
    loaded.add(queries, names, groups).save(tmp_path / "saved")
    same_verdicts(fewshot.SupportSet.load(tmp_path / "saved"), support.add(queries, names, groups), queries)


def test_a_loaded_support_set_no_longer_depends_on_its_files(tmp_path):
    support = fewshot.SupportSet(fewshot.Ridge(), clusters(LABELS), LABELS)
    support.save(tmp_path)
    loaded, file = fewshot.SupportSet.load(tmp_path), tmp_path / "support.safetensors"
    with file.open("r+b") as opened:  # in place, which a mapped tensor would show and Windows would refuse
        opened.write(bytes(file.stat().st_size))
    same_verdicts(loaded, support, clusters(LABELS, seed=1))


def test_a_saved_support_set_keeps_its_settings_and_defaults_those_it_lacks(tmp_path):
    head, file = fewshot.Ridge(**SETTINGS | {"view_decay": 0}), tmp_path / "support.json"
    support = fewshot.SupportSet(head, descriptors(LABELS), LABELS)
    support.save(tmp_path)
    record = json.loads(file.read_text())
    del record["settings"]["view_decay"]
    file.write_text(json.dumps(record))
    more = descriptors(LABELS, seed=1), LABELS
    for given in (None, head):
        loaded = fewshot.SupportSet.load(tmp_path, given)
        same_verdicts(loaded.add(*more), support.add(*more), descriptors(LABELS, seed=2))
    with pytest.raises(ValueError, match="needs the Ridge head that it was saved with"):
        fewshot.SupportSet.load(tmp_path, fewshot.Ridge(**SETTINGS))


def test_another_head_must_be_given_to_load(tmp_path):
    support = fewshot.SupportSet(fewshot.Prototypes(), clusters(LABELS, 0.4)[:, None], LABELS)
    support.save(tmp_path)
    same_verdicts(fewshot.SupportSet.load(tmp_path, fewshot.Prototypes()), support, clusters(LABELS)[:, None])
    for wrong in (None, fewshot.Ridge(), fewshot.BiMHM()):
        with pytest.raises(ValueError, match="needs the Prototypes head"):
            fewshot.SupportSet.load(tmp_path, wrong)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("support.json", lambda data: data[:20], "support.json can't be read"),
        ("support.json", lambda data: b"[]", "no format number"),
        ("support.json", lambda data: json.dumps(json.loads(data) | {"format": 3}).encode(), "has format 3"),
        ("support.json", lambda data: b'{"format": 1}', "lacks 'head'"),
        (
            "support.json",
            lambda data: json.dumps(json.loads(data) | {"labels": [0, 1] * 5 + [1]}).encode(),
            "not of one",
        ),
        ("support.safetensors", lambda data: data[:-9], "support.safetensors can't be read"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, file, change, message):
    fewshot.SupportSet(fewshot.Ridge(), clusters(LABELS), LABELS).save(tmp_path)
    (tmp_path / file).write_bytes(change((tmp_path / file).read_bytes()))
    with pytest.raises(ValueError, match=message):
        fewshot.SupportSet.load(tmp_path)


@pytest.mark.parametrize("head", [fewshot.Ridge(), fewshot.Prototypes()])
def test_features_of_the_wrong_shape_or_with_nan_are_refused(head):
    frames = clusters(LABELS, dim=64)[:, None].repeat(1, 8, 1)
    support, broken = fewshot.SupportSet(head, frames, LABELS), frames.clone()
    broken[3, 2, 1] = math.nan
    for wrong in (frames[0], frames[..., :63], {"scene": frames}, frames[0, 0], frames[:, :0], broken):
        with pytest.raises(ValueError, match="features must be"):
            support.classify(wrong)
    with pytest.raises(ValueError, match="finite"):
        fewshot.SupportSet(head, broken, LABELS)
    with pytest.raises(ValueError, match="11 clips but 2 groups"):
        fewshot.SupportSet(head, frames, LABELS, [0, 1])
    with pytest.raises(ValueError, match="same number of clips"):
        fewshot.SupportSet(head, {"a": frames, "b": frames[1:]}, LABELS)


@pytest.mark.parametrize("convert", [torch.Tensor.numpy, torch.Tensor.half, torch.Tensor.double])
def test_arrays_and_other_precisions_work(convert):
    features, queries = clusters(LABELS), clusters(LABELS, seed=1)
    expected = fewshot.SupportSet(fewshot.Ridge(), features, LABELS).logits(queries)
    found = fewshot.SupportSet(fewshot.Ridge(), convert(features), LABELS).logits(queries.numpy())
    torch.testing.assert_close(found.float(), expected, rtol=0, atol=0.02)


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


def test_a_heads_logits_are_scaled_to_fit_the_held_out_clips():
    labels, asked = torch.arange(5).repeat(10), torch.arange(5).repeat(100)
    support = fewshot.SupportSet(fewshot.Prototypes(), clusters(labels, 0.4)[:, None], labels)
    confidence, chosen = support.classify(clusters(asked, 0.4, seed=1)[:, None]).probabilities.max(1)
    assert confidence.mean().item() == pytest.approx((chosen == asked).float().mean().item(), abs=0.08)
