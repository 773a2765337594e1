"""SigLIP 2 (Tschannen et al., 2025), which gives similar vectors to a picture and its description."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from motionexcite.backbones.base import Backbone, Frames, Precision, dtype_of
from motionexcite.backbones.hub import WeightsError
from motionexcite.backbones.pixels import normalize
from motionexcite.backbones.pretrained import Pretrained
from motionexcite.kernels.blocks import Affine, BlockWeights, FastBlock

_MEAN = _STD = (0.5, 0.5, 0.5)  # every SigLIP model takes pixels in [-1, 1]
_TEXTS_AT_ONCE = 16  # 1,024 tokens, which stay in a CPU's cache


class SiglipBackbone(Backbone):
    """The image half. It gives `words`, (B, T, D): a unit vector for each frame, as `SiglipText` does.

    Args:
        weights: a Hugging Face repository or a folder.
        frames: the frames that it wants, at the size that the model was trained on.
    """

    def __init__(self, weights: str | Path, frames: Frames) -> None:
        super().__init__(frames)
        self.model = _load_half(weights, "vision")
        if frames.side != self.model.config.image_size:
            raise ValueError(
                f"{weights} takes frames of {self.model.config.image_size} pixels, got {frames.side}"
            )
        self.blocks: nn.Module | None = None  # the fast form of the encoder, in a copy for inference
        self.train(False)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        pixels = normalize(clips[0], _MEAN, _STD, self.model.post_layernorm.weight.dtype).flatten(0, 1)
        if self.blocks is None:
            pooled = self.model(pixels).pooler_output
        else:
            tokens = self.blocks(self.model.embeddings(pixels).contiguous())  # (B T, patches, D)
            pooled = _pool(self.model.head, self.model.post_layernorm(tokens))
        return {"words": F.normalize(pooled.float(), dim=-1).unflatten(0, clips[0].shape[:2])}

    def accelerate(self, device: torch.device, precision: Precision) -> None:
        self.blocks = _take_blocks(self.model, device, precision)
        self.model.to(dtype_of(precision))
        super().accelerate(device, precision)


class SiglipText:
    """The text half, frozen and in its fastest form. Call it on token ids from `SiglipTokenizer`."""

    def __init__(
        self, weights: str | Path, device: torch.device | str = "cpu", precision: Precision = "float32"
    ) -> None:
        self._model, self._device = _load_half(weights, "text"), torch.device(device)
        self._blocks = _take_blocks(self._model, self._device, precision)

    @torch.no_grad()
    def __call__(self, tokens: Sequence[Sequence[int]]) -> Tensor:
        """The padded token ids of some texts -> a unit vector for each, (texts, D), in float32 on the CPU."""
        # The table of 256,000 tokens is most of the model, and few rows are read, so it stays on the CPU.
        batches = self._model.embeddings(torch.tensor(tokens)).split(_TEXTS_AT_ONCE)
        last = torch.cat([self._blocks(batch.to(self._device))[:, -1].float().cpu() for batch in batches])
        return F.normalize(self._model.head(self._model.final_layer_norm(last)), dim=-1)


def _load_half(weights: str | Path, half: str) -> Any:
    """The "vision" or the "text" transformer, as `transformers` builds it."""
    import transformers

    pretrained = Pretrained.open(weights)
    if pretrained.config.model_type != "siglip":
        raise WeightsError(
            f"{weights} is no SigLIP model of a fixed size, but {pretrained.config.model_type}"
        )
    config = getattr(pretrained.config, f"{half}_config")
    if config.hidden_act != "gelu_pytorch_tanh":
        raise WeightsError(f"{weights} has the activation {config.hidden_act}, which no SigLIP model has")
    model_class = getattr(transformers, f"Siglip{half.title()}Model")
    model, missing = replace(pretrained, config=config).load(model_class)
    if missing:
        raise WeightsError(f"{weights} lacks weights such as {min(missing)}")
    return getattr(model, f"{half}_model", model)  # before version 5, `transformers` wraps it


def _pool(head: Any, tokens: Tensor) -> Tensor:
    """The attention pooling of tokens (B, N, D) -> (B, D), without projecting every token.

    There is only one query. So the keys' map is applied to that query, and the values' to the weighted mean.
    """
    attention, heads = head.attention, head.attention.num_heads
    to_query, to_key, to_value = attention.in_proj_weight.unflatten(
        0, (3, heads, -1)
    )  # (heads, size, D) each
    query_bias, _, value_bias = attention.in_proj_bias.view(3, heads, -1)  # the softmax drops the keys' bias
    query = (to_query @ head.probe.flatten() + query_bias) * to_query.shape[1] ** -0.5
    weights = F.linear(tokens, torch.einsum("hs,hsd->hd", query, to_key)).softmax(dim=1)  # (B, N, heads)
    values = torch.einsum("bhd,hsd->bhs", weights.mT @ tokens, to_value) + value_bias
    pooled = attention.out_proj(values.flatten(1))
    return pooled + head.mlp(head.layernorm(pooled))


def _take_blocks(model: Any, device: torch.device, precision: Precision) -> nn.Sequential:
    """Removes the encoder from `model`, and returns it as fast blocks."""
    layers, model.encoder = model.encoder.layers, None
    return nn.Sequential(*(FastBlock(_block_weights(layer), device, precision) for layer in layers))


def _block_weights(layer: Any) -> BlockWeights:
    attention = layer.self_attn
    return BlockWeights(
        heads=attention.num_heads,
        norm1=layer.layer_norm1,
        query=Affine.of(attention.q_proj),
        key=Affine.of(attention.k_proj),
        value=Affine.of(attention.v_proj),
        output=Affine.of(attention.out_proj),
        norm2=layer.layer_norm2,
        expand=Affine.of(layer.mlp.fc1),
        contract=Affine.of(layer.mlp.fc2),
        gelu="tanh",
    )
