"""A faster copy of a ResNet, for inference."""

from copy import deepcopy
from itertools import pairwise
from typing import TypeVar

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from motionexcite.modules.staged import StagedNetwork

N = TypeVar("N", bound=nn.Module)


def fold_batchnorm(backbone: N) -> N:
    """A frozen copy of a ResNet or of a stage, with each BatchNorm folded into the convolution before it."""
    folded = deepcopy(backbone).eval()
    # A motion module has a subtraction between its convolution and its BatchNorm.
    motion = folded.motion_modules().values() if isinstance(folded, StagedNetwork) else ()
    added = {layer for module in motion for layer in module.modules()}
    for parent in [module for module in folded.modules() if module not in added]:
        # torchvision and timm register each BatchNorm right after the convolution that feeds it.
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
    return folded.requires_grad_(False)
