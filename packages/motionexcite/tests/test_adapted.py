"""Adapters and LoRA in frozen ResNets and Vision Transformers."""

import subprocess
import sys
from copy import deepcopy
from functools import partial

import pytest
import timm
import torch
import torchvision
from torch import nn

import motionexcite
from motionexcite import AdaptedNetwork, CentredIFME, Frames, LoRA, MotionExcitation, SpatialMotion
from motionexcite.modules.new_layers import marking_library_layers, new_layers, new_tensor_names
from motionexcite_oracle import moving_clips

MODULES = [partial(module, reduction=2) for module in (MotionExcitation, CentredIFME, SpatialMotion)]
VIT = partial(timm.create_model, "test_vit", num_classes=0, img_size=32)
NETWORKS = {
    "torchvision": lambda: motionexcite.narrow_resnet(torchvision.models.resnet18(), 4),
    "timm's ResNet": partial(timm.create_model, "test_resnet", num_classes=0, zero_init_last=False),
    "class token": partial(VIT, depth=2, reg_tokens=2, init_values=0.5),
    "mean token": partial(VIT, depth=2, global_pool="avg"),
    "attention pool": partial(VIT, depth=2, global_pool="map", class_token=False),
}
CLIPS = moving_clips(2, 3, 32)
PIXELS = motionexcite.normalize(CLIPS)


@pytest.fixture(params=NETWORKS)
def network(request):
    torch.manual_seed(0)
    return NETWORKS[request.param]().eval()


def stages_of(network):
    return AdaptedNetwork(deepcopy(network)).stages


def trained(adapted):
    optimizer = torch.optim.Adam([weight for weight in adapted.parameters() if weight.requires_grad], 0.01)
    for _ in range(2):  # the first step moves only the layers that start at zero
        optimizer.zero_grad()
        adapted.train()(PIXELS).sin().sum().backward()  # of all channels, since ReLU silences some
        optimizer.step()
    return adapted.eval()


def test_new_adapters_and_lora_leave_the_features_as_they_were(network):
    expected = network(PIXELS.flatten(0, 1)).unflatten(0, (2, 3))
    adapted = AdaptedNetwork(network, dict.fromkeys(stages_of(network), MODULES), LoRA())
    torch.testing.assert_close(adapted(PIXELS), expected, atol=1e-4, rtol=1e-4)
    assert adapted.dim == expected.shape[-1]


def test_only_what_was_added_learns_and_the_fast_copy_has_learned_it_too(network):
    *_, before_last, last = stages_of(network)
    adapted = AdaptedNetwork(network, {before_last: MODULES, last: MODULES[2:]}, LoRA([last], rank=2))
    start = deepcopy(adapted.state_dict())
    end = deepcopy(trained(adapted).state_dict())
    assert {name for name in end if not end[name].equal(start[name])} == new_tensor_names(adapted)
    assert len(adapted.frozen_modules()) == len(adapted.stages) - 1

    backbone = motionexcite.NetworkBackbone(adapted, Frames(3, 32))
    for precision, tolerance in (("float32", 1e-4), ("bfloat16", 0.2)):
        found = backbone.for_inference("cpu", precision)(CLIPS)
        torch.testing.assert_close(found, backbone(CLIPS), atol=tolerance, rtol=tolerance)
    torch.testing.assert_close(adapted.state_dict(), end, atol=0, rtol=0)


def test_an_adapter_after_the_last_stage_lets_a_frame_see_the_next_of_its_own_clip(network):
    adapted, changed = trained(AdaptedNetwork(network, {stages_of(network)[-1]: MODULES[2:]})), PIXELS.clone()
    changed[0, 2] = PIXELS[1, 0]
    moved = (adapted(changed) - adapted(PIXELS)).abs().amax(dim=2) > 1e-6
    assert moved.tolist() == [[False, True, True], [False] * 3]


def test_checkpointing_gives_the_same_weights():
    plain = AdaptedNetwork(VIT(depth=2), {"stem": MODULES}, LoRA(layers=["qkv"]))
    (saving := deepcopy(plain)).checkpointing = True
    torch.testing.assert_close(trained(saving).state_dict(), trained(plain).state_dict())


def test_a_trainable_network_learns_everywhere_and_has_no_prefix():
    adapted = AdaptedNetwork(NETWORKS["torchvision"](), {"layer2": MODULES}, LoRA(["layer4"]), trainable=True)
    assert all(weight.requires_grad for weight in adapted.parameters())
    assert (adapted.frozen_modules(), adapted.layer1.training) == ([], True)


@pytest.mark.parametrize(
    ("adapters", "lora", "message"),
    [
        ({"layer1": MODULES}, None, "no stage layer1; the stages are stem, block1, block2"),
        ({}, LoRA(["block3"]), "no stage block3"),
        ({}, LoRA(layers=["query"]), "no layer query in its stages; they have qkv, proj, fc1, fc2"),
        (
            {"stem": [lambda channels: nn.Flatten(2)]},
            None,
            r"Flatten must give the shape it takes, \(2, 3, 64",
        ),
    ],
)
def test_mistakes_are_named(adapters, lora, message):
    with pytest.raises(ValueError, match=message):
        AdaptedNetwork(VIT(depth=2), adapters, lora)(PIXELS)


def test_layers_are_told_apart_by_who_made_them_wherever_they_are_put():
    with marking_library_layers():
        resnet, own = torchvision.models.resnet18(), [nn.Conv2d(64, 64, 1), nn.Linear(4, 4)]
        resnet.layer1.append(own[0])
        backbone = nn.Sequential(resnet.conv1, resnet.bn1, resnet.layer1, own[1])
    assert {layer for layer in new_layers(backbone) if list(layer.parameters(recurse=False))} == set(own)


def test_the_motion_modules_need_only_torch_and_the_rest_name_their_extras():
    script = """
import sys
sys.modules.update(dict.fromkeys("timm transformers peft torchvision huggingface_hub safetensors".split()))
import torch, motionexcite as m
[getattr(m, name) for name in m.__all__]
m.MotionExcitation(16)(torch.zeros(2, 2, 16, 2, 2)), m.load_backbone("flow").for_inference()
for call in (
    lambda: m.load_backbone("fast"), lambda: m.load_backbone("hf/owner/name"),
    lambda: m.load_resnet("resnet18"), lambda: m.LoRA().inject(torch.nn.Identity(), []),
):
    try:
        call()
    except ImportError as error:
        print(str(error).rpartition(" ")[2])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["[timm]", "[transformers]", "[resnet]", "[lora]"], done.stderr
