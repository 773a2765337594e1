"""Frames decoded once for training: a file for each clip, named by its content, so that preparing can resume.

TSN keeps its random choice, among four frames of each segment. A clip takes at most 1 MB: raw where that
fits, and otherwise as JPEG at the best quality that does. The files are a cache: one that is missing or
damaged is made again, and if none can be written, training decodes the videos as it goes.
"""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import simplejpeg
from safetensors import safe_open
from safetensors.numpy import load, save

from runner.datasets.clips import Clip, grouped
from runner.datasets.digests import is_unchanged
from runner.datasets.workers import Unreadable, decode_each
from runner.errors import UserError, listing
from runner.files import atomic, digest, read_cached
from runner.params import Decoding, Input
from runner.progress import say, track

CHOICES = 4  # frames kept of each segment
MOST_BYTES = 1_000_000
_RANGES_A_JOB = 16  # enough to repay indexing a long video, and few enough to finish within the timeout
FRAMES_VERSION = 1  # raise it if the same video gives other files; tests/test_golden_training.py insists


@dataclass(frozen=True)
class FrameStore:
    """The prepared frames of one input setting, in `folder`."""

    folder: Path
    input: Input
    decoder: Literal["pyav", "decord"] = "pyav"

    @classmethod
    def under(cls, root: Path, input: Input, decoder: Literal["pyav", "decord"]) -> "FrameStore":
        """The store for `input` below `root`. Inputs that differ only after decoding share one."""
        decoding = input.model_dump(exclude={"crop", "mean", "std"})
        return cls(root / digest(decoding, decoder, FRAMES_VERSION), input, decoder)

    @property
    def choices(self) -> int:
        """How many frames are stored for each one that is read."""
        return CHOICES if self.input.sampling == "tsn" else 1

    def prepare(self, clips: Sequence[Clip], data: Decoding, workers: int | None = None) -> dict[str, str]:
        """Decodes the clips that aren't there yet. Returns those that can't be read: name -> cause."""
        new = {clip.key: clip for clip in clips if not os.path.isfile(self._file(clip))}  # noqa: PTH113
        by_file = grouped(new.values(), lambda clip: clip.path).values()
        jobs = [same[n : n + _RANGES_A_JOB] for same in by_file for n in range(0, len(same), _RANGES_A_JOB)]
        outcomes = decode_each(self._prepare_job, jobs, timeout=data.timeout, workers=workers)
        causes: dict[str, str] = {}
        unwritable = None
        for job, outcome in zip(jobs, track(outcomes, "Preparing", len(jobs)), strict=True):
            for clip, one in zip(
                job, outcome if isinstance(outcome, list) else [outcome] * len(job), strict=True
            ):
                if isinstance(one, Unreadable):
                    causes[clip.key] = one.cause
                elif one:
                    unwritable = one.strerror
        if unwritable:
            say(f"Frames can't be kept in {self.folder} ({unwritable}), so training decodes them as it goes.")
        return {clip.name: causes[clip.key] for clip in clips if clip.key in causes}

    def require(self, clips: Sequence[Clip]) -> None:
        """Prepares whichever of the clips have no frames, as after `work/frames` was deleted."""
        if unreadable := self.prepare(clips, Decoding()):
            raise UserError(f"these clips can't be read:{listing(unreadable)}")

    def read(self, clip: Clip, rng: np.random.Generator | None = None) -> np.ndarray:
        """uint8 (T, H, W, 3): a random frame of each segment or, without `rng`, a middle one."""
        within = self.choices // 2 if rng is None else rng.integers(self.choices, size=self.input.frames)
        chosen = np.arange(self.input.frames) * self.choices + within
        if (frames := read_cached(self._file(clip), partial(_read_file, chosen=chosen))) is not None:
            return frames
        (packed,) = self._decode([clip])
        if isinstance(packed, Unreadable):
            raise UserError(f"{clip.name} can't be read: {packed.cause}")
        self._keep(clip, packed)
        tensors = load(packed)
        return _unpack(tensors, tensors.__getitem__, chosen)

    def _prepare_job(self, clips: list[Clip]) -> list[Unreadable | OSError | None]:
        """What went wrong with each clip, if anything."""
        pairs = zip(clips, self._decode(clips), strict=True)
        return [one if isinstance(one, Unreadable) else self._keep(clip, one) for clip, one in pairs]

    def _decode(self, clips: list[Clip]) -> Iterator[bytes | Unreadable]:
        """The content of each clip's file. Ranges of one video share a pass of the decoder."""
        from runner.datasets.reading import read_inputs

        dense = self.input.model_copy(update={"frames": self.input.frames * self.choices})
        for clip, frames in zip(clips, read_inputs(clips, dense, self.decoder), strict=True):
            if not isinstance(frames, np.ndarray):
                yield Unreadable(frames.cause)
            else:
                yield _pack(frames) if is_unchanged(clip) else Unreadable("it changed while this command ran")

    def _keep(self, clip: Clip, packed: bytes) -> OSError | None:
        """Writes a clip's file, or returns why it can't."""
        try:
            with atomic(self._file(clip)) as scratch:
                scratch.write_bytes(packed)
        except OSError as error:
            return error
        return None

    def _file(self, clip: Clip) -> Path:
        return self.folder / f"{clip.key}.safetensors"


def _pack(frames: np.ndarray) -> bytes:
    """One raw tensor, or a JPEG for each frame. Many frames go past the size limit, not below quality 50."""
    frames = np.ascontiguousarray(frames)
    if len(packed := save({"raw": frames})) <= MOST_BYTES:
        return packed
    for quality in (92, 85, 75, 65, 50):
        jpegs = (simplejpeg.encode_jpeg(frame, quality, colorsubsampling="420") for frame in frames)
        packed = save({str(index): np.frombuffer(jpeg, np.uint8) for index, jpeg in enumerate(jpegs)})
        if len(packed) <= MOST_BYTES:
            break
    return packed


def _read_file(file: Path, chosen: np.ndarray) -> np.ndarray:
    with safe_open(file, "numpy") as stored:
        return _unpack(stored.keys(), stored.get_tensor, chosen)


def _unpack(names: Container[str], tensor: Callable[[str], np.ndarray], chosen: np.ndarray) -> np.ndarray:
    if "raw" in names:
        return tensor("raw")[chosen]
    jpegs = [tensor(str(index)) for index in chosen]
    height, width, *_ = simplejpeg.decode_jpeg_header(jpegs[0])
    pixels = np.empty((len(jpegs), height, width, 3), np.uint8)
    for frame, jpeg in zip(pixels, jpegs, strict=True):
        simplejpeg.decode_jpeg(jpeg, fastupsample=True, buffer=frame)
    return pixels
