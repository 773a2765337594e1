import pytest
import torch
from torch.nn import functional as F

from motionexcite import HMEResNet, SpatialMotion, load_resnet, narrow_resnet

STAGES = ["stem", "layer1", "layer2", "layer3", "layer4"]


def plain(module, x):
    """Frame by frame, on the running statistics."""
    z = [F.conv2d(frame, module.squeeze.weight) for frame in x.unbind(1)]
    motion = [module.align(later) - now for now, later in zip(z, [*z[1:], z[-1]], strict=True)]
    return x + torch.stack([F.conv2d(module.norm(m).relu(), module.expand.weight) for m in motion], dim=1)


@pytest.mark.parametrize(("frames", "height", "width"), [(4, 5, 3), (1, 2, 2)])
def test_values_and_gradients_equal_the_plain_form(frames, height, width):
    torch.manual_seed(0)
    module = SpatialMotion(24, reduction=2).double().eval()
    for weight in [*module.parameters(), module.norm.running_mean]:
        torch.nn.init.normal_(weight, std=0.5)
    x = torch.randn(2, frames, 24, height, width, dtype=torch.double, requires_grad=True)
    ours, truth = module(x), plain(module, x)
    torch.testing.assert_close(ours, truth)
    inputs = [x, *module.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (ours, truth)))


@torch.no_grad()
def test_it_changes_only_the_places_where_something_moves():
    torch.manual_seed(0)
    module, x = SpatialMotion(16).eval(), torch.randn(1, 1, 16, 6, 6).repeat(1, 3, 1, 1, 1)
    module.expand.weight.normal_()
    x[0, 2, :, 4, 1] += 1
    changed = (module(x) - x).abs().amax(dim=2) > 1e-4
    assert changed.nonzero().tolist() == [[0, 1, 4, 1]]


@pytest.mark.parametrize("architecture", ["resnet18", "resnet50"])
@pytest.mark.parametrize("training", [False, True])
@torch.no_grad()
def test_after_every_stage_it_leaves_a_networks_features_as_they_were(architecture, training):
    resnet = narrow_resnet(load_resnet(architecture), 8).train(training)
    clips = torch.randn(2, 3, 3, 64, 64)
    without = HMEResNet(resnet, me=False, ifme=False)(clips)
    backbone = HMEResNet(resnet, me=False, ifme=False, spatial=STAGES).train(training)
    assert list(backbone.spatial) == STAGES
    assert backbone(clips).equal(without)


def test_bad_input_names_the_value_and_the_rule():
    with pytest.raises(ValueError, match=r"\(B, T, 32, H, W\), got \(4, 32, 3, 3\)"):
        SpatialMotion(32)(torch.zeros(4, 32, 3, 3))
    with pytest.raises(ValueError, match=r"out of stem, layer1.*got \['conv5'\]"):
        HMEResNet(load_resnet("resnet18"), spatial=["conv5"])


def test_a_narrow_resnet_at_full_width_is_torchvisions():
    resnet = load_resnet("resnet18")
    assert repr(narrow_resnet(resnet, 64)) == repr(resnet)
    assert HMEResNet(narrow_resnet(resnet, 16)).dim == 128
