"""The one path from a video file to features. Evaluation and prediction both take it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

import motionexcite
from fewshot import Features
from fewshot.features import apply, stack, take
from runner.datasets.clips import Clip
from runner.datasets.prepared import DECODING_CODE
from runner.datasets.workers import Unreadable, decode_each, refuse_unreadable
from runner.files import atomic, cache_dir, code_digest, digest
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint, save_tensors
from runner.models.image_backbone import ImageBackbone
from runner.models.networks import FewShotNet
from runner.models.pixels import to_input
from runner.params import Decoding, FewShotModel, Input
from runner.progress import track


class Encoder:
    """A network in its fastest form for inference: decoded frames in, float32 on the CPU out."""

    def __init__(self, network: nn.Module, input: Input, machine: Machine) -> None:
        self.input, self.machine = input, machine
        if isinstance(network, motionexcite.HMEResNet):
            self.network: nn.Module = motionexcite.fold_batchnorm(network).to(machine.device, machine.dtype)
        else:
            dtype = machine.dtype if isinstance(network, ImageBackbone) else None  # others rely on autocast
            self.network = deepcopy(network).eval().to(machine.device, dtype)
        # A CPU is quickest on what fits its cache, and a GPU on much at once.
        pixels = 400_000 if machine.device.type == "cpu" else 12_000_000
        self.batch = max(1, pixels // (input.frames * input.crop**2))

    @torch.no_grad()
    def __call__(self, clips: np.ndarray) -> Features:
        """uint8 (B, T, size, size, 3) -> the features of B clips."""
        pixels = to_input(torch.from_numpy(clips).to(self.machine.device), self.input)
        with self.machine.autocast():
            return apply(lambda part: part.float().cpu(), self.network(pixels))

    def each(self, clips: Iterable[np.ndarray | Unreadable]) -> Iterator[Features | Unreadable]:
        """The features of each clip, as a batch of one."""
        remaining = iter(clips)
        while batch := list(islice(remaining, self.batch)):
            readable = [clip for clip in batch if not isinstance(clip, Unreadable)]
            features = self(np.stack(readable)) if readable else torch.empty(0)
            rows = (take(features, slice(row, row + 1)) for row in range(len(readable)))
            yield from (clip if isinstance(clip, Unreadable) else next(rows) for clip in batch)


@dataclass(frozen=True)
class Embedded:
    clips: list[Clip]
    features: Features
    unreadable: dict[str, str]  # the clips left out: name -> cause


class Embedder:
    """Embeds each video once, and keeps its features under a key that changes with all they depend on."""

    def __init__(self, checkpoint: Checkpoint, machine: Machine, decoding: Decoding | None = None) -> None:
        self.record, self.machine, self.decoding = checkpoint.record, machine, decoding or Decoding()
        net = checkpoint.net
        self._network = net.backbone if isinstance(net, FewShotNet) else net

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self._network, self.record.input, self.machine)

    def each(self, clips: Sequence[Clip]) -> list[Features | Unreadable]:
        """The features of each clip, as a batch of one. Processes share the clips."""
        distinct = list({clip.digest: clip for clip in clips}.values())
        own = self._embed(distinct[self.machine.rank :: self.machine.world])
        found = {key: value for share in self.machine.gather(own) for key, value in share.items()}
        return [found[clip.digest] for clip in clips]

    def embed(self, clips: Sequence[Clip]) -> Embedded:
        """An unreadable clip is an error, unless the settings skip it."""
        outcomes = list(zip(clips, self.each(clips), strict=True))
        unreadable = {clip.name: one.cause for clip, one in outcomes if isinstance(one, Unreadable)}
        refuse_unreadable(unreadable, self.decoding)
        readable = [(clip, one) for clip, one in outcomes if not isinstance(one, Unreadable)]
        return Embedded([clip for clip, _ in readable], stack([one for _, one in readable]), unreadable)

    def _embed(self, clips: Sequence[Clip]) -> dict[str, Features | Unreadable]:
        found: dict[str, Features | Unreadable] = {
            clip.digest: _unnamed(load_file(self._file(clip))) for clip in clips if self._file(clip).exists()
        }
        if not (new := [clip for clip in clips if clip.digest not in found]):
            return found
        from runner.datasets.reading import read_input

        read = partial(read_input, input=self.record.input, decoder=self.decoding.decoder)
        paths, workers = [clip.path for clip in new], self.machine.settings.workers
        frames = decode_each(read, paths, timeout=self.decoding.timeout, workers=workers)
        for clip, features in zip(new, track(self.encoder.each(frames), "Embedding", len(new)), strict=True):
            found[clip.digest] = features
            if not isinstance(features, Unreadable):
                with atomic(self._file(clip)) as scratch:
                    save_tensors(features if isinstance(features, dict) else {"": features}, scratch)
        return found

    def _file(self, clip: Clip) -> Path:
        return self._folder / f"{clip.digest}.safetensors"

    @cached_property
    def _folder(self) -> Path:
        model = self.record.model
        network = (
            model.network.model_dump(exclude={"head", "head_options"})
            if isinstance(model, FewShotModel)
            else {}
        )
        code = ("motionexcite", "lite3d", "runner.models.pixels", __name__, type(self._network).__module__)
        key = digest(
            weights_digest(self._network),
            network,
            self.record.input.model_dump(),
            [self.machine.precision, self.machine.device.type, self.decoding.decoder],
            code_digest(*DECODING_CODE, *code),
        )
        return cache_dir() / "features" / key


def weights_digest(network: nn.Module) -> str:
    hashed = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        hashed.update(name.encode())
        hashed.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
    return hashed.hexdigest()


def _unnamed(stored: dict[str, Tensor]) -> Features:
    """A copy, since safetensors maps the file, and a process may hold only so many maps."""
    return apply(torch.clone, stored.get("", stored))
