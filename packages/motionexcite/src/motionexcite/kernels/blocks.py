"""A transformer block for inference, which stands in for timm's and V-JEPA 2's and gives their values."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from motionexcite.backbones.base import Precision, dtype_of
from motionexcite.kernels.linear import attention, linear
from motionexcite.kernels.onednn import Gelu


@dataclass(frozen=True)
class Affine:
    """A linear layer's weight, (outputs, inputs), and its bias."""

    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, layer: nn.Linear) -> Self:
        bias = layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias
        return cls(layer.weight, bias)

    def scaled(self, factor: Tensor | float) -> "Affine":
        """With its outputs multiplied by `factor`: one number, or one for each output."""
        return Affine((self.weight.T * factor).T, self.bias * factor)

    def __getitem__(self, outputs: Tensor | slice) -> "Affine":
        return Affine(self.weight[outputs], self.bias[outputs])


@dataclass(frozen=True)
class BlockWeights:
    """The layers of a pre-norm block with GELU: x + output(attention(norm1(x))), then x + mlp(norm2(x))."""

    heads: int
    norm1: nn.LayerNorm
    query: Affine
    key: Affine
    value: Affine
    output: Affine
    norm2: nn.LayerNorm
    expand: Affine
    contract: Affine
    gelu: Gelu = "none"


class FastBlock(nn.Module):
    """Tokens (B, N, D) -> the same shape, by `weights`, on one device and in one precision."""

    def __init__(self, weights: BlockWeights, device: torch.device, precision: Precision) -> None:
        super().__init__()
        self.heads, self.dtype = weights.heads, dtype_of(precision)
        self.norm1, self.norm2 = (norm.to(device, self.dtype) for norm in (weights.norm1, weights.norm2))
        query = weights.query.scaled((len(weights.query.bias) / self.heads) ** -0.5)
        three = (query, weights.key, weights.value)
        qkv = Affine(torch.cat([one.weight for one in three]), torch.cat([one.bias for one in three]))
        self.qkv, self.output, self.contract = (
            linear(layer.weight, layer.bias, device, precision)
            for layer in (qkv, weights.output, weights.contract)
        )
        self.expand = linear(weights.expand.weight, weights.expand.bias, device, precision, weights.gelu)

    def forward(self, x: Tensor, rotary: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """`rotary` holds factors (N, 1, 1, head size) for a query or key, and for its swapped halves."""
        with torch.autocast(x.device.type, enabled=False):
            x = x.to(self.dtype)
            qkv = self.qkv(self.norm1(x)).unflatten(-1, (3, self.heads, -1))  # (B, N, 3, heads, head size)
            qk = qkv[:, :, :2]
            if rotary:
                qk = qk.roll(qk.shape[-1] // 2, -1).mul_(rotary[1]).addcmul_(qk, rotary[0])
            x = self.output(attention(qk[:, :, 0], qk[:, :, 1], qkv[:, :, 2])).add_(x)
            return self.contract(self.expand(self.norm2(x))).add_(x)


def timm_block_weights(block: Any) -> BlockWeights | None:
    """The weights of a block of timm's Vision Transformer, or None if `FastBlock` can't stand in for it."""
    layers = {
        name: module
        for name, module in block.named_modules()
        if not (list(module.children()) or isinstance(module, nn.Identity | nn.Dropout))
    }
    kinds = {"norm1": nn.LayerNorm, "norm2": nn.LayerNorm, "mlp.act": nn.GELU}
    kinds |= dict.fromkeys(("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2"), nn.Linear)
    if (
        [type(part).__name__ for part in (block, getattr(block, "attn", 0), getattr(block, "mlp", 0))]
        != ["Block", "Attention", "Mlp"]
        or layers.keys() - {"ls1", "ls2"} != kinds.keys()
        or not all(isinstance(layers[name], kind) for name, kind in kinds.items())
        or block.mlp.act.approximate != "none"
    ):
        return None
    qkv, width = Affine.of(block.attn.qkv), block.attn.proj.in_features
    return BlockWeights(
        heads=block.attn.num_heads,
        norm1=block.norm1,
        query=qkv[:width],
        key=qkv[width : 2 * width],
        value=qkv[2 * width :],
        output=Affine.of(block.attn.proj).scaled(getattr(block.ls1, "gamma", 1)),
        norm2=block.norm2,
        expand=Affine.of(block.mlp.fc1),
        contract=Affine.of(block.mlp.fc2).scaled(getattr(block.ls2, "gamma", 1)),
    )
