"""An image network as a list of stages with motion modules between them, of which the first may be frozen."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from motionexcite.backbones.base import Precision


class StagedNetwork(nn.Module, ABC):
    """Normalised clips (B, T, 3, H, W) -> the features of each frame, (B, T, `dim`).

    The frozen stages at the start, the *prefix*, give the same output throughout training. So
    `forward_frozen` can be run once and cached, and each training step needs only `forward_rest`.

    Attributes:
        checkpointing: set it to train in a fraction of the memory, at the price of one more forward pass.
        pixel_mean_std: the normalisation that the weights expect, if the network knows it.
    """

    dim: int

    def __init__(self) -> None:
        super().__init__()
        self.checkpointing = False
        self.pixel_mean_std: tuple[Sequence[float], Sequence[float]] | None = None
        self._order: list[str] = []  # the submodules' names, as they run
        self._frozen = 0  # how many of them are the prefix

    @abstractmethod
    def motion_modules(self) -> dict[str, nn.Module]:
        """What was added to the image network, and so is in no published weights, by name."""

    def frozen_modules(self) -> list[nn.Module]:
        """The prefix, in the order in which it runs."""
        return [self.get_submodule(name) for name in self._order[: self._frozen]]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.frozen_modules():
            module.eval()
        return self

    def forward(self, clips: Tensor) -> Tensor:
        return self.forward_rest(self.forward_frozen(clips))

    def forward_frozen(self, clips: Tensor) -> Tensor:
        """The prefix's output: feature maps (B, T, C, H, W), or a transformer's tokens (B, T, N, C)."""
        if clips.ndim != 5 or clips.shape[2] != 3:
            raise ValueError(f"clips must be (B, T, 3, H, W), got {tuple(clips.shape)}")
        for name in self._order[: self._frozen]:
            clips = self._run(name, clips)
        return clips

    def forward_rest(self, x: Tensor) -> Tensor:
        """The output of `forward_frozen` -> (B, T, D), in at least float32."""
        for name in self._order[self._frozen :]:
            x = self._run(name, x)
        return self._pool(x)

    @abstractmethod
    def accelerated(self, device: torch.device, precision: Precision) -> "StagedNetwork":
        """Its fastest form for inference. It is called on a copy, whose layers it may replace."""

    @abstractmethod
    def _run(self, name: str, x: Tensor) -> Tensor:
        """The submodule `name` on (B, T, ...)."""

    def _pool(self, x: Tensor) -> Tensor:
        return x.mean(dim=(3, 4), dtype=torch.promote_types(x.dtype, torch.float32))
