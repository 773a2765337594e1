"""The calls to oneDNN, which torch ships but offers only through private operators. See `probing`."""

from typing import Literal

import torch
from torch import Tensor

Gelu = Literal["none", "tanh"]  # GELU's `approximate` argument: "none" is the exact function


def pack(weight: Tensor) -> Tensor:
    """A weight (outputs, inputs), laid out once as the kernel reads it. Only bfloat16 gains by that."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, 1024) if weight.dtype == torch.bfloat16 else weight


def linear(x: Tensor, packed: Tensor, bias: Tensor | None = None, gelu: Gelu | None = None) -> Tensor:
    """`x @ weight.T + bias`, followed by GELU if `gelu` names its form."""
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, "gelu" if gelu else "none", [], gelu or "")


def pack_int8(weight: Tensor) -> Tensor:
    """An int8 weight (outputs, inputs), laid out for `linear_int8`."""
    return torch.ops.onednn.qlinear_prepack(weight, [512, weight.shape[1]])


def linear_int8(x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    """`(x - 128) @ weight.T * scales` in float32, for uint8 `x`. `zeros` is an int64 0 for each output."""
    return torch.ops.onednn.qlinear_pointwise(
        x, 1.0, 128, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
