from contextlib import nullcontext

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

import motionexcite
import motionexcite_oracle as oracle
from motionexcite import Frames, Join, NetworkBackbone, has_int8, load_backbone
from motionexcite.kernels.blocks import FastBlock
from motionexcite.kernels.linear import Int8Linear

TINY = {"name": "timm/test_vit", "weights": None, "size": 64, "frames": 8}
CLIPS = oracle.moving_clips(3, 8, 64)
needs_int8 = pytest.mark.skipif(not has_int8("cpu"), reason="int8 needs an x86 CPU")


def stirred(backbone):
    """A new network's norms, biases and layer scales are ones and zeros, which would hide mistakes."""
    torch.manual_seed(0)
    for weight in backbone.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return backbone


def test_a_plain_network_gets_the_centre_normalised_once():
    backbone = NetworkBackbone(nn.Identity(), Frames(1, 4, crop=2), mean=(0, 0.2, 1), std=(1, 2, 0.5))
    clips = torch.zeros(1, 1, 4, 4, 3, dtype=torch.uint8)
    clips[:, :, 1:3, 1:3] = 102
    expected = torch.tensor([0.4, 0.1, -1.2]).view(1, 1, 3, 1, 1).expand(1, 1, 3, 2, 2)
    torch.testing.assert_close(backbone(clips)["frames"], expected)
    torch.testing.assert_close(backbone(clips[:, :, 1:3, 1:3])["frames"], expected)


@pytest.mark.parametrize(
    "wrong", [CLIPS.float(), CLIPS[0], CLIPS[:, :6], CLIPS.movedim(-1, 2), CLIPS.numpy()]
)
def test_other_frames_than_those_it_asked_for_are_refused(wrong):
    with pytest.raises(ValueError, match=r"uint8 tensor \(B, 8, 64, 64, 3\), got"):
        load_backbone("flow", frames=8, size=64)(wrong)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "dinov2"}, "one of fast, default, best, flow"),
        ({"name": "default", "size": 64}, "size can't be set for a join"),
        ({"name": "join", "parts": ["flow"]}, "each with a name"),
        ({"name": "flow", "sampling": "tsn"}, "needs `sampling: pairs`"),
        ({"name": "flow", "frames": "8"}, "frames must be a whole number"),
        (TINY | {"motion_frames": 3}, "must divide the 4 pairs"),
        (TINY | {"motion_frames": 2, "trainable": True}, "can't be trainable"),
    ],
)
def test_settings_that_describe_no_backbone_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        load_backbone(**settings)


def test_a_timm_model_sees_its_own_normalisation():
    backbone = stirred(load_backbone(**TINY))
    assert backbone.model.pretrained_cfg["mean"] == (0.5, 0.5, 0.5)
    expected = backbone.model((CLIPS[0] / 127.5 - 1).permute(0, 3, 1, 2))
    torch.testing.assert_close(backbone(CLIPS)["frames"][0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("trainable", [False, True])
def test_a_timm_model_learns_only_if_it_is_trainable(trainable):
    backbone = load_backbone("timm/test_resnet", weights=None, size=64, trainable=trainable).train()
    assert backbone(CLIPS[:1])["frames"].requires_grad == trainable
    assert backbone.model.bn1.num_batches_tracked == trainable


def test_a_batch_of_clips_equals_the_plain_descriptors_of_each():
    backbone = stirred(load_backbone(**TINY, motion_frames=2))
    batched = backbone.for_inference()(CLIPS)
    assert batched.keys() == {"scene", "parts", "flow", "direction"}
    for row, clip in enumerate(CLIPS):
        for name, expected in oracle.describe(backbone.model, clip, 2).items():
            torch.testing.assert_close(batched[name][row], expected, atol=2e-4, rtol=0)
            assert expected.norm() > 0.2


def test_the_operator_calls_dont_grow_with_the_batch():
    backbone = load_backbone(**TINY, motion_frames=2).for_inference("cpu", "bfloat16")
    backbone(CLIPS[:2])
    calls = []
    for clips in (CLIPS[:2], CLIPS.repeat(2, 1, 1, 1, 1)):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            backbone(clips)
        calls.append(sum(event.cpu_parent is None for event in profile.events()))
    assert calls[0] == calls[1] < 1600


def test_nothing_waits_for_a_tensors_value(monkeypatch):
    """Tensors on the meta device have none, and no autocast. This also runs what a GPU would."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    features = load_backbone(**TINY, motion_frames=2).for_inference("meta")(CLIPS.to("meta"))
    assert features["parts"].shape == (3, 6 * 64)


@pytest.mark.parametrize(
    ("precision", "error"),
    [("float32", 1e-5), ("bfloat16", 0.03), pytest.param("int8", 0.05, marks=needs_int8)],
)
def test_the_fast_form_agrees_and_leaves_the_backbone_as_it_was(precision, error):
    backbone = load_backbone(**TINY)
    backbone.model = timm.create_model("test_vit", num_classes=0, img_size=64, init_values=0.5).eval()
    before = stirred(backbone).fingerprint()
    fast = backbone.for_inference("cpu", precision)
    assert all(isinstance(block, FastBlock) for block in fast.model.blocks)
    found, expected = fast(CLIPS)["frames"], backbone(CLIPS)["frames"]
    assert found.dtype == torch.float32
    assert (found - expected).norm() < error * expected.norm()
    assert backbone.fingerprint() == before
    with pytest.raises(ValueError, match="already"):
        fast.for_inference()


@pytest.mark.parametrize("options", [{"qk_norm": True}, {"act_layer": "silu"}, {"act_layer": "gelu_tanh"}])
def test_blocks_with_more_to_them_stay_as_they_are(options):
    backbone = load_backbone(**TINY)
    backbone.model = timm.create_model("test_vit", num_classes=0, img_size=64, **options).eval()
    assert not any(isinstance(block, FastBlock) for block in backbone.for_inference().model.blocks)


@needs_int8
def test_int8_keeps_small_channels_beside_a_large_one():
    torch.manual_seed(0)
    x, weight = torch.randn(50, 64), torch.randn(16, 64)
    x[:, 5], weight[:, 5] = 100, 0
    x[0] = 0
    found = Int8Linear(weight, torch.ones(16))(x)
    assert (found - x @ weight.T - 1).norm() < 0.22 * (x @ weight.T).norm()
    assert found[0].tolist() == [1] * 16


def test_a_join_asks_once_for_shared_frames_and_numbers_equal_names():
    flow, image = load_backbone("flow", frames=8, size=64), load_backbone(**TINY | {"frames": 2})
    join = Join(flow, image, load_backbone(**TINY, motion_frames=2)).for_inference()
    assert join.inputs == (Frames(8, 64, "pairs"), Frames(2, 64))
    features = join(CLIPS, CLIPS[:, :2])
    assert list(features) == ["flow", "direction", "frames", "scene", "parts", "flow2", "direction2"]
    torch.testing.assert_close(features["flow2"], features["flow"])
    torch.testing.assert_close(features["frames"], image(CLIPS[:, :2])["frames"], atol=1e-4, rtol=0)


def test_the_fingerprint_follows_weights_frames_and_normalisation():
    network = nn.Linear(1, 1)
    prints = [Join(NetworkBackbone(network, Frames())).fingerprint() for _ in range(2)]
    prints.append(Join(NetworkBackbone(network, Frames(4))).fingerprint())
    prints.append(Join(NetworkBackbone(network, Frames(), mean=(0, 0, 0))).fingerprint())
    prints.append(Join(NetworkBackbone(stirred(network), Frames())).fingerprint())
    assert prints[0] == prints[1]
    assert len(set(prints)) == 4


def test_weights_first_published_as_npz_load_from_safetensors(tmp_path):
    name, file = "vit_tiny_patch16_224.augreg_in21k_ft_in1k", tmp_path / "weights.safetensors"
    assert timm.get_pretrained_cfg(name).custom_load
    save_file(stored := timm.create_model(name).state_dict(), file)
    assert torch.equal(load_backbone(f"timm/{name}", weights=file).model.cls_token, stored["cls_token"])
    (file := tmp_path / "damaged.safetensors").write_bytes(b"no tensors")
    with pytest.raises(motionexcite.WeightsError, match=r"damaged\.safetensors"):
        load_backbone(**TINY | {"weights": file})


def test_grad_cam_points_at_what_raises_the_score():
    torch.manual_seed(0)
    resnet = motionexcite.HMEResNet(motionexcite.narrow_resnet(torchvision.models.resnet18(), 8), 4)
    backbone = NetworkBackbone(resnet, Frames(2, 192), mean=(0, 0, 0))
    clip = torch.zeros(2, 192, 192, 3, dtype=torch.uint8)
    clip[0, 16:48, 144:176], clip[1, 144:176, 16:48] = 255, 255
    maps = motionexcite.grad_cam(backbone, clip, lambda features: features[0, 0].sum())
    assert list(maps) == ["conv4_x", "conv5_x", "IFME"]
    for heat in maps.values():
        assert heat.shape == (2, 192, 192)
        assert heat[0, :96, 96:].max() == 1
        assert heat[0, 112:, :80].max() < 0.5
    assert maps["IFME"][1].max() == 0
    assert resnet.training
