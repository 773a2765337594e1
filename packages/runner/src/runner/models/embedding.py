"""The one path from a clip to its features: for whole files, ranges and windows, through one cache."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

import vidsample
from fewshot import Features
from fewshot.features import apply, parts, take
from runner.batching import batched
from runner.datasets.clips import Clip, Region
from runner.datasets.digests import is_unchanged
from runner.datasets.reading import Decoded, decode_clips, read_source
from runner.datasets.workers import Unreadable, refuse_unreadable
from runner.errors import UserError
from runner.files import Cache, plugin_digest
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.models.encoder import Encoder, precision_of, to_cpu, unnamed
from runner.models.version import FEATURES_VERSION
from runner.notes import Note
from runner.params import Decoding, SupervisedModel
from runner.progress import say, track


@dataclass(frozen=True)
class Embedded:
    """The readable clips, a row of `features` for each, and the clips left out: name -> cause."""

    clips: list[Clip]
    features: Features
    unreadable: dict[str, str]


class Embedder:
    """Computes each clip's features once, and caches them by all that they depend on.

    The backbone is built only when a clip isn't cached.

    Attributes:
        precision: what the features are computed in.
    """

    def __init__(self, checkpoint: Checkpoint, machine: Machine, decoding: Decoding | None = None) -> None:
        self.record, self.machine, self.decoding = checkpoint.record, machine, decoding or Decoding()
        self.precision = precision_of(checkpoint.record, machine)
        self._checkpoint = checkpoint
        self._replaced: set[Path] = set()

    def embed(self, clips: Sequence[Clip]) -> Embedded:
        """The features of all clips. An unreadable clip is an error, unless the settings skip it."""
        readable: list[Clip] = []
        features: Features = torch.empty(0)
        unreadable = {}
        for clip, one in zip(clips, self._shared(clips), strict=True):
            if isinstance(one, Unreadable):
                unreadable[clip.name] = one.cause
                continue
            if not readable:  # filled in place, so that the features are never held twice
                features = apply(lambda part: part.new_empty(len(clips), *part.shape[1:]), one)
                arrays = [part.numpy() for part in parts(features)]  # NumPy copies a row faster
            for rows, row in zip(arrays, parts(one), strict=True):
                rows[len(readable)] = row.numpy()[0]
            readable.append(clip)
        refuse_unreadable(unreadable, self.decoding)
        return Embedded(readable, take(features, slice(len(readable))), unreadable)

    def stream(self, clips: Iterable[Clip]) -> Iterator[Features | Unreadable]:
        """Each clip's features as a batch of one, or why it can't be read: in order, in bounded memory.

        Features are cached as they come. Neighbours in one file are decoded in one pass. Unlike `embed`, it
        shares no work with other processes under torchrun.
        """
        clips = list(clips)
        keys = [clip.key if clip.digest else "" for clip in clips]
        # A clip that is repeated is computed once, and then read back.
        first = {key or row: row for row, key in reversed(list(enumerate(keys))) if key not in self._cache}
        new = set(first.values())
        computed = self._compute([clips[row] for row in sorted(new)])
        for row, clip in enumerate(clips):
            if row in new:
                yield next(computed)
            elif cached := self._cache.read_arrays(keys[row]):
                yield unnamed({name: torch.from_numpy(part) for name, part in cached.items()})
            else:  # it is damaged, or was evicted a moment ago
                yield from self._compute([clip])
        next(computed, None)  # lets it end its workers and its progress bar

    def of_source(
        self, source: vidsample.Source, *, region: Region | None = None, fps: float | None = None
    ) -> Features:
        """The uncached features of a file object, or a uint8 array (T, H, W, 3) at `fps`: a batch of one."""
        try:
            frames = read_source(source, self.encoder.inputs, self.decoding.decoder, region, fps=fps)
        except vidsample.VideoError as error:
            raise UserError(str(error)) from error
        return self.encoder(*(clip[None] for clip in frames))

    @cached_property
    def encoder(self) -> Encoder:
        """The backbone on the device."""
        return Encoder(self._checkpoint.backbone(), self.record.input, self.machine, self.precision)

    def _shared(self, clips: Sequence[Clip]) -> Iterable[Features | Unreadable]:
        """Under torchrun, each process embeds a run of the clips."""
        if (world := self.machine.world) == 1:
            return self.stream(clips)
        start, end = (len(clips) * rank // world for rank in (self.machine.rank, self.machine.rank + 1))
        return [one for share in self.machine.gather(list(self.stream(clips[start:end]))) for one in share]

    def _compute(self, clips: Sequence[Clip]) -> Iterator[Features | Unreadable]:
        """Decodes, embeds and caches the clips. While a GPU works on one batch, the next is copied to it."""
        if not clips:
            return
        encoder = self.encoder
        decoded = decode_clips(clips, encoder.inputs, self.decoding, self.machine.settings.workers)
        pairs = track(zip(clips, decoded, strict=True), "Embedding", len(clips))
        under_way: Iterable[Features | Unreadable] = ()
        for batch in batched(pairs, encoder.batch):
            frames = encoder.upload([one.frames for _, one in batch if isinstance(one, Decoded)])
            yield from under_way
            under_way = self._finish(batch, encoder.run(frames) if frames else {})
        yield from under_way

    def _finish(
        self, batch: Sequence[tuple[Clip, Decoded | Unreadable]], computed: dict[str, Tensor]
    ) -> Iterator[Features | Unreadable]:
        """`computed` has a row for each readable clip. The device is waited for at the first result."""
        named = to_cpu(computed)
        rows = zip(*(part.split(1) for part in named.values()), strict=True)
        outcomes: list[Features | Unreadable] = []
        for clip, decoded in batch:
            if isinstance(decoded, Unreadable):
                outcomes.append(decoded)
                continue
            features = dict(zip(named, next(rows), strict=True))
            outcomes.append(unnamed(features))
            if self._may_cache(clip):
                self._cache.write_arrays(clip.key, {name: part.numpy() for name, part in features.items()})
        yield from outcomes

    def _may_cache(self, clip: Clip) -> bool:
        """Whether the frames that were just decoded are those that `clip.key` names."""
        if clip.path not in self._replaced and not is_unchanged(clip):
            self._replaced.add(clip.path)
            text = f"{clip.path} changed while it was being read, so its features are not cached"
            say(Note("changed-video", text))
        return bool(clip.digest) and clip.path not in self._replaced

    @cached_property
    def _cache(self) -> Cache:
        model = self.record.model
        if isinstance(model, SupervisedModel):
            network: object = model.architecture
        else:
            settings = model.network.model_dump(exclude={"head", "head_options"}, exclude_defaults=True)
            network = [settings, *map(plugin_digest, model.network.kind.plugins)]
        return Cache(
            "features",
            FEATURES_VERSION,
            network,
            self._checkpoint.weights_key(),
            self.record.input.model_dump(exclude_defaults=True),
            [self.precision, self.machine.device.type, self.decoding.decoder],
        )
