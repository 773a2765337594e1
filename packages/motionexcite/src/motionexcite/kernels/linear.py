"""Faster forms of a transformer's linear layers and attention, for inference.

On a CPU they call oneDNN, which PyTorch ships but leaves unused for most of this work. On other devices they
are PyTorch's usual operators.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from motionexcite.backbones.base import Precision, dtype_of
from motionexcite.kernels import onednn
from motionexcite.kernels.onednn import Gelu
from motionexcite.kernels.probing import uses_onednn

_SCORES_AT_ONCE = 2**22  # attention scores of one clip that stay in a CPU's cache
_ROTATED_TOGETHER = 32  # channels; more spread an outlier further, but cost more float32 arithmetic
_WEIGHT_LEVELS = 63  # 7 bits, since CPUs without VNNI add each two products in 16 bits


class Linear(nn.Module):
    """A frozen linear layer, followed by GELU if `gelu` names its form. It stays on `device`."""

    def __init__(
        self, weight: Tensor, bias: Tensor, device: torch.device, dtype: torch.dtype, gelu: Gelu | None = None
    ) -> None:
        super().__init__()
        self.weight, self.bias = weight.detach().to(device, dtype), bias.detach().to(device, dtype)
        self.gelu, self.onednn = gelu, uses_onednn(device, dtype)
        if self.onednn:
            self.weight = onednn.pack(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        if self.onednn:
            return onednn.linear(x, self.weight, self.bias, self.gelu)
        x = F.linear(x, self.weight, self.bias)
        return F.gelu(x, approximate=self.gelu) if self.gelu else x


class Int8Linear(nn.Module):
    """A frozen linear layer for an x86 CPU, with 8-bit integers in the product and float32 around it.

    A transformer has a few channels far larger than the rest, which would leave those only a few levels. So
    inputs and weights are first rotated by one orthogonal matrix, which spreads them out and keeps the
    product (as in QuaRot, Ashkboos et al., 2024). Each token and each output then has its own scale.
    """

    def __init__(self, weight: Tensor, bias: Tensor, gelu: Gelu | None = None) -> None:
        super().__init__()
        self.bias, self.gelu = bias.detach().float(), gelu
        self.rotation = _hadamard(math.gcd(weight.shape[1], _ROTATED_TOGETHER))
        rotated = self._rotated(weight.detach().float())
        self.scales = _largest(rotated)[:, 0] / _WEIGHT_LEVELS
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        levels = rotated.div_(self.scales[:, None]).round_().to(torch.int8)
        self.weight = onednn.pack_int8(levels)

    def forward(self, x: Tensor) -> Tensor:
        rotated = self._rotated(x.flatten(0, -2))
        step = _largest(rotated) / 127
        levels = torch.addcdiv(torch.tensor(128.5), rotated, step, out=rotated).to(torch.uint8)  # 128 is zero
        product = onednn.linear_int8(levels, self.weight, self.scales, self.zeros)
        y = torch.addcmul(self.bias, product, step, out=product).unflatten(0, x.shape[:-1])
        return torch.ops.aten.gelu_(y, approximate=self.gelu) if self.gelu else y

    def _rotated(self, rows: Tensor) -> Tensor:
        return onednn.linear(rows.reshape(-1, len(self.rotation)), self.rotation).view(rows.shape)


def linear(
    weight: Tensor, bias: Tensor, device: torch.device, precision: Precision, gelu: Gelu | None = None
) -> nn.Module:
    """The fastest layer for these weights on `device`, in `precision`."""
    if precision == "int8":
        return Int8Linear(weight, bias, gelu)
    return Linear(weight, bias, device, dtype_of(precision), gelu)


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """softmax(Q K^T) V for tokens (B, N, heads, D) -> (B, N, heads D). The queries are already scaled."""
    q, k, v = (part.transpose(1, 2) for part in (queries, keys, values))
    if q.dtype != torch.bfloat16 or not uses_onednn(q.device, q.dtype):
        return F.scaled_dot_product_attention(q, k, v, scale=1).transpose(1, 2).flatten(2)
    # On a CPU, plain products use bfloat16's instructions, and PyTorch's fused attention may not.
    heads = max(1, _SCORES_AT_ONCE // q.shape[2] ** 2)
    groups = zip(*(part.contiguous().split(heads, dim=1) for part in (q, k, v)), strict=True)
    return torch.cat([((q @ k.mT).softmax(-1) @ v).transpose(1, 2) for q, k, v in groups], dim=2).flatten(2)


def _hadamard(size: int) -> Tensor:
    """The symmetric, orthogonal matrix of equal magnitudes, for a power of two."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2)
    return torch.ones(1, 1) if size == 1 else torch.kron(pair, _hadamard(size // 2))


def _largest(rows: Tensor) -> Tensor:
    """(N, D) -> (N, 1): each row's largest magnitude, and never zero."""
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-12)
