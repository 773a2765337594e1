from copy import deepcopy

import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import resnet18

from motionexcite import HMEResNet, WeightsError, fold_batchnorm, load_resnet


def backbone(architecture="resnet18", **options):
    torch.manual_seed(0)
    model = HMEResNet(load_resnet(architecture), **options)
    for name, value in model.state_dict().items():
        if "expand" in name or "running_mean" in name:
            value.normal_(std=0.1)
    return model


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({}, [2, 3, 4, 5]),
        ({"ifme": False}, [2, 3]),
        ({"me": False}, [2, 4]),
        ({"me": False, "ifme": False}, [2]),
        ({"me": False, "ifme": False, "spatial": ["layer1", "layer4"]}, [2, 3, 4]),
    ],
)
def test_each_module_lets_a_frame_see_further_ahead(options, seen):
    clips = torch.randn(2, 8, 3, 32, 32, requires_grad=True)
    backbone(**options).eval()(clips)[0, 2].sum().backward()
    assert clips.grad.flatten(2).any(-1).nonzero().tolist() == [[0, t] for t in seen]


@torch.no_grad()
def test_without_modules_it_is_the_resnet():
    resnet, clips = load_resnet("resnet18").eval(), torch.randn(1, 3, 3, 40, 32)
    torch.testing.assert_close(HMEResNet(resnet, me=False, ifme=False)(clips)[0], resnet(clips[0]))


@pytest.mark.parametrize("architecture", ["resnet18", "resnet50"])
@torch.no_grad()
def test_folding_keeps_the_features(architecture):
    model, clips = (
        backbone(architecture, spatial=["stem", "layer2"]).double().eval(),
        torch.randn(1, 4, 3, 32, 32).double(),
    )
    folded = fold_batchnorm(model)
    left = [name for name, module in folded.named_modules() if isinstance(module, torch.nn.BatchNorm2d)]
    assert left == ["spatial.stem.norm", "spatial.layer2.norm"]
    torch.testing.assert_close(folded(clips), model(clips))


def test_checkpointing_keeps_gradients_and_statistics_and_saves_memory():
    plain, clips = backbone(), torch.randn(2, 4, 3, 32, 32)
    lean = deepcopy(plain)
    lean.checkpointing = True
    saved = []
    for model in (plain, lean):
        tensors = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t, kept=tensors: kept.append(t) or t, lambda t: t
        ):
            loss = model(clips).square().mean()
        loss.backward()
        saved.append(sum(t.numel() for t in tensors if not t.is_leaf))
    assert saved[1] < saved[0] / 4
    torch.testing.assert_close(lean.state_dict(), plain.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(*([p.grad for p in m.parameters()] for m in (lean, plain)), rtol=0, atol=0)


def test_frozen_stages_keep_their_statistics_and_build_no_graph():
    model, clips = (
        backbone(spatial=["layer2", "layer3"]).freeze("layer3").train(),
        torch.randn(2, 4, 3, 32, 32),
    )
    before = deepcopy(model.state_dict())
    assert not model.forward_frozen(clips).requires_grad
    model(clips).sum().backward()
    moved = {
        name.split(".")[0] for name, value in model.state_dict().items() if not value.equal(before[name])
    }
    assert moved == {"spatial", "me", "layer4", "ifme"}
    assert model.spatial.layer2.norm.num_batches_tracked == 0
    trained = {name.split(".")[0] for name, p in model.named_parameters() if p.grad is not None}
    assert trained == {"spatial", "me", "layer4", "ifme"}


@pytest.mark.parametrize(("name", "save"), [("w.safetensors", save_file), ("w.pth", torch.save)])
def test_weights_from_a_file(tmp_path, name, save):
    original = resnet18()
    save(original.state_dict(), tmp_path / name)
    assert load_resnet("resnet18", tmp_path / name).conv1.weight.equal(original.conv1.weight)
    with pytest.raises(WeightsError, match="don't fit resnet34"):
        load_resnet("resnet34", tmp_path / name)
    (tmp_path / name).write_text("not weights")
    with pytest.raises(WeightsError, match="does not hold a state dict"):
        load_resnet("resnet18", tmp_path / name)


def test_weights_that_cannot_be_had(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(WeightsError, match=r"can't fetch .*nobody/nothing"):
        load_resnet("resnet18", "nobody/nothing")
    with pytest.raises(WeightsError, match="does not exist"):
        load_resnet("resnet18", "missing.safetensors")
