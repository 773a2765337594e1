"""The trunk's values and gradients by a route that is quicker on a CPU.

It saves work in three ways:
- The first pool reads only 18x30x30 of its 20x32x32 input. What it discards is not computed.
- The layers up to that pool run on a few frames or clips at a time, which stay in the cache.
- In float32, the convs after the first use Winograd's algorithm.

Tensors here are (T, B, H, W, C).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lite3d.layers import ChannelSoftmax
from lite3d.winograd import OUTPUT_FRAMES, WinogradConv

_POOLED_FRAMES = 18
_SIDE = 31  # the 30 rows and columns that are pooled depend on this many of the first conv's


class _Method(NamedTuple):
    """A way to run a padded 3x3x3 conv, and how it likes its input."""

    prepare: Callable[[nn.Conv3d], Callable[..., Tensor]]
    frames_at_once: int
    clips_a_thread: int  # so that a piece takes a few MB a layer
    is_time_major: bool  # in memory; otherwise each clip is one block


def _direct_conv(conv: nn.Conv3d, frames: Tensor, *, is_first: bool) -> Tensor:
    """The plain conv. It takes clips whole, so `is_first` always holds."""
    return conv(frames.permute(1, 4, 0, 2, 3)).permute(2, 0, 3, 4, 1)


_WINOGRAD = _Method(WinogradConv, OUTPUT_FRAMES, 4, is_time_major=True)
_DIRECT = _Method(lambda conv: partial(_direct_conv, conv), _POOLED_FRAMES, 8, is_time_major=False)


def run_trunk(fine: nn.Sequential, coarse: nn.Sequential, clips: Tensor) -> Tensor:
    """`coarse(fine(clips))` for the layers of a `Trunk`: (B, 3, 20, 32, 32) -> (B, 64, 2, 3, 3)."""
    # Winograd's algorithm magnifies rounding errors, and 16-bit numbers have no digits to spare.
    is_precise = clips.dtype.itemsize >= 4 and not torch.is_autocast_enabled("cpu")
    method = _WINOGRAD if is_precise else _DIRECT
    dropout1, conv3, relu, conv4, _, _, dropout2 = cast(Any, coarse)
    x = dropout1(_run_fine(fine, clips, method))  # (6, B, 10, 10, 32)
    x = relu(method.prepare(conv3)(x, is_first=True))
    x = method.prepare(conv4)(x, is_first=True)
    return dropout2(_softmax_and_pool(x)).permute(1, 4, 0, 2, 3)


def pad_near_borders(clips: Tensor) -> Tensor:
    """The first conv's padding, less the far borders: only outputs that the pool discards depend on those."""
    return F.pad(clips, (1, 0, 1, 0, 1, 0))


def _run_fine(fine: nn.Sequential, clips: Tensor, method: _Method) -> Tensor:
    """(B, 3, 20, 32, 32) -> (6, B, 10, 10, 32)."""
    conv1, prelu, conv2, _, _ = cast(Any, fine)
    weight = conv1.weight.flatten(1, 2).contiguous(memory_format=torch.channels_last)
    first_conv, second_conv = partial(F.conv2d, weight=weight, bias=conv1.bias), method.prepare(conv2)
    step = method.frames_at_once
    stretches = [slice(max(at - 1, 0), at + step + 1) for at in range(0, _POOLED_FRAMES, step)]
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else clips.dtype
    gains = [(prelu.weight[frames, None, :_SIDE, :_SIDE] - 1).to(dtype) for frames in stretches]
    pooled = []
    for part in clips.split(method.clips_a_thread * torch.get_num_threads()):
        stacks, pieces = _stack_frames(part, method), []
        for frames, gain in zip(stretches, gains, strict=True):
            x = _prelu(_by_frame(first_conv, stacks[frames]), gain)
            pieces.append(_softmax_and_pool(second_conv(x, is_first=frames.start == 0)))
        pooled.append(torch.cat(pieces))
    return torch.cat(pooled, dim=1)


def _stack_frames(clips: Tensor, method: _Method) -> Tensor:
    """Give each frame its two neighbours as channels: (B, 3, 20, 32, 32) -> (19, B, 33, 33, 9).

    The first conv is then a 2D one. Kernels multiply along the channels, and three leave them nearly idle.
    """
    padded = pad_near_borders(clips)
    stacks = padded.unfold(2, 3, 1).permute(0, 2, 1, 5, 3, 4).flatten(2, 3)  # (B, 19, 9, 33, 33)
    if method.is_time_major:
        return stacks.permute(1, 0, 3, 4, 2).contiguous()
    return stacks.movedim(2, -1).contiguous().transpose(0, 1)


def _prelu(x: Tensor, gain: Tensor) -> Tensor:
    """PReLU with slopes of `gain` + 1. Where no gradient is needed, it overwrites `x`."""
    negative = F.hardtanh(x, -math.inf, 0.0)  # its backward pass is vectorised, unlike prelu's and clamp's
    return torch.addcmul(x, gain, negative) if x.requires_grad else x.addcmul_(gain, negative)


def _softmax_and_pool(x: Tensor) -> Tensor:
    if x.requires_grad or x.dtype.itemsize < 4:
        return _pool(_by_frame(ChannelSoftmax(), x))
    return _pool(x.log_softmax(-1)).exp()  # quicker, but its backward pass is slower, and 16 bits too coarse


def _pool(x: Tensor) -> Tensor:
    """A 3x3x3 max-pool: first within frames, then across them."""
    x = _by_frame(partial(F.max_pool2d, kernel_size=3), x)
    as_image = x.reshape(1, 1, len(x), -1, x.shape[-1])  # whose rows are the frames
    return _by_frame(partial(F.max_pool2d, kernel_size=(3, 1)), as_image).reshape(-1, *x.shape[1:])


def _by_frame(layer: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a 2D layer to every frame, and keep the order in which the frames lie in memory."""
    if x.stride(0) < x.stride(1):
        return _by_frame(layer, x.transpose(0, 1)).transpose(0, 1)
    return layer(x.flatten(0, 1).movedim(-1, 1)).movedim(1, -1).unflatten(0, x.shape[:2])
