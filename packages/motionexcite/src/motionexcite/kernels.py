"""Faster forms of a transformer's linear layers and attention, for inference.

On a CPU they call oneDNN, which PyTorch ships but leaves unused for most of this work. On other devices they
are PyTorch's usual operators.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from motionexcite.interface import Precision, dtype_of

_SCORES_AT_ONCE = 2**22  # attention scores of one clip that stay in a CPU's cache


def uses_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether oneDNN has kernels for `dtype` on this device."""
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


class Linear(nn.Module):
    """A frozen linear layer, with GELU after it if `gelu`. It stays on the device that it was made for."""

    def __init__(
        self, weight: Tensor, bias: Tensor, device: torch.device, precision: Precision, *, gelu: bool = False
    ) -> None:
        super().__init__()
        dtype = dtype_of(precision)
        self.weight, self.bias = weight.detach().to(device, dtype), bias.detach().to(device, dtype)
        self.gelu, self.onednn = gelu, uses_onednn(device, dtype)
        if self.onednn and dtype == torch.bfloat16:  # laid out once as the kernel reads it
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, 1024)

    def forward(self, x: Tensor) -> Tensor:
        if self.onednn:
            after = ("gelu", [], "none") if self.gelu else ("none", [], "")
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, *after)
        x = F.linear(x, self.weight, self.bias)
        return F.gelu(x) if self.gelu else x


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """softmax(Q K^T) V for tokens (B, N, heads, D) -> (B, N, heads D). The queries are already scaled."""
    q, k, v = (part.transpose(1, 2) for part in (queries, keys, values))
    if q.dtype != torch.bfloat16 or not uses_onednn(q.device, q.dtype):
        return F.scaled_dot_product_attention(q, k, v, scale=1).transpose(1, 2).flatten(2)
    # On a CPU, plain products use bfloat16's instructions, and PyTorch's fused attention may not.
    heads = max(1, _SCORES_AT_ONCE // q.shape[2] ** 2)
    groups = zip(*(part.contiguous().split(heads, dim=1) for part in (q, k, v)), strict=True)
    return torch.cat([((q @ k.mT).softmax(-1) @ v).transpose(1, 2) for q, k, v in groups], dim=2).flatten(2)
