"""The one path from a clip to its features: for whole files, ranges and windows, through one cache."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

import vidsample
from fewshot import Features
from fewshot.features import apply, parts, take
from motionexcite import weights_digest as weights_digest
from runner.datasets import digests
from runner.datasets.clips import Clip
from runner.datasets.digests import content_digests
from runner.datasets.reading import Decoded, decode_clips, read_source
from runner.datasets.workers import Unreadable, refuse_unreadable
from runner.errors import UserError
from runner.files import cache_dir, code_digest, digest
from runner.machine import Machine
from runner.models.backbones import descriptor_scales
from runner.models.checkpoint import Checkpoint
from runner.models.encoder import Encoder as Encoder
from runner.models.encoder import precision_of, to_cpu, unnamed
from runner.models.feature_cache import Entry, FeatureCache
from runner.params import Decoding, SupervisedModel
from runner.progress import say, track

T = TypeVar("T")
file_stamp = getattr(digests, "file_stamp", None) or digests._stamp

_CODE = ("vidsample", "motionexcite", "lite3d", "runner.datasets.reading", "runner.models")
_LIBRARIES = ("av", "timm", "torch", "torchvision", "transformers")
_READ_AT_ONCE = 128  # cached clips
_SPOT_CHECKS = 3  # clips that must come out as they were, before features from other code are trusted


@dataclass(frozen=True)
class Embedded:
    """The readable clips, a row of `features` for each, and the clips left out: name -> cause."""

    clips: list[Clip]
    features: Features
    unreadable: dict[str, str]


class Embedder:
    """Computes each clip's features once, and caches them by all that they depend on.

    The backbone is built only when a clip isn't cached. After an upgrade, clips are decoded again, and
    their features are kept if their pixels are as they were and the first few come out the same.

    Attributes:
        precision: what the features are computed in.
    """

    def __init__(self, checkpoint: Checkpoint, machine: Machine, decoding: Decoding | None = None) -> None:
        self.record, self.machine, self.decoding = checkpoint.record, machine, decoding or Decoding()
        self.precision = precision_of(machine)
        self._checkpoint = checkpoint
        self._agreed: Counter[str] = Counter()  # spot checks passed, by `Entry.code`
        self._refuted: set[str] = set()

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
            for rows, row in zip(parts(features), parts(one), strict=True):
                rows.numpy()[len(readable)] = row.numpy()[0]
            readable.append(clip)
        refuse_unreadable(unreadable, self.decoding)
        return Embedded(readable, take(features, slice(len(readable))), unreadable)

    def each(self, clips: Sequence[Clip]) -> list[Features | Unreadable]:
        """The features of each clip, as a batch of one, or why it can't be read."""
        return list(self._shared(clips))

    def stream(self, clips: Iterable[Clip]) -> Iterator[Features | Unreadable]:
        """The same one at a time, in order, in this process alone and within bounded memory.

        Features are cached as they come. Neighbours in one file are decoded in one pass.
        """
        clips = list(clips)
        keys = [clip.key if clip.digest else "" for clip in clips]
        codes = self._cache.codes(keys)
        # A clip that is repeated is computed once, and then read back.
        first = {key or row: row for row, key in reversed(list(enumerate(keys))) if codes.get(key) != self._code}
        new = set(first.values())
        computed = self._compute([clips[row] for row in sorted(new)])
        for rows in _batches(range(len(clips)), _READ_AT_ONCE):
            cached = self._cache.read([keys[row] for row in rows if row not in new])
            for row in rows:
                if row in new:
                    yield next(computed)
                else:
                    yield self._recall(clips[row], cached.get(keys[row]))
        next(computed, None)  # lets it end its workers and its progress bar

    def of_source(self, source: vidsample.Source) -> Features:
        """The uncached features of a file object or a uint8 array (T, H, W, 3), as a batch of one."""
        try:
            frames = read_source(source, self.encoder.inputs, self.decoding.decoder)
        except vidsample.VideoError as error:
            raise UserError(str(error)) from error
        return self.encoder(*(clip[None] for clip in frames))

    @cached_property
    def encoder(self) -> Encoder:
        """The backbone on the device."""
        return Encoder(self._checkpoint.backbone(), self.record.input, self.machine)

    def _shared(self, clips: Sequence[Clip]) -> Iterable[Features | Unreadable]:
        """Under torchrun, each process embeds a run of the clips."""
        if (world := self.machine.world) == 1:
            return self.stream(clips)
        start, end = (len(clips) * rank // world for rank in (self.machine.rank, self.machine.rank + 1))
        return [one for share in self.machine.gather(list(self.stream(clips[start:end]))) for one in share]

    def _recall(self, clip: Clip, entry: Entry | None) -> Features | Unreadable:
        """Features that should be in the cache by now. If it has failed, they are computed."""
        if not (entry and entry.code == self._code):
            entry = self._cache.read([clip.key]).get(clip.key)
        if entry and entry.code == self._code:
            return unnamed(entry.features)
        (outcome,) = self._compute([clip])
        return outcome

    def _compute(self, clips: Sequence[Clip]) -> Iterator[Features | Unreadable]:
        if not clips:
            return
        files = _Files(clips)
        entries = track(self._entries(clips), "Embedding", len(clips))
        for batch in _batches(zip(clips, entries, strict=True), self.encoder.batch):
            read = [(clip, entry) for clip, entry in batch if isinstance(entry, Entry)]
            self._cache.write({clip.key: entry for clip, entry in read if files.unchanged(clip)})
            yield from (one if isinstance(one, Unreadable) else unnamed(one.features) for _, one in batch)

    def _entries(self, clips: Sequence[Clip]) -> Iterator[Entry | Unreadable]:
        """While a GPU works on one batch, the next is decoded and copied to it."""
        encoder = self.encoder
        decoded = decode_clips(clips, encoder.inputs, self.decoding, self.machine.settings.workers)
        under_way: Iterable[Entry | Unreadable] = ()
        for batch in _batches(zip(clips, decoded, strict=True), encoder.batch):
            stored = self._cache.read([clip.key for clip, _ in batch])
            jobs = [self._job(one, stored.get(clip.key)) for clip, one in batch]
            frames = encoder.upload([job.frames for job in jobs if isinstance(job, _Job) and job.frames])
            yield from under_way
            under_way = self._finished(jobs, encoder.run(frames) if frames else {})
        yield from under_way

    def _job(self, decoded: Decoded | Unreadable, stored: Entry | None) -> "_Job | Unreadable":
        if isinstance(decoded, Unreadable):
            return decoded
        if not stored or stored.pixels != decoded.checksum:
            return _Job(decoded.checksum, decoded.frames, None)
        trusted = self._agreed[stored.code] >= _SPOT_CHECKS and stored.code not in self._refuted
        return _Job(decoded.checksum, () if trusted else decoded.frames, stored)

    def _finished(
        self, jobs: Sequence["_Job | Unreadable"], computed: dict[str, Tensor]
    ) -> Iterator[Entry | Unreadable]:
        """`computed` has a row for each job with frames. The device is waited for at the first result."""
        named = to_cpu(computed)
        rows = zip(*(part.split(1) for part in named.values()), strict=True)
        for job in jobs:
            if isinstance(job, Unreadable):
                yield job
            elif job.stored and not job.frames:
                yield Entry(job.stored.features, self._code, job.pixels)
            else:
                features = dict(zip(named, next(rows), strict=True))
                if job.stored and _same(features, job.stored.features):
                    self._agreed[job.stored.code] += 1
                elif job.stored:
                    self._refuted.add(job.stored.code)
                yield Entry(features, self._code, job.pixels)

    @cached_property
    def _cache(self) -> FeatureCache:
        model = self.record.model
        if isinstance(model, SupervisedModel):
            network: object = model.architecture
        else:
            # A plugin may treat some clips differently, so no spot check can vouch for it after an edit.
            plugin = code_digest(model.network.backbone) if ":" in model.network.backbone else None
            settings = model.network.model_dump(exclude={"head", "head_options"}, exclude_defaults=True)
            network = [settings, descriptor_scales(model), plugin]
        key = digest(
            network,
            self._checkpoint.weights_key(),
            self.record.input.model_dump(exclude_defaults=True),
            [self.precision, self.machine.device.type, self.decoding.decoder],
        )
        return FeatureCache(cache_dir() / "features" / f"{key}.sqlite")

    @cached_property
    def _code(self) -> str:
        return digest(code_digest(*_CODE), [metadata.version(name) for name in _LIBRARIES])


@dataclass(frozen=True)
class _Job:
    """A decoded clip: its checksum, its frames unless `stored` will do, and an entry of the same pixels."""

    pixels: str
    frames: tuple
    stored: Entry | None


class _Files:
    """Watches that the clips' files still hold what their digests name."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        paths = list({clip.path: None for clip in clips if clip.digest})
        self._stamps = {path: file_stamp(path) for path in paths}
        self._digests = dict(zip(paths, content_digests(paths), strict=True))
        self._told: set[Path] = set()

    def unchanged(self, clip: Clip) -> bool:
        """Whether the frames that were decoded up to now are those that `clip.key` names."""
        if not clip.digest:
            return False
        same = self._digests[clip.path] == clip.digest and self._stamps[clip.path] == file_stamp(clip.path)
        if not same and clip.path not in self._told:
            self._told.add(clip.path)
            say(f"{clip.path} changed while it was being read, so its features are not cached")
        return same


def _same(new: dict[str, Tensor], old: dict[str, Tensor]) -> bool:
    """Equal up to float32's rounding."""
    return {name: part.shape for name, part in new.items()} == {
        name: part.shape for name, part in old.items()
    } and all((new[name] - old[name]).norm() <= 1e-5 * old[name].norm() for name in new)


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
