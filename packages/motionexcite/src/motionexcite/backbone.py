"""HME-Net's backbone: a ResNet on each frame, with ME after conv4_x and IFME after conv5_x."""

from typing import Self

import torch
from torch import Tensor, nn
from torchvision.models import ResNet

from motionexcite.convs import use_matmul
from motionexcite.excitation import IntervalFrameMotionExcitation, MotionExcitation
from motionexcite.recompute import recomputed

STAGES = ("stem", "layer1", "layer2", "layer3", "me", "layer4", "ifme")
_ACROSS_TIME = ("me", "ifme")


class HMEResNet(nn.Module):
    """(B, T, 3, H, W) -> (B, T, D). The features of frame t depend on frames t to t + 3.

    It takes over the layers of `resnet` rather than copying them. Set `checkpointing` to train in a
    fraction of the memory, for one more forward pass.
    """

    def __init__(self, resnet: ResNet, reduction: int = 16, *, me: bool = True, ifme: bool = True) -> None:
        super().__init__()
        use_matmul(resnet)
        self.dim: int = resnet.layer4[0].downsample[0].out_channels
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        self.me = MotionExcitation(self.dim // 2, reduction) if me else nn.Identity()
        self.layer4 = resnet.layer4
        self.ifme = IntervalFrameMotionExcitation(self.dim, reduction) if ifme else nn.Identity()
        self.checkpointing = False
        self._frozen = 0

    def freeze(self, through: str) -> Self:
        """Fix the stages up to and including `through`, statistics too. They then cost no backward pass."""
        if through not in STAGES:
            raise ValueError(f"through must be one of {', '.join(STAGES)}, got {through!r}")
        self._frozen = STAGES.index(through) + 1
        for index, name in enumerate(STAGES):
            self.get_submodule(name).requires_grad_(index >= self._frozen)
        return self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in STAGES[: self._frozen]:
            self.get_submodule(name).eval()
        return self

    def forward(self, clips: Tensor) -> Tensor:
        return self.forward_rest(self.forward_frozen(clips))

    def forward_frozen(self, clips: Tensor) -> Tensor:
        """The frozen stages' output, (B, T, C, H, W), which training may cache."""
        if clips.ndim != 5 or clips.shape[2] != 3:
            raise ValueError(f"clips must be (B, T, 3, H, W), got {tuple(clips.shape)}")
        return self._run(STAGES[: self._frozen], clips)

    def forward_rest(self, maps: Tensor) -> Tensor:
        """The output of `forward_frozen` -> (B, T, D), in at least float32."""
        maps = self._run(STAGES[self._frozen :], maps)
        return maps.mean(dim=(3, 4), dtype=torch.promote_types(maps.dtype, torch.float32))

    def _run(self, names: tuple[str, ...], x: Tensor) -> Tensor:
        for name in names:
            stage = self.get_submodule(name)
            if name in _ACROSS_TIME:
                x = stage(x)
            else:
                x = self._per_frame(stage, x.flatten(0, 1)).unflatten(0, x.shape[:2])
        return x

    def _per_frame(self, stage: nn.Module, frames: Tensor) -> Tensor:
        if not (self.checkpointing and stage.training and torch.is_grad_enabled()):
            return stage(frames)
        for block in [stage] if stage is self.stem else stage.children():
            frames = recomputed(block, frames)
        return frames
