import json
import math

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import fewshot
from fewshot.features import take
from ridge_oracle import SETTINGS, clusters, descriptors, plain_logits


@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 0, 0, 1, 2, 0, 1]])
@pytest.mark.parametrize("settings", [{}, SETTINGS])
def test_ridge_equals_the_plain_primal_form(labels, settings):
    head, labels = fewshot.Ridge(**settings), torch.tensor(labels)
    support, query = descriptors(labels), descriptors(torch.arange(3), seed=1)
    query["side"][0] *= -1
    expected = plain_logits(head, support, labels, query)
    torch.testing.assert_close(head(support, labels, query), expected, rtol=1e-4, atol=1e-4)


def test_the_default_settings_give_the_logits_that_stored_checkpoints_expect():
    support = {"a": torch.tensor([[1.0, 0], [2, 1], [0, 3]]), "b": torch.tensor([[1.0], [2], [-4]])}
    query = {"a": torch.tensor([[1.0, 1]]), "b": torch.tensor([[-2.0]])}
    logits = fewshot.Ridge(doubted=["b"])(support, torch.tensor([0, 0, 1]), query)
    assert logits[0].tolist() == pytest.approx([-0.93491, 0.93491], abs=1e-4)


@pytest.mark.parametrize("shot", [1, 3])
@pytest.mark.parametrize("episodes", [3, 200])  # the few are computed one by one, the many from a table
@pytest.mark.parametrize("settings", [{}, SETTINGS])
def test_batches_of_episodes_equal_the_plain_form(shot, episodes, settings):
    head, labels = fewshot.Ridge(**settings), torch.arange(5).repeat(6)
    features = descriptors(labels)
    features["side"][:5] *= -1
    drawn = fewshot.EpisodeSampler(labels, way=4, shot=shot, queries=2).draw(episodes)
    found = fewshot.Evaluator(head, features).logits(drawn)
    for n in (0, episodes - 1):
        support, query = (take(features, torch.tensor(x[n]).flatten()) for x in (drawn.support, drawn.query))
        expected = plain_logits(head, support, torch.arange(4).repeat_interleave(shot), query)
        torch.testing.assert_close(found[n], expected, rtol=1e-3, atol=1e-3)


def test_an_episode_takes_under_five_operator_calls():
    class Counter(TorchDispatchMode):
        calls = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.calls += 1
            return function(*args, **kwargs or {})

    labels = torch.arange(8).repeat(20)
    with Counter() as counter:
        fewshot.evaluate(fewshot.Ridge(**SETTINGS), descriptors(labels), labels, episodes=1000)
    assert counter.calls < 5000


def test_ridge_heeds_the_descriptor_that_parts_the_classes():
    labels = torch.arange(5).repeat_interleave(20)
    useful, useless = clusters(labels, 0.2), clusters(0 * labels, 0.35, seed=1)
    apart = fewshot.evaluate(fewshot.Ridge(), {"motion": useful, "scene": useless}, labels, episodes=100)
    joined = fewshot.evaluate(fewshot.Ridge(), torch.cat([useful, useless], 1), labels, episodes=100)
    assert apart.accuracy > joined.accuracy + 1


def test_a_doubted_descriptor_counts_once_each_classs_clips_agree_on_it():
    def scale(labels, sides):
        features = {"motion": torch.eye(2)[labels], "side": torch.tensor(sides)[:, None] / 2**0.5}
        return fewshot.Ridge(doubted=["side"]).space(features, torch.tensor(labels)).scale[-1].item()

    assert scale([0, 1], [1, -1]) == pytest.approx(0.09)
    assert scale([0, 0, 1, 1], [1, 1, -1, -1]) == pytest.approx(1)
    assert scale([0, 0, 1, 1], [1, -1, -1, -1]) == pytest.approx(0.09 / 4)


def test_views_let_each_query_show_whether_direction_is_the_class():
    mirrored = fewshot.View({"motion": 50, "side": 50}, bias=3, unsigned=["side"])
    head = fewshot.Ridge(scale=2, views=[mirrored, fewshot.View({"motion": 1, "side": 5}, bias=1)])

    def clips(*rows):
        angle, side = torch.tensor(rows).T
        return {"motion": torch.stack([angle.cos(), angle.sin()], 1), "side": side[:, None] * torch.ones(2)}

    support = clips((0, 1), (0.8, -1))
    # The first class's very movement, the other way round; and a movement between the two, going that way.
    assert head(support, torch.arange(2), clips((0, -1), (0.35, -1))).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize(("sizes", "factor"), [([1, 1], 1), ([2, 2], 4), ([4, 4], 8), ([1, 200], 3.97)])
def test_the_scale_grows_with_the_examples_but_little_with_one_large_class(sizes, factor):
    labels = torch.arange(2).repeat_interleave(torch.tensor(sizes))
    episode = clusters(labels), labels, clusters(torch.arange(2), seed=1)
    grown, plain = fewshot.Ridge(growth=16)(*episode), fewshot.Ridge()(*episode)
    torch.testing.assert_close(grown, factor * plain, rtol=2e-3, atol=1e-3)


def test_gradients_reach_the_features():
    labels = torch.tensor([0, 0, 1, 2])
    support = {name: part.requires_grad_() for name, part in descriptors(labels).items()}
    fewshot.Ridge(**SETTINGS)(support, labels, descriptors(labels, seed=1)).log_softmax(1)[0, 0].backward()
    assert all(0 < part.grad.norm() < math.inf for part in support.values())


def test_apples_gpu_leaves_solving_to_the_cpu():
    class OnMPS(torch.Tensor):
        is_mps = True

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            assert not function.__name__.startswith(("linalg_solve", "linalg_inv"))
            return super().__torch_function__(function, types, args, kwargs)

    labels, head = torch.arange(3).repeat(2), fewshot.Ridge()
    support, query = clusters(labels), clusters(labels, seed=1)
    found = head(support.as_subclass(OnMPS), labels, query)
    torch.testing.assert_close(found.cpu(), head(support, labels, query))
    fewshot.WithUnlabelled(head, support.as_subclass(OnMPS))


def test_settings_make_the_same_head_again():
    labels = torch.arange(3).repeat(2)
    head, episode = fewshot.Ridge(**SETTINGS), (descriptors(labels), labels, descriptors(labels, seed=1))
    assert torch.equal(fewshot.Ridge(**json.loads(json.dumps(head.settings)))(*episode), head(*episode))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": 0}, "penalty must be"),
        ({"scale": math.nan}, "scale must be"),
        ({"growth": 0}, "growth must be"),
        ({"view_decay": -1}, "view_decay must be"),
        ({"weights": {"scene": -1}}, "weight of scene"),
        ({"weights": {"sceen": 1}}, "features lack: sceen"),
        ({"views": [{"weights": {"flow": 1}}]}, "features lack: flow"),
        ({"views": [{"weights": {}}]}, "a view needs weights"),
        ({"views": [{"weights": {"scene": 1}, "unsigned": ["side"]}]}, "need a weight in it: side"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fewshot.Ridge(**settings).encode(descriptors(torch.arange(2)))
