"""A 3x3x3 convolution with 2.25 times fewer multiplications, by Winograd's minimal filtering along time.

Six output frames of a filter that is three frames long take 18 products of a frame and a filter. Winograd's
F(6, 3) gets them from 8 (Lavin and Gray, 2016, section 4): mix 8 input frames into 8 images, mix the filter's
three slices into 8 filters, convolve each pair in 2D, and mix the 8 products into the 6 output frames.
In float32 the result is within about one part in a million of the plain convolution's.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

OUTPUT_FRAMES = 6
_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, None)  # the usual choice, which rounds least; None is infinity


def _powers(count: int) -> Tensor:
    """The matrix (8, count) that evaluates a polynomial at the points: at infinity, to its leading term."""
    rows = [[k == count - 1 if point is None else point**k for k in range(count)] for point in _POINTS]
    return torch.tensor(rows, dtype=torch.float64, device="cpu")


with torch.inference_mode(False):  # these also serve training, in whatever mode they were imported
    _MIX_FRAMES = _powers(len(_POINTS)).inverse().T.contiguous()  # (8, 8)
    _MIX_SLICES = _powers(3)  # (8, 3)
    _MIX_PRODUCTS = _powers(OUTPUT_FRAMES).T.contiguous()  # (6, 8)


class WinogradConv:
    """Applies the present weights of a padded 3x3x3 `conv`, six output frames at a time."""

    def __init__(self, conv: nn.Conv3d) -> None:
        slices = conv.weight.permute(2, 0, 3, 4, 1)  # (3, D, 3, 3, C)
        filters = (_MIX_SLICES.to(slices) @ slices.flatten(1)).unflatten(1, slices.shape[1:])
        self._filters = filters.movedim(-1, 2).unbind()  # 8 of (D, C, 3, 3), channels-last
        # The product at the point 1 enters every output frame once, so it carries the bias.
        self._biases = [conv.bias if point == 1 else None for point in _POINTS]

    def __call__(self, frames: Tensor, *, is_first: bool) -> Tensor:
        """(T, B, H, W, C) -> (6, B, H, W, D).

        `frames` are the six and a neighbour on each side. At the ends of a clip the neighbour is missing,
        and counts as zeros; `is_first` says whether the one before is.
        """
        mix = _MIX_FRAMES[:, is_first : is_first + len(frames)].to(frames)
        images = (mix @ frames.flatten(1)).unflatten(1, frames.shape[1:]).movedim(-1, 2)  # (8, B, C, H, W)
        products = torch.stack(
            [
                F.conv2d(image, weight, bias, padding=1).movedim(1, -1)
                for image, weight, bias in zip(images, self._filters, self._biases, strict=True)
            ]
        )
        return (_MIX_PRODUCTS.to(products) @ products.flatten(1)).unflatten(1, products.shape[1:])
