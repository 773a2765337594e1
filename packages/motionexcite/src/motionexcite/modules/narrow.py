"""ResNets with fewer channels, which a CPU can train from random weights in minutes."""

from typing import TYPE_CHECKING

from torch import nn

if TYPE_CHECKING:
    from torchvision.models import ResNet

_LAYERS = ("layer1", "layer2", "layer3", "layer4")


def narrow_resnet(like: "ResNet", width: int) -> "ResNet":
    """A ResNet with the blocks of `like`, random weights, no classifier and `width` channels in its stem.

    torchvision's have 64. Every stage scales alike, so half the width takes a quarter of the arithmetic.
    """
    if width < 1:
        raise ValueError(f"width must be at least 1, got {width}")
    block = type(like.layer1[0])
    resnet = type(like)(block, [1, 1, 1, 1], groups=like.groups, width_per_group=like.base_width)
    resnet.conv1 = nn.Conv2d(3, width, kernel_size=7, stride=2, padding=3, bias=False)
    resnet.bn1, resnet.fc, resnet.inplanes = nn.BatchNorm2d(width), nn.Identity(), width
    for index, name in enumerate(_LAYERS):
        depth, stride = len(getattr(like, name)), 2 if index else 1
        setattr(resnet, name, resnet._make_layer(block, width * 2**index, depth, stride))
    for module in resnet.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")  # as torchvision does
    return resnet
