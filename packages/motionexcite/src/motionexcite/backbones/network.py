"""A plain network, which takes normalised pixels, as a backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from motionexcite.backbones.base import Backbone, Frames, Precision
from motionexcite.backbones.pixels import IMAGENET_MEAN, IMAGENET_STD, normalize
from motionexcite.modules.staged import StagedNetwork


class NetworkBackbone(Backbone):
    """Puts a module such as `HMEResNet` behind the `Backbone` interface. It shares the module's weights.

    Args:
        network: maps normalised clips (B, T, 3, H, W) to a tensor, which is named `frames`, or to a dict.
        frames: the frames that it wants.
        mean, std: its normalisation, for pixels in [0, 1]. An adapted timm model knows its own.
    """

    def __init__(
        self,
        network: nn.Module,
        frames: Frames,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
    ) -> None:
        super().__init__(frames)
        if isinstance(network, StagedNetwork) and network.pixel_mean_std:
            mean, std = network.pixel_mean_std
        self.network, self.mean, self.std = network, tuple(mean), tuple(std)

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        output = self.network(normalize(clips[0], self.mean, self.std))
        return output if isinstance(output, dict) else {"frames": output}

    def accelerate(self, device: torch.device, precision: Precision) -> None:
        if isinstance(self.network, StagedNetwork):
            self.network = self.network.accelerated(device, precision)
        super().accelerate(device, precision)

    def extra_repr(self) -> str:
        return f"mean={self.mean}, std={self.std}"
