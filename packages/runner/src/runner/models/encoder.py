"""Running a backbone over batches of decoded clips, on a machine's device."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from fewshot import Features
from motionexcite.backbones.base import Precision
from motionexcite.backbones.pixels import normalize
from motionexcite.kernels.probing import has_int8
from runner.machine import Machine
from runner.models.record import ModelRecord
from runner.notes import Note
from runner.params import Input, SupervisedModel
from runner.progress import say

# Pixels a batch. A CPU is quickest on what fits its cache, and a GPU on much at once: 32 clips of 8 x 224².
# Apple's GPUs hold a layer's whole attention matrix, in memory that all programs share: 270 MB for one clip
# of `best`, which has 1,050,000 pixels.
_CPU_PIXELS, _CUDA_PIXELS, _MPS_PIXELS = 410_000, 13_000_000, 1_700_000


class Encoder:
    """A network in its fastest form for inference. `input` says what a plain network sees.

    `precision` replaces the machine's.

    Attributes:
        inputs: the frames that it wants of each clip.
        batch: how many clips it takes best at once.
    """

    def __init__(
        self, network: nn.Module, input: Input, machine: Machine, precision: Precision | None = None
    ) -> None:
        precision = precision or cast(Precision, machine.precision)
        self._device, self._autocast = machine.device, machine.autocast
        self._backbone = input.as_backbone(network).for_inference(machine.device, precision)
        self.inputs = self._backbone.inputs
        pixels = {"cuda": _CUDA_PIXELS, "mps": _MPS_PIXELS}.get(machine.device.type, _CPU_PIXELS)
        self.batch = max(1, pixels // self._backbone.workload)

    def __call__(self, *clips: np.ndarray) -> Features:
        """uint8 (B, T, size, size, 3) for each of `inputs` -> the features of B clips, on the CPU."""
        return unnamed(to_cpu(self.run(self.upload(list(zip(*clips, strict=True))))))

    def upload(self, clips: Sequence[Sequence[np.ndarray]]) -> list[Tensor]:
        """Each clip's frames for each of `inputs` -> a batch for each, on its way to the device.

        On CUDA the copy goes from pinned memory, and so waits for no earlier work. Elsewhere that is unsafe.
        """
        cuda, batches = self._device.type == "cuda", []
        for frames in zip(*clips, strict=True):
            batch = torch.empty(len(frames), *frames[0].shape, dtype=torch.uint8, pin_memory=cuda)
            np.stack(frames, out=batch.numpy())
            batches.append(batch.to(self._device, non_blocking=cuda))
        return batches

    @torch.no_grad()
    def run(self, batches: Sequence[Tensor]) -> dict[str, Tensor]:
        """What `upload` gave -> named features on the device. A GPU may still be working on them."""
        return self._backbone(*batches)

    @torch.no_grad()
    def run_prefix(self, frames: Tensor) -> Tensor:
        """Cropped uint8 (B, T, H, W, 3) on the device -> the output of a `StagedNetwork`'s frozen stages."""
        backbone = cast(Any, self._backbone)
        with self._autocast():
            return backbone.network.forward_frozen(normalize(frames, backbone.mean, backbone.std))


def precision_of(record: ModelRecord, machine: Machine) -> Precision:
    """What a model's features are computed in: the machine's precision, or int8.

    int8 is taken if it is asked for and the model has transformers, or if `auto` finds a CPU without
    bfloat16 and the model is known to lose nothing by it.
    """
    asked = machine.settings.precision
    kind = None if isinstance(record.model, SupervisedModel) else record.model.network.kind
    if asked == "int8":
        if kind and kind.has_transformers:
            return "int8"
        say(Note("unused-setting", f"{record.name} has no transformer to run in int8, so it uses float32."))
    elif asked == "auto" and machine.dtype == torch.float32 and kind and kind.is_int8_safe:
        return "int8" if has_int8(machine.device) else "float32"
    return cast(Precision, machine.precision)


def to_cpu(features: dict[str, Tensor]) -> dict[str, Tensor]:
    """Waits for the device, and gives float32."""
    return {name: part.float().cpu() for name, part in sorted(features.items())}


def unnamed(features: dict[str, Tensor]) -> Features:
    """The one output of a plain network as a bare tensor, which is how heads take it."""
    return features["frames"] if list(features) == ["frames"] else features
