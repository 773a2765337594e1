"""The outputs of frozen early stages, computed once for a few augmented views of each clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

import motionexcite
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.files import atomic, code_digest, digest
from runner.machine import Machine
from runner.models.checkpoint import save_tensors
from runner.models.pixels import View, to_input
from runner.params.training import EpisodicTraining
from runner.progress import track
from runner.project import ACTIVATIONS


@dataclass(frozen=True)
class FrozenMaps:
    """View 0 of a clip is its centre, for validation; views from 1 are random. Maps are kept in 16 bits."""

    folder: Path

    @classmethod
    def compute(
        cls,
        backbone: motionexcite.HMEResNet,
        wanted: Sequence[tuple[Clip, int]],
        store: FrameStore,
        settings: EpisodicTraining,
        machine: Machine,
    ) -> "FrozenMaps":
        """Runs the frozen stages on each (clip, view) of `wanted` that isn't stored yet, or is damaged."""
        frozen = nn.ModuleList(backbone.frozen_modules())
        key = digest(
            motionexcite.weights_digest(frozen),
            [store.folder.name, store.input.model_dump(), settings.flip, machine.precision],
            code_digest("motionexcite", "runner.models.pixels", __name__),
        )
        maps = cls(ACTIVATIONS / key)
        fast = motionexcite.fold_batchnorm(backbone).to(machine.device, machine.dtype)
        new = [pair for pair in wanted[machine.rank :: machine.world] if not maps._holds(*pair)]
        for clip, number in track(new, "Caching frozen stages", len(new)):
            rng = np.random.default_rng([int(clip.key, 16), number]) if number else None
            views = [View.random(store.input, rng, flip=settings.flip)] if rng else None
            frames = torch.from_numpy(store.read(clip, rng))[None].to(machine.device)
            output = fast.forward_frozen(to_input(frames, store.input, views, machine.dtype))
            with atomic(maps._file(clip, number)) as scratch:
                save_tensors({"maps": output[0].movedim(1, -1).bfloat16()}, scratch)
        machine.gather(None)  # waits for the others' shares
        return maps

    def read(self, clip: Clip, view: int) -> Tensor:
        """The stored feature maps of one view: (T, H, W, C)."""
        return load_file(self._file(clip, view))["maps"]

    def _holds(self, clip: Clip, view: int) -> bool:
        try:
            with safe_open(self._file(clip, view), "pt"):
                return True
        except (OSError, SafetensorError):
            return False

    def _file(self, clip: Clip, view: int) -> Path:
        return self.folder / f"{clip.key}-{view}.safetensors"
