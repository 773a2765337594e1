"""The clips of an evaluation, each encoded once: in memory or, if they are too many, in temporary files."""

import math
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewshot.features import Features, apply, check_finite, count, parts, take

_CHUNK = 64  # clips encoded at once


class EncodedClips:
    """`encode` of all `features`. What doesn't fit in `memory` bytes goes to files in `folder`."""

    def __init__(
        self, encode: Callable[[Features], Features], features: Features, memory: float, folder: Path | None
    ) -> None:
        self.count = count(features)
        self._parts: list[Tensor | _RowFile] = []
        for start in range(0, self.count, _CHUNK):
            rows = slice(start, start + _CHUNK)
            chunk = take(features, rows)
            check_finite(chunk)
            encoded = encode(chunk)
            if start == 0:
                self._no_clips = apply(lambda part: part.new_empty(0, *part.shape[1:]), encoded)
                self._parts = self._allocate(parts(encoded), memory, folder)
            for stored, part in zip(self._parts, parts(encoded), strict=True):
                stored[rows] = part
        self.device = parts(self._no_clips)[0].device

    def empty(self, clips: int) -> Features:
        """Room for so many encoded clips."""
        return apply(lambda part: part.new_empty(clips, *part.shape[1:]), self._no_clips)

    def take(self, index: Tensor) -> Features:
        """The clips at `index` (A,)."""
        clips = self.empty(len(index))
        self.read(index, clips)
        return clips

    def read(self, index: Tensor, out: Features) -> None:
        """Copies the clips at `index` (A,) into `out`."""
        for stored, target in zip(self._parts, parts(out), strict=True):
            if isinstance(stored, Tensor):
                torch.index_select(stored, 0, index, out=target)
            else:
                stored.read(index.tolist(), target)

    def _allocate(
        self, examples: list[Tensor], memory: float, folder: Path | None
    ) -> list["Tensor | _RowFile"]:
        sizes = np.array([self.count * part[0].nbytes for part in examples])
        order = sizes.argsort(kind="stable")
        fitting = order[sizes[order].cumsum() <= memory]
        return [
            part.new_empty(self.count, *part.shape[1:]) if n in fitting else _RowFile(part[0].nbytes, folder)
            for n, part in enumerate(examples)
        ]


class _RowFile:
    """A tensor's rows, in a file with no name. Unlike a memory map, reading it takes no resident memory."""

    def __init__(self, row_bytes: int, folder: Path | None) -> None:
        self._row_bytes, self._folder = row_bytes, folder or tempfile.gettempdir()
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __setitem__(self, rows: slice, values: Tensor) -> None:
        self._file.seek(rows.start * self._row_bytes)
        try:
            self._file.write(_as_bytes(values.cpu().contiguous()).data)
        except OSError as error:
            raise OSError(
                f"the encoded clips don't fit in memory, nor in {self._folder} ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from error

    def read(self, rows: list[int], out: Tensor) -> None:
        staged = out.cpu()
        for row, target in zip(rows, _as_bytes(staged), strict=True):
            self._file.seek(row * self._row_bytes)
            self._file.readinto(target.data)
        out.copy_(staged)


def _as_bytes(rows: Tensor) -> np.ndarray:
    return rows.view(len(rows), math.prod(rows.shape[1:])).view(torch.uint8).numpy()
