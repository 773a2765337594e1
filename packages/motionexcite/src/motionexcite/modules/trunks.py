"""Cutting a ResNet or a Vision Transformer into stages, so that other modules can go between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from motionexcite.kernels.convs import use_matmul

_LAYERS = ("layer1", "layer2", "layer3", "layer4")


@dataclass(frozen=True)
class SplitNetwork:
    """An image network in pieces, which share its weights.

    Attributes:
        stages: in the order in which they run on a batch of images.
        channels: of each stage's output.
        dim: the size of an image's features.
        pixel_mean_std: the normalisation that the weights expect, if the network records it.
        grid: for a transformer, the rows and columns of its patches.
        tail: for a transformer, what pools the last stage's tokens. A ResNet's maps are averaged.
    """

    stages: dict[str, nn.Module]
    channels: dict[str, int]
    dim: int
    pixel_mean_std: tuple[Sequence[float], Sequence[float]] | None
    grid: tuple[int, int] | None = None
    tail: nn.Module | None = None


def split_into_stages(network: Any) -> SplitNetwork:
    """The pieces of a ResNet or of timm's `VisionTransformer`, which can't be used whole afterwards."""
    settings = getattr(network, "pretrained_cfg", None)
    mean_std = (settings["mean"], settings["std"]) if settings else None
    match type(network).__name__:  # by name, so that neither torchvision nor timm need be installed
        case "ResNet":
            use_matmul(network)
            stem = nn.Sequential(network.conv1, network.bn1, nn.ReLU(), network.maxpool)
            stem[2] = getattr(network, "act1", stem[2])
            stages = {"stem": stem} | {name: getattr(network, name) for name in _LAYERS}
            inputs = [getattr(network, name)[0].conv1.in_channels for name in _LAYERS]
            dim = [conv for conv in network.layer4[-1].children() if isinstance(conv, nn.Conv2d)][
                -1
            ].out_channels
            return SplitNetwork(stages, dict(zip(stages, [*inputs, dim], strict=True)), dim, mean_std)
        case "VisionTransformer" if hasattr(network, "patch_embed"):
            blocks = {f"block{number}": block for number, block in enumerate(network.blocks, 1)}
            tail = _Tail(network)
            stages = {"stem": _Stem(network)} | blocks
            dim, grid = network.embed_dim, network.patch_embed.grid_size
            return SplitNetwork(stages, dict.fromkeys(stages, dim), dim, mean_std, grid, tail)
    raise ValueError(f"adapters need a ResNet or timm's VisionTransformer, got a {type(network).__name__}")


class _Stem(nn.Module):
    """Images -> tokens with their positions: the transformer itself, emptied of its blocks and its tail."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        network.blocks, network.norm, network.fc_norm, network.attn_pool = (
            nn.Sequential(),
            *[nn.Identity()] * 3,
        )
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network.forward_features(images)


class _Tail(nn.Module):
    """The last block's tokens (B, N, D) -> (B, D), as the transformer pools them."""

    def __init__(self, network: Any) -> None:
        from timm.models.vision_transformer import global_pool_nlc

        super().__init__()
        self.norm, self.fc_norm = network.norm, network.fc_norm
        others = 0 if network.pool_include_prefix else network.num_prefix_tokens
        self._first = others if network.attn_pool else 0
        self.pool = network.attn_pool or partial(
            global_pool_nlc, pool_type=network.global_pool, num_prefix_tokens=others
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc_norm(self.pool(self.norm(tokens)[:, self._first :]))
