"""HME-Net's backbone: a ResNet on each frame, with motion modules between its stages."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn

from motionexcite.backbones.base import Precision, dtype_of
from motionexcite.kernels.convs import use_matmul
from motionexcite.kernels.folding import fold_batchnorm
from motionexcite.modules.excitation import IntervalFrameMotionExcitation, MotionExcitation
from motionexcite.modules.recompute import recomputed
from motionexcite.modules.spatial import SpatialMotion
from motionexcite.modules.staged import StagedNetwork

if TYPE_CHECKING:
    from torchvision.models import ResNet

RESNET_STAGES = ("stem", "layer1", "layer2", "layer3", "layer4")  # the paper's conv1 to conv5_x
_GATE_AFTER = {"layer3": "me", "layer4": "ifme"}


class HMEResNet(StagedNetwork):
    """Normalised clips (B, T, 3, H, W) -> the features of each frame, (B, T, `dim`).

    Args:
        resnet: a torchvision ResNet. Its layers are taken over, not copied.
        reduction: by what factor the motion modules squeeze the channels; the paper's r.
        me, ifme: whether ME follows `layer3`, and IFME `layer4`. With both, frame t sees frames t to t + 3.
        paper: builds ME and IFME exactly as the paper's equations have them.
        spatial: the stages that a `SpatialMotion` follows, out of "stem" and "layer1" to "layer4".
    """

    def __init__(
        self,
        resnet: "ResNet",
        reduction: int = 16,
        *,
        me: bool = True,
        ifme: bool = True,
        paper: bool = False,
        spatial: Collection[str] = (),
    ) -> None:
        super().__init__()
        if not set(spatial) <= set(RESNET_STAGES):
            raise ValueError(f"spatial must list stages out of {', '.join(RESNET_STAGES)}, got {spatial!r}")
        use_matmul(resnet)
        self.dim = resnet.layer4[0].downsample[0].out_channels
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        self.me = MotionExcitation(self.dim // 2, reduction, paper=paper) if me else nn.Identity()
        self.layer4 = resnet.layer4
        self.ifme = IntervalFrameMotionExcitation(self.dim, reduction, paper=paper) if ifme else nn.Identity()
        self.spatial = nn.ModuleDict()
        widths = (resnet.conv1.out_channels, self.dim // 8, self.dim // 4, self.dim // 2, self.dim)
        for stage, channels in zip(RESNET_STAGES, widths, strict=True):
            self._order.append(stage)
            if stage in spatial:
                self.spatial[stage] = SpatialMotion(channels, reduction)
                self._order.append(f"spatial.{stage}")
            if stage in _GATE_AFTER:
                self._order.append(_GATE_AFTER[stage])

    def motion_modules(self) -> dict[str, nn.Module]:
        return {name: self.get_submodule(name) for name in self._order if name not in RESNET_STAGES}

    def freeze(self, through: str) -> Self:
        """Fixes the stages up to and including `through`, statistics too. They then cost no backward pass."""
        if through not in self._order:
            raise ValueError(f"through must be one of {', '.join(self._order)}, got {through!r}")
        self._frozen = self._order.index(through) + 1
        for index, name in enumerate(self._order):
            self.get_submodule(name).requires_grad_(index >= self._frozen)
        return self.train(self.training)

    def accelerated(self, device: torch.device, precision: Precision) -> Self:
        # A subclass may hold layers that don't feed each other in the order that folding assumes.
        return fold_batchnorm(self).to(dtype_of(precision)) if type(self) is HMEResNet else self

    def _run(self, name: str, x: Tensor) -> Tensor:
        module = self.get_submodule(name)
        if name not in RESNET_STAGES:
            return module(x)
        return self._per_frame(module, x.flatten(0, 1)).unflatten(0, x.shape[:2])

    def _per_frame(self, stage: nn.Module, frames: Tensor) -> Tensor:
        if not (self.checkpointing and stage.training and torch.is_grad_enabled()):
            return stage(frames)
        for block in [stage] if stage is self.stem else stage.children():
            frames = recomputed(block, frames)
        return frames
