"""HME-Net's idea on a foundation model: a frozen image network, with small trained modules inside."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from motionexcite.backbones.base import Precision, dtype_of
from motionexcite.kernels.blocks import FastBlock, timm_block_weights
from motionexcite.kernels.folding import fold_batchnorm
from motionexcite.modules.lora import LoRA, merge_lora
from motionexcite.modules.recompute import recomputed
from motionexcite.modules.staged import StagedNetwork
from motionexcite.modules.trunks import split_into_stages

MakeAdapter = Callable[[int], nn.Module]  # from the number of channels; `SpatialMotion` is one


class AdaptedNetwork(StagedNetwork):
    """A pretrained ResNet or Vision Transformer on each frame, with adapters between its stages.

    It maps normalised clips (B, T, 3, H, W) to (B, T, `dim`). Only the adapters and LoRA learn.

    Args:
        network: a ResNet of torchvision or timm, or timm's `VisionTransformer`. It is taken over, not copied.
            A ResNet's stages are "stem" and "layer1" to "layer4"; a transformer's are "stem", which embeds
            the patches, and "block1" onwards.
        adapters: for a stage, what follows it, in order. Each is called with the stage's channels C, and
            gives a module from feature maps (B, T, C, H, W) to the same shape. In a transformer, the maps
            are the patch tokens, and the class token moves by the mean of their change.
        lora: low-rank updates of the network's own layers.
        trainable: whether the network's own weights and statistics learn too.
    """

    def __init__(
        self,
        network: nn.Module,
        adapters: Mapping[str, Sequence[MakeAdapter]] | None = None,
        lora: LoRA | None = None,
        *,
        trainable: bool = False,
    ) -> None:
        super().__init__()
        trunk, adapters = split_into_stages(network), adapters or {}
        self.stages, self.dim, self.trainable = list(trunk.stages), trunk.dim, trainable
        self.pixel_mean_std, self._grid, self.tail = trunk.pixel_mean_std, trunk.grid, trunk.tail
        tuned = [] if lora is None else list(lora.stages or self.stages[1:])
        if unknown := {*adapters, *tuned} - set(self.stages):
            raise ValueError(f"there is no stage {min(unknown)}; the stages are {', '.join(self.stages)}")
        for name, stage in trunk.stages.items():
            self.add_module(name, stage)
        self.requires_grad_(trainable)
        if lora:
            lora.inject(self, tuned)
            for weight in self.parameters() if trainable else ():  # peft freezes all but its own
                weight.requires_grad_()
        self.adapters = nn.ModuleDict()
        for name, channels in trunk.channels.items():
            self._order.append(name)
            if adapters.get(name):
                self.adapters[name] = nn.Sequential(*(make(channels) for make in adapters[name]))
                self._order.append(f"adapters.{name}")
        learns = (trainable or name in tuned or name not in self.stages for name in self._order)
        self._frozen = [*learns, True].index(True)
        self.train()

    def motion_modules(self) -> dict[str, nn.Module]:
        lora = ("lora_A", "lora_B")  # peft's names for the two factors
        return {name: module for name, module in self.named_modules() if name.endswith(lora)} | {
            f"adapters.{name}": module for name, module in self.adapters.items()
        }

    def train(self, mode: bool = True) -> Self:
        super().train(mode and self.trainable)
        self.training = self.adapters.train(mode).training
        return self

    def set_grad_checkpointing(self) -> None:
        """Sets `checkpointing`, under the name that timm's models use."""
        self.checkpointing = True

    def accelerated(self, device: torch.device, precision: Precision) -> Self:
        merge_lora(self)
        for name in self.stages:
            stage = self.get_submodule(name)
            weights = timm_block_weights(stage)
            fast = FastBlock(weights, device, precision) if weights else fold_batchnorm(stage)
            setattr(self, name, fast.to(dtype_of(precision)))
        return self

    def _run(self, name: str, x: Tensor) -> Tensor:
        module = self.get_submodule(name)
        if name not in self.stages:
            return self._on_tokens(module, x) if self._grid else _same_shape(module, x)
        saves_memory = self.checkpointing and self.training and name in self._order[self._frozen :]
        frames = recomputed(module, x.flatten(0, 1)) if saves_memory else module(x.flatten(0, 1))
        return frames.unflatten(0, x.shape[:2])

    def _on_tokens(self, adapters: nn.Module, tokens: Tensor) -> Tensor:
        assert self._grid
        count = self._grid[0] * self._grid[1]
        others, patches = (
            tokens[:, :, :-count],
            tokens[:, :, -count:],
        )  # (B, T, N, C); the class token is first
        maps = patches.contiguous().unflatten(2, self._grid).movedim(-1, 2)  # (B, T, C, H, W)
        adapted = _same_shape(adapters, maps).movedim(2, -1).flatten(2, 3)
        # The network's output is the class token, which would otherwise miss an adapter after the last block.
        return torch.cat([others + (adapted - patches).mean(dim=2, keepdim=True), adapted], dim=2)

    def _pool(self, x: Tensor) -> Tensor:
        if self.tail is None:
            return super()._pool(x)
        return self.tail(x.flatten(0, 1)).float().unflatten(0, x.shape[:2])


def _same_shape(adapters: Any, maps: Tensor) -> Tensor:
    for adapter in adapters:
        shape, maps = maps.shape, adapter(maps)
        if not isinstance(maps, Tensor) or maps.shape != shape:
            got = tuple(maps.shape) if isinstance(maps, Tensor) else f"a {type(maps).__name__}"
            raise ValueError(
                f"{type(adapter).__name__} must give the shape it takes, {tuple(shape)}, got {got}"
            )
    return maps
