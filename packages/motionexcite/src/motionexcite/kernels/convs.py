"""Convolutions as matrix products, where a CPU does those faster. Values and gradients stay the same."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class MatmulConv2d(nn.Conv2d):
    """On the CPU, a 1x1 kernel, or a 3x3 one over a map of a few pixels, is one product with the patches.

    The convolution kernels work along a map's rows, and short rows leave them nearly idle.
    """

    def forward(self, x: Tensor) -> Tensor:
        size, stride = self.kernel_size[0], self.stride[0]
        height, width = x.shape[2:]
        if not x.is_cpu or (size > 1 and width > 2 * stride):
            return super().forward(x)
        padded = x.movedim(1, -1) if size == 1 else F.pad(x.movedim(1, -1), (0, 0, 1, 1, 1, 1))
        taps = [
            padded[:, i : i + height : stride, j : j + width : stride]
            for i in range(size)
            for j in range(size)
        ]
        patches = torch.cat(taps, dim=-1) if size > 1 else taps[0].contiguous()  # (B, H, W, size * size * C)
        return F.linear(patches, self.weight.movedim(1, -1).flatten(1), self.bias).movedim(-1, 1)


def use_matmul(network: nn.Module) -> None:
    """Makes each plain 1x1 and padded 3x3 convolution of `network` a `MatmulConv2d`, weights unchanged."""
    for conv in network.modules():
        plain = type(conv) is nn.Conv2d and conv.groups == 1 and conv.dilation == (1, 1)
        if plain and (conv.kernel_size, conv.padding) in (((1, 1), (0, 0)), ((3, 3), (1, 1))):
            conv.__class__ = MatmulConv2d
