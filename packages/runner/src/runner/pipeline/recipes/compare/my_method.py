"""Your own adapter. params.yaml puts one after each of the stages that it names."""

from torch import Tensor, nn


class MyAdapter(nn.Module):
    """An example to replace: a narrow convolution over time and space, added to the feature maps.

    An adapter is built from the number of `channels`, and from its `options` in params.yaml.
    """

    def __init__(self, channels: int, width: int = 64) -> None:
        super().__init__()
        self.squeeze = nn.Conv3d(channels, width, 1)
        self.mix = nn.Conv3d(width, width, 3, padding=1, groups=width)
        self.expand = nn.Conv3d(width, channels, 1, bias=False)
        nn.init.zeros_(self.expand.weight)  # so that training starts from the pretrained features

    def forward(self, maps: Tensor) -> Tensor:
        """(clips, frames, channels, height, width) -> the same shape. Clips must not see each other."""
        narrow = self.squeeze(maps.transpose(1, 2))
        return maps + self.expand(self.mix(narrow).relu()).transpose(1, 2)
