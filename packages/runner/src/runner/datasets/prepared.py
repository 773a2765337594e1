"""Frames decoded once for training: a file a clip, named by its content, so that preparing can resume.

TSN keeps its random choice, among four frames of each segment. A clip takes at most 1 MB: raw where that
fits, and otherwise as JPEG at the best quality that does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import simplejpeg
from safetensors import safe_open
from safetensors.numpy import save

from runner.datasets.clips import Clip
from runner.errors import UserError
from runner.files import atomic, code_digest, digest
from runner.params import Decoding, Input
from runner.progress import track

CHOICES = 4
MOST_BYTES = 1_000_000
DECODING_CODE = ("vidsample", "runner.datasets.reading")


@dataclass(frozen=True)
class FrameStore:
    folder: Path
    input: Input

    @classmethod
    def under(cls, root: Path, input: Input, decoder: str) -> "FrameStore":
        """Inputs that differ only in what is done after decoding share their frames."""
        decoding = input.model_dump(include={"sampling", "frames", "size", "fit"})
        return cls(root / digest(decoding, decoder, code_digest(*DECODING_CODE, __name__)), input)

    @property
    def choices(self) -> int:
        return CHOICES if self.input.sampling == "tsn" else 1

    def prepare(self, clips: Sequence[Clip], data: Decoding, workers: int | None = None) -> dict[str, str]:
        """Decodes the clips that aren't there yet. Returns those that can't be read: name -> cause."""
        from runner.datasets.workers import Unreadable, decode_each

        new = list({clip.digest: clip for clip in clips if not self._file(clip).exists()}.values())
        jobs = [(clip, data) for clip in new]
        outcomes = decode_each(self._write, jobs, timeout=data.timeout, workers=workers)
        tracked = zip(new, track(outcomes, "Preparing", len(new)), strict=True)
        causes = {clip.digest: outcome.cause for clip, outcome in tracked if isinstance(outcome, Unreadable)}
        return {clip.name: causes[clip.digest] for clip in clips if clip.digest in causes}

    def require(self, clips: Sequence[Clip]) -> None:
        if lacking := sum(not self._file(clip).exists() for clip in clips):
            raise UserError(f"{lacking} clips have no frames in {self.folder}; run `runner preprocess`")

    def read(self, clip: Clip, rng: np.random.Generator | None = None) -> np.ndarray:
        """uint8 (T, size, size, 3): a random frame of each segment or, without `rng`, a middle one."""
        frames, size = self.input.frames, self.input.size
        within = self.choices // 2 if rng is None else rng.integers(self.choices, size=frames)
        chosen = np.arange(frames) * self.choices + within
        with safe_open(self._file(clip), "numpy") as stored:
            if stored.keys() == ["raw"]:
                return stored.get_tensor("raw")[chosen]
            pixels = np.empty((frames, size, size, 3), np.uint8)
            for frame, index in zip(pixels, chosen, strict=True):
                simplejpeg.decode_jpeg(stored.get_tensor(str(index)), fastupsample=True, buffer=frame)
        return pixels

    def _write(self, job: tuple[Clip, Decoding]) -> None:
        from runner.datasets.reading import read_input

        clip, decoding = job
        dense = self.input.model_copy(update={"frames": self.input.frames * self.choices})
        with atomic(self._file(clip)) as scratch:
            scratch.write_bytes(_packed(read_input(clip.path, dense, decoding.decoder)))

    def _file(self, clip: Clip) -> Path:
        return self.folder / f"{clip.digest}.safetensors"


def _packed(frames: np.ndarray) -> bytes:
    """Settings far above the paper's, such as 32 segments, go past the limit rather than below quality 50."""
    frames = np.ascontiguousarray(frames)
    if len(packed := save({"raw": frames})) <= MOST_BYTES:
        return packed
    for quality in (92, 85, 75, 65, 50):
        jpegs = (simplejpeg.encode_jpeg(frame, quality, colorsubsampling="420") for frame in frames)
        packed = save({str(index): np.frombuffer(jpeg, np.uint8) for index, jpeg in enumerate(jpegs)})
        if len(packed) <= MOST_BYTES:
            break
    return packed
