"""V-JEPA 2 (Assran et al., 2025), a self-supervised video transformer, as a backbone."""

from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from motionexcite.backbones.base import Backbone, Frames, Precision, dtype_of
from motionexcite.backbones.hub import WeightsError
from motionexcite.backbones.pixels import normalize
from motionexcite.backbones.pretrained import Pretrained
from motionexcite.kernels.blocks import Affine, BlockWeights, FastBlock
from motionexcite.kernels.linear import Linear


class VJEPA2Backbone(Backbone):
    """Gives descriptors of unit length, each (B, D). Its weights are frozen.

    `pool` is the output of the attentive pooler, which only a model that was trained on labels has. `tokens`
    is the mean of the layer-normalised tokens that the pooler reads. `change` is the encoder's mean token in
    the clip's second half less that in its first, and so tells an action from its reverse.

    Args:
        pretrained: the model's files.
        frames: the frames that it wants. Any size will do that is a multiple of its patches'.
    """

    def __init__(self, pretrained: Pretrained, frames: Frames) -> None:
        import transformers

        super().__init__(frames)
        config = self.config = pretrained.config
        if frames.side % config.patch_size or frames.count % (2 * config.tubelet_size):
            raise ValueError(
                f"V-JEPA 2 needs a multiple of {2 * config.tubelet_size} frames and of {config.patch_size} "
                f"pixels, got {frames.count} frames of {frames.side}"
            )
        config.crop_size = frames.side  # transformers takes the tokens' positions from this, not the input
        pooled = "VJEPA2ForVideoClassification" in (config.architectures or [])
        model, missing = pretrained.load(
            transformers.VJEPA2ForVideoClassification if pooled else transformers.VJEPA2Model
        )
        if lacking := [name for name in missing if "predictor" not in name]:
            raise WeightsError(f"{pretrained.source} lacks weights such as {min(lacking)}")
        self.encoder: Any = model.base_model.encoder  # the predictor serves pre-training alone
        self.pooler: Any = model.pooler if pooled else None
        self.train(False)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        tokens = self.encoder(normalize(clips[0], dtype=next(self.parameters()).dtype))
        tokens = getattr(tokens, "last_hidden_state", tokens)  # (B, N, D), in order of time
        first, second = tokens.unflatten(1, (2, -1)).mean(dim=2, dtype=torch.float32).unbind(1)
        described = {"change": second - first}
        if self.pooler is not None:
            for layer in self.pooler.self_attention_layers:
                tokens = layer(tokens) if isinstance(layer, FastBlock) else layer(tokens, None)[0]
            query = self.pooler.query_tokens.expand(len(tokens), -1, -1)
            described["pool"] = self.pooler.cross_attention_layer(query, tokens)[0][:, 0].float()
        described["tokens"] = F.layer_norm(tokens.float(), tokens.shape[-1:]).mean(dim=1)
        return {name: F.normalize(part, dim=-1) for name, part in described.items()}

    def accelerate(self, device: torch.device, precision: Precision) -> None:
        if self.config.hidden_act == "gelu":
            self.encoder = _FastEncoder(self.encoder, self.config, self.inputs[0], device, precision)
            layers = [] if self.pooler is None else self.pooler.self_attention_layers
            for index, layer in enumerate(layers):
                layers[index] = FastBlock(_pooler_block(layer), device, precision)
        self.to(dtype_of(precision))
        super().accelerate(device, precision)


class _FastEncoder(nn.Module):
    """V-JEPA 2's encoder, with its rotary tables computed once and not in every layer."""

    def __init__(
        self, encoder: Any, config: Any, frames: Frames, device: torch.device, precision: Precision
    ) -> None:
        super().__init__()
        conv = encoder.embeddings.patch_embeddings.proj
        self.tubelet = (config.tubelet_size, config.patch_size, config.patch_size)
        self.grid = (frames.count // config.tubelet_size, *[frames.side // config.patch_size] * 2)
        # Tubelets don't overlap, so their convolution is a linear layer.
        self.embed = Linear(conv.weight.movedim(1, -1).flatten(1), conv.bias, device, dtype_of(precision))
        head_size = config.hidden_size // config.num_attention_heads
        # Each head's even channels go first, so that the partners of a rotation lie half a head apart.
        order = torch.arange(config.hidden_size).view(-1, head_size // 2, 2).mT.flatten()
        self.blocks = nn.ModuleList(
            FastBlock(_encoder_block(layer, order), device, precision) for layer in encoder.layer
        )
        self.norm = encoder.layernorm
        cos, sin = (
            table[:, None, None, order[:head_size]].to(device, dtype_of(precision))
            for table in _rotary_tables(self.grid, head_size)
        )
        self.rotary = cos, sin

    def forward(self, pixels: Tensor) -> Tensor:
        """Normalised clips (B, T, 3, H, W) -> tokens (B, N, D)."""
        axes = [length for pair in zip(self.grid, self.tubelet, strict=True) for length in pair]
        tubelets = pixels.movedim(2, -1).reshape(-1, *axes, 3).permute(0, 1, 3, 5, 2, 4, 6, 7)
        tokens = self.embed(tubelets.flatten(4).flatten(1, 3))
        for block in self.blocks:
            tokens = block(tokens, self.rotary)
        return self.norm(tokens)


def _rotary_tables(grid: tuple[int, ...], head_size: int) -> tuple[Tensor, Tensor]:
    """The factors (N, head size) of each channel and of its partner. Time, y and x take a third each.

    The frequencies are repeated as a block, so that the two channels of a pair turn by different angles.
    That is not the usual rotation, but it is the one that the weights were trained with.
    """
    half = head_size // 3 // 2
    frequencies = (10000 ** -(torch.arange(half) / half)).repeat(2)
    positions = torch.cartesian_prod(*map(torch.arange, grid))  # (N, 3)
    angles = F.pad((positions[..., None] * frequencies).flatten(1), (0, head_size - 6 * half))
    return angles.cos(), angles.sin() * torch.tensor([-1, 1]).repeat(head_size // 2)


def _encoder_block(layer: Any, order: Tensor) -> BlockWeights:
    attention = layer.attention
    linears = (attention.query, attention.key, attention.value, attention.proj)
    weights = _block(attention.num_attention_heads, layer.norm1, linears, layer.norm2, layer.mlp)
    return replace(weights, query=weights.query[order], key=weights.key[order])


def _pooler_block(layer: Any) -> BlockWeights:
    attention = layer.self_attn
    linears = (attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj)
    return _block(attention.num_heads, layer.layer_norm1, linears, layer.layer_norm2, layer.mlp)


def _block(heads: int, norm1: Any, linears: tuple[nn.Linear, ...], norm2: Any, mlp: Any) -> BlockWeights:
    query, key, value, output = map(Affine.of, linears)
    return BlockWeights(
        heads, norm1, query, key, value, output, norm2, Affine.of(mlp.fc1), Affine.of(mlp.fc2)
    )
