"""The output of a backbone's frozen prefix, computed once for a few augmented views of each clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load
from torch import Tensor, nn

import motionexcite
from runner.batching import batched
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.errors import UserError
from runner.files import atomic, digest, plugin_digest
from runner.machine import Machine
from runner.models.checkpoint import save_tensors
from runner.models.encoder import Encoder
from runner.models.networks import FewShotNet
from runner.models.pixels import Placement, cropped
from runner.models.version import FEATURES_VERSION
from runner.params.training import EpisodicTraining
from runner.progress import track
from runner.project import ACTIVATIONS


def frozen_prefix(backbone: nn.Module) -> list[nn.Module]:
    """What training leaves unchanged at the backbone's start: its first stages, all of it, or nothing."""
    if isinstance(backbone, motionexcite.StagedNetwork):
        return backbone.frozen_modules()
    return [] if any(weight.requires_grad for weight in backbone.parameters()) else [backbone]


def after_prefix(backbone: nn.Module, stored: Tensor, dtype: torch.dtype) -> Tensor:
    """A batch of what `FrozenMaps.read` gives -> the backbone's features, (B, T, D)."""
    if not isinstance(backbone, motionexcite.StagedNetwork):
        return stored.float()
    return backbone.forward_rest((stored.movedim(-1, 2) if stored.ndim == 5 else stored).to(dtype))


@dataclass(frozen=True)
class FrozenMaps:
    """View 0 of a clip is its centre, for validation; views from 1 are random. Maps are kept in 16 bits.

    Models and seeds that have the same prefix share the folder.
    """

    folder: Path

    @classmethod
    def compute(
        cls,
        net: FewShotNet,
        wanted: Sequence[tuple[Clip, int]],
        store: FrameStore,
        settings: EpisodicTraining,
        machine: Machine,
    ) -> "FrozenMaps":
        """Runs the prefix on each (clip, view) of `wanted` that isn't stored yet, or is damaged."""
        network, staged = net.model.network, isinstance(net.backbone, motionexcite.StagedNetwork)
        if not staged:
            net.frame_size("cached_views")
        key = digest(
            motionexcite.weights_digest(prefix := nn.ModuleList(frozen_prefix(net.backbone))),
            [repr(prefix), plugin_digest(network.backbone) if not network.kind.loads_weights else None],
            [store.folder.name, store.input.model_dump(), settings.flip, machine.precision, FEATURES_VERSION],
        )
        maps = cls(ACTIVATIONS / key)
        if new := [pair for pair in wanted[machine.rank :: machine.world] if not maps._holds(*pair)]:
            encoder = Encoder(net.backbone, store.input, machine)
            run = encoder.run_prefix if staged else lambda frames: encoder.run([frames])["frames"]
            for batch in batched(track(new, "Caching frozen stages", len(new)), encoder.batch):
                frames = torch.cat([_view(clip, number, store, settings.flip) for clip, number in batch])
                for pair, output in zip(batch, run(frames.to(machine.device)), strict=True):
                    maps._write(*pair, output.movedim(1, -1) if output.ndim == 4 else output)
        machine.gather(None)  # waits for the others' shares
        return maps

    def read(self, clip: Clip, view: int) -> Tensor:
        """One view's feature maps (T, H, W, C), tokens (T, N, C) or features (T, D), in memory."""
        try:
            return load(self._file(clip, view).read_bytes())["maps"]
        except (OSError, SafetensorError) as error:
            raise UserError(f"{self.folder} was changed during training; run it again to go on") from error

    def _write(self, clip: Clip, view: int, output: Tensor) -> None:
        with atomic(self._file(clip, view)) as scratch:
            save_tensors({"maps": output.bfloat16()}, scratch)

    def _holds(self, clip: Clip, view: int) -> bool:
        try:
            with safe_open(self._file(clip, view), "pt"):
                return True
        except (OSError, SafetensorError):
            return False

    def _file(self, clip: Clip, view: int) -> Path:
        return self.folder / f"{clip.key}-{view}.safetensors"


def _view(clip: Clip, number: int, store: FrameStore, flip: bool) -> Tensor:
    """uint8 (1, T, crop, crop, 3). Its frames and its crop depend on the clip and `number` alone."""
    rng = np.random.default_rng([int(clip.key, 16), number]) if number else None
    placements = [Placement.random(store.input, rng, flip=flip)] if rng else None
    return cropped(torch.from_numpy(store.read(clip, rng))[None], store.input, placements)
