"""HME-Net's backbone: a ResNet on each frame, with motion modules between its stages."""

from collections.abc import Collection
from typing import Self

import torch
from torch import Tensor, nn
from torchvision.models import ResNet

from motionexcite.kernels.convs import use_matmul
from motionexcite.modules.excitation import IntervalFrameMotionExcitation, MotionExcitation
from motionexcite.modules.recompute import recomputed
from motionexcite.modules.spatial import SpatialMotion

RESNET_STAGES = ("stem", "layer1", "layer2", "layer3", "layer4")  # the paper's conv1 to conv5_x
_GATE_AFTER = {"layer3": "me", "layer4": "ifme"}


class HMEResNet(nn.Module):
    """Normalised clips (B, T, 3, H, W) -> the features of each frame, (B, T, `dim`).

    Args:
        resnet: a torchvision ResNet. Its layers are taken over, not copied.
        reduction: by what factor the motion modules squeeze the channels; the paper's r.
        me, ifme: whether ME follows `layer3`, and IFME `layer4`. With both, frame t sees frames t to t + 3.
        paper: builds ME and IFME exactly as the paper's equations have them.
        spatial: the stages that a `SpatialMotion` follows, out of "stem" and "layer1" to "layer4".

    Set `checkpointing` to train in a fraction of the memory, at the price of one more forward pass.
    """

    def __init__(
        self,
        resnet: ResNet,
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
        self.dim: int = resnet.layer4[0].downsample[0].out_channels
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        self.me = MotionExcitation(self.dim // 2, reduction, paper=paper) if me else nn.Identity()
        self.layer4 = resnet.layer4
        self.ifme = IntervalFrameMotionExcitation(self.dim, reduction, paper=paper) if ifme else nn.Identity()
        self.spatial = nn.ModuleDict()
        self.checkpointing = False
        self._order: list[str] = []  # the submodules' names, as they run
        self._frozen = 0  # how many of them are fixed
        widths = (resnet.conv1.out_channels, self.dim // 8, self.dim // 4, self.dim // 2, self.dim)
        for stage, channels in zip(RESNET_STAGES, widths, strict=True):
            self._order.append(stage)
            if stage in spatial:
                self.spatial[stage] = SpatialMotion(channels, reduction)
                self._order.append(f"spatial.{stage}")
            if stage in _GATE_AFTER:
                self._order.append(_GATE_AFTER[stage])

    def motion_modules(self) -> dict[str, nn.Module]:
        """What was added to the ResNet, and so is in no published weights, by name."""
        return {name: self.get_submodule(name) for name in self._order if name not in RESNET_STAGES}

    def frozen_modules(self) -> list[nn.Module]:
        """What `freeze` has fixed, in the order in which it runs."""
        return [self.get_submodule(name) for name in self._order[: self._frozen]]

    def freeze(self, through: str) -> Self:
        """Fixes the stages up to and including `through`, statistics too. They then cost no backward pass."""
        if through not in self._order:
            raise ValueError(f"through must be one of {', '.join(self._order)}, got {through!r}")
        self._frozen = self._order.index(through) + 1
        for index, name in enumerate(self._order):
            self.get_submodule(name).requires_grad_(index >= self._frozen)
        return self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.frozen_modules():
            module.eval()
        return self

    def forward(self, clips: Tensor) -> Tensor:
        return self.forward_rest(self.forward_frozen(clips))

    def forward_frozen(self, clips: Tensor) -> Tensor:
        """The frozen stages' output, (B, T, C, H, W), which training may cache."""
        if clips.ndim != 5 or clips.shape[2] != 3:
            raise ValueError(f"clips must be (B, T, 3, H, W), got {tuple(clips.shape)}")
        return self._run(self._order[: self._frozen], clips)

    def forward_rest(self, maps: Tensor) -> Tensor:
        """The output of `forward_frozen` -> (B, T, D), in at least float32."""
        maps = self._run(self._order[self._frozen :], maps)
        return maps.mean(dim=(3, 4), dtype=torch.promote_types(maps.dtype, torch.float32))

    def _run(self, names: list[str], x: Tensor) -> Tensor:
        for name in names:
            stage = self.get_submodule(name)
            if name in RESNET_STAGES:
                x = self._per_frame(stage, x.flatten(0, 1)).unflatten(0, x.shape[:2])
            else:
                x = stage(x)
        return x

    def _per_frame(self, stage: nn.Module, frames: Tensor) -> Tensor:
        if not (self.checkpointing and stage.training and torch.is_grad_enabled()):
            return stage(frames)
        for block in [stage] if stage is self.stem else stage.children():
            frames = recomputed(block, frames)
        return frames
