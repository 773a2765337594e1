import json
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
import torch
import transformers
from torch.nn import functional as F

import motionexcite
import motionexcite_oracle as oracle
from motionexcite import Frames, WeightsError, find_weights, load_backbone, pin_weights
from motionexcite.backbones.presets import PINNED, VJEPA2

CLIPS = oracle.moving_clips(2, 4, 48)
SMALL = {"hidden_size": 40, "num_hidden_layers": 2, "num_attention_heads": 2}
COMMIT = "a" * 40


def saved(model, folder):
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [2] * 3})
    )
    return model.eval()


def vjepa(model_class, size):
    predictor = {"pred_hidden_size": 12, "pred_num_attention_heads": 1, "pred_num_hidden_layers": 1}
    return model_class(transformers.VJEPA2Config(**SMALL, **predictor, crop_size=size, frames_per_clip=4))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache, and a hub out of reach. Gives a function that puts a repository in the cache."""

    def unreachable(*_, **__):
        raise ConnectionError

    def add(repository, commit):
        folder = tmp_path / f"models--{repository.replace('/', '--')}"
        (folder / "snapshots" / commit).mkdir(parents=True)
        (folder / "snapshots" / commit / "model.safetensors").touch()
        (folder / "refs").mkdir(exist_ok=True)
        (folder / "refs/main").write_text(commit)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    return add


def test_vjepa_gives_the_values_of_transformers_at_another_size_than_its_own(tmp_path, capfd, monkeypatch):
    stored = saved(vjepa(transformers.VJEPA2ForVideoClassification, 32), tmp_path)
    model = vjepa(transformers.VJEPA2ForVideoClassification, 48).eval()
    model.load_state_dict(stored.state_dict())
    read = []
    model.pooler.cross_attention_layer.register_forward_pre_hook(lambda _, given: read.append(given[1]))
    tokens = model.vjepa2.get_vision_features(motionexcite.normalize(CLIPS))
    expected = {
        "pool": model.pooler(tokens),
        "tokens": F.layer_norm(read[0], [40]).mean(1),
        "change": tokens[:, 9:].mean(1) - tokens[:, :9].mean(1),
    }
    capfd.readouterr()
    backbone = load_backbone(f"hf/{tmp_path}", size=48)
    assert capfd.readouterr() == ("", "")
    assert not any("predictor" in name for name in backbone.state_dict())
    for form, error in (
        (backbone, 1e-5),
        (backbone.for_inference(), 1e-5),
        (backbone.for_inference("cpu", "bfloat16"), 0.03),
    ):
        found = form(CLIPS)
        torch.testing.assert_close(
            found, {k: F.normalize(v) for k, v in expected.items()}, atol=error, rtol=0
        )
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # the meta device has none
    assert backbone.for_inference("meta")(CLIPS.to("meta"))["pool"].shape == (2, 40)


def test_vjepa_without_a_trained_pooler_has_no_pool(tmp_path):
    saved(vjepa(transformers.VJEPA2Model, 48), tmp_path)
    assert load_backbone(f"hf/{tmp_path}", size=48).for_inference()(CLIPS).keys() == {"tokens", "change"}
    with pytest.raises(ValueError, match="a multiple of 4 frames and of 16 pixels, got 4 frames of 40"):
        load_backbone(f"hf/{tmp_path}", size=40)


def test_an_image_model_gives_each_frame_under_its_own_normalisation_and_no_untrained_pooler(tmp_path):
    config = transformers.ViTConfig(**SMALL, intermediate_size=8, image_size=48)
    model = saved(transformers.ViTForImageClassification(config), tmp_path)
    assert load_backbone(f"hf/{tmp_path}").inputs == (Frames(8, 48),)
    expected = model.vit((CLIPS[1] / 510 - 0.25).permute(0, 3, 1, 2)).last_hidden_state.mean(1)
    found = load_backbone(f"hf/{tmp_path}", frames=4).for_inference()(CLIPS)["frames"]
    torch.testing.assert_close(found[1], expected, atol=1e-4, rtol=0)
    with pytest.raises(ValueError, match="can't take 8 frames of 64 pixels; it was made for 8 of 48"):
        load_backbone(f"hf/{tmp_path}", size=64)


def test_a_video_model_describes_the_whole_clip(tmp_path):
    config = transformers.VideoMAEConfig(**SMALL, intermediate_size=8, image_size=48, num_frames=4)
    saved(transformers.VideoMAEForVideoClassification(config), tmp_path)
    backbone = load_backbone(f"hf/{tmp_path}")
    forwards, backwards = (backbone(clips)["tokens"] for clips in (CLIPS, CLIPS.flip(1)))
    assert forwards.norm(dim=1).tolist() == pytest.approx([1, 1])
    assert (forwards - backwards).norm() > 1e-3


def test_weights_that_cant_be_fetched_give_their_name_their_size_and_how_to_copy_them(hub, tmp_path):
    with pytest.raises(WeightsError) as caught:
        load_backbone(f"hf/{VJEPA2}")
    revision = PINNED[VJEPA2].revision
    for said in ("1,502 MB", f"`hf download {VJEPA2} --revision {revision} ", "models--facebook--", tmp_path):
        assert str(said) in str(caught.value)


def test_built_in_weights_ignore_a_newer_revision(hub):
    name = "timm/resnet50.tv_in1k"
    hub(name, PINNED[name].revision)
    hub(name, COMMIT)
    assert find_weights(name).parent.name == PINNED[name].revision
    assert find_weights(f"{name}@main").parent.name == COMMIT


def test_a_timm_name_without_a_tag_is_pinned_to_timms_own_repository(hub):
    hub("timm/resnet18.a1_in1k", COMMIT)
    assert pin_weights("timm/resnet18") == f"timm/resnet18.a1_in1k@{COMMIT}"
    with pytest.raises(WeightsError, match="timm has no model 'nothing'"):
        pin_weights("timm/nothing")
    with pytest.raises(WeightsError, match=r"timm has no weights resnet18\.nothing"):
        pin_weights("timm/resnet18.nothing")


def test_the_advice_for_a_machine_without_a_network_works_with_plain_files(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(side_effect=OSError))
    with pytest.raises(WeightsError, match="--local-dir") as caught:
        find_weights(VJEPA2)
    (folder := Path(str(caught.value).rpartition(" into ")[2])).mkdir(parents=True)
    (folder / "model.safetensors").write_text("copied by hand")
    assert find_weights(VJEPA2).read_text() == "copied by hand"
