import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fewshot

LABELS = torch.arange(8).repeat_interleave(12)
NOISE = torch.randn(96, 8, 16, generator=torch.Generator().manual_seed(0))


class Encoding(fewshot.Prototypes):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def encode(self, features):
        found = self.layer(features)
        return super().encode(found[0] if isinstance(found, tuple) else found)


MIXING = {
    "a GRU along the clips": nn.GRU(16, 16),
    "attention along the clips": nn.TransformerEncoderLayer(16, 2, 16),
    "a position code along the clips": lambda x: x + 0.1 * torch.arange(len(x))[:, None, None].sin(),
    "the batch's statistics": nn.BatchNorm1d(8, track_running_stats=False),
    "a little of the next clip": lambda x: x + 0.01 * x.roll(-1, 0),
    "a softmax along the clips": lambda x: x.softmax(0),
}
SOUND = {
    "a GRU along the frames": nn.GRU(16, 16, batch_first=True),
    "attention along the frames, with dropout": nn.TransformerEncoderLayer(16, 2, 16, batch_first=True),
    "running statistics": nn.BatchNorm1d(8),
    "noise": lambda x: x + 0.1 * torch.randn_like(x),
    "16 bits": lambda x: x.bfloat16() @ torch.ones(16, 16).triu().bfloat16(),
    "the same for all clips": torch.ones_like,
}


@pytest.mark.parametrize("layer", MIXING)
def test_a_head_that_mixes_clips_is_refused(layer):
    head = Encoding(MIXING[layer])
    with pytest.raises(fewshot.LeakError, match=r"`encode` of the head Encoding .* batch_first"):
        fewshot.evaluate(head, NOISE, LABELS, episodes=10)
    with pytest.raises(fewshot.LeakError):
        fewshot.SupportSet(head, NOISE, LABELS)


@pytest.mark.parametrize("layer", SOUND)
def test_a_sound_head_passes_and_gets_chance_on_noise(layer):
    assert fewshot.evaluate(Encoding(SOUND[layer]), NOISE, LABELS, episodes=300).accuracy < 30


def test_a_head_that_goes_by_the_queries_places_gets_chance():
    class ByPlace(fewshot.Head):
        def compare(self, support, support_labels, query):
            return torch.eye(len(query), int(support_labels.max()) + 1)

    assert fewshot.evaluate(ByPlace(), NOISE, LABELS, episodes=1000).accuracy == pytest.approx(20, abs=2)


@pytest.mark.parametrize("method", ["compare", "compare_episodes"])
def test_a_head_whose_queries_see_each_other_is_refused(method):
    def balanced(self, *arguments):
        return F.log_softmax(getattr(fewshot.Prototypes, method)(self, *arguments), dim=-2)

    with pytest.raises(fewshot.LeakError, match="depend on the other queries"):
        fewshot.check_head(type("Balanced", (fewshot.Prototypes,), {method: balanced})(), NOISE)


def test_a_backbone_is_checked_on_frames_and_by_each_descriptor():
    clips = torch.randint(256, (4, 2, 5, 5, 3), dtype=torch.uint8)

    def describe(batch, axis):
        frames = batch.float().flatten(2)
        return {"look": frames.mean(1), "motion": frames - frames.mean(axis, keepdim=True)}

    fewshot.check_independent(lambda batch: describe(batch, 1), clips, name="mine")
    with pytest.raises(fewshot.LeakError, match=r"^mine gives a clip"):
        fewshot.check_independent(lambda batch: describe(batch, 0), clips, name="mine")
    with pytest.raises(fewshot.LeakError, match="4 clips gave 2 rows"):
        fewshot.check_independent(lambda batch: batch.float().mean(0), clips, name="mine")
