"""A video's stream of features in the cache, with an entry for each `CHUNK_SECONDS` of it."""

import json
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from runner.datasets.clips import Clip
from runner.datasets.digests import is_unchanged
from runner.files import Cache
from runner.models.streaming_chunks import Chunk, part_of
from runner.models.streaming_frames import Gap, Opened

CHUNK_SECONDS = 30  # of video in one entry: the most that an interruption loses
Items = Generator[Opened | Chunk | Gap, None, None]


class DecoderLostError(Exception):
    """The decoder crashed or hung in the middle of a video. That may not happen again, so it isn't cached."""


class StreamCache:
    """The entries of one video, for the `subjects` that are watched together at `fps` steps a second."""

    def __init__(self, cache: Cache, video: Clip, subjects: Sequence[str], fps: float) -> None:
        self._cache, self._video, self._subjects, self._fps = cache, video, subjects, fps

    def items(self, start: float, end: float, compute: Callable[[float, float], Items]) -> Items:
        """The items of the whole chunks that cover `start` to `end` seconds.

        `compute(start, end)` gives those that are missing. It must go on past `end`, if the video does.
        """
        number: int | None = chunk_at(start)
        end = end if end == math.inf else math.ceil(end / CHUNK_SECONDS) * CHUNK_SECONDS
        while number is not None and number * CHUNK_SECONDS < end:
            if entry := Entry.read(self._cache, self._name(number)):
                yield Opened(entry.duration)
                yield from entry.items
                number = None if entry.is_last else chunk_at(max(item.end for item in entry.items))
            else:
                with closing(compute(number * CHUNK_SECONDS, end)) as computed:
                    number = yield from self._storing(computed, number, end)

    def _storing(
        self, computed: Items, number: int, end: float
    ) -> Generator[Opened | Chunk | Gap, None, int | None]:
        """Stores and yields chunks until one is cached. Returns its number, or None at the video's end."""
        duration = None
        waiting: list[Chunk | Gap] = []
        reached = dict.fromkeys(self._subjects, number)  # the chunk of each subject's latest item
        try:
            for item in computed:
                if isinstance(item, Opened):
                    duration = item.duration
                    yield item
                    continue
                waiting += cut_at_chunks(item, self._fps)
                reached[item.subject] = chunk_at(waiting[-1].start)
                while number < min(reached.values()):
                    done = [one for one in waiting if chunk_at(one.start) == number]
                    waiting = [one for one in waiting if chunk_at(one.start) > number]
                    self._store(number, Entry(done, False, duration))
                    yield from done
                    number = min(chunk_at(one.start) for one in waiting)
                    if number * CHUNK_SECONDS >= end:
                        deque(computed, 0)  # a moment's work, which spares the worker from being stopped
                        return number
                    if self._name(number) in self._cache:
                        return number
        except DecoderLostError:
            yield from waiting
            raise
        self._store(number, Entry(waiting, True, duration))
        yield from waiting
        return None

    def _store(self, number: int, entry: "Entry") -> None:
        if self._video.digest and is_unchanged(self._video):
            entry.write(self._cache, self._name(number))

    def _name(self, number: int) -> str:
        return f"{self._video.digest}-{number}"


class Entry(NamedTuple):
    """All subjects' items that begin in one chunk."""

    items: Sequence[Chunk | Gap]
    is_last: bool  # whether the video ends with them
    duration: float | None  # that the video was expected to have

    def write(self, cache: Cache, name: str) -> None:
        listed = [[*item[:3], item.cause if isinstance(item, Gap) else None] for item in self.items]
        header = json.dumps([listed, self.is_last, self.duration]).encode()
        chunks = [item for item in self.items if isinstance(item, Chunk)]
        arrays = {
            descriptor: torch.cat([chunk.features[descriptor] for chunk in chunks]).half().numpy()
            for descriptor in (chunks[0].features if chunks else ())
        }
        steps = np.array([chunk.steps for chunk in chunks], np.int64)
        cache.write_arrays(name, arrays | {".header": np.frombuffer(header, np.uint8), ".steps": steps})

    @classmethod
    def read(cls, cache: Cache, name: str) -> "Entry | None":
        if (arrays := cache.read_arrays(name)) is None:
            return None
        listed, is_last, duration = json.loads(arrays.pop(".header").tobytes())
        steps = arrays.pop(".steps").tolist()
        parts = {
            key: iter(torch.from_numpy(rows.astype(np.float32)).split(steps)) for key, rows in arrays.items()
        }
        items = [
            Chunk(subject, start, end, {key: next(rows) for key, rows in parts.items()})
            if cause is None
            else Gap(subject, start, end, cause)
            for subject, start, end, cause in listed
        ]
        return cls(items, is_last, duration)


def chunk_at(time: float) -> int:
    """The number of the cache's chunk that holds `time`."""
    return math.floor(time / CHUNK_SECONDS + 1e-9)


def cut_at_chunks(item: Chunk | Gap, fps: float) -> Iterator[Chunk | Gap]:
    """`item` in pieces that each belong to one chunk. A gap's whole chunks stay with its first piece."""
    first, last = chunk_at(item.start), chunk_at(item.end)
    numbers = range(first + 1, last + 1) if isinstance(item, Chunk) else [last]
    edges = [0.0, *(number * CHUNK_SECONDS for number in numbers), math.inf]
    yield from filter(None, (part_of(item, a, b, fps) for a, b in pairwise(edges)))
