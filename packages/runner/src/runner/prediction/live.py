"""Events from frames as they come: pushed by a program, or read from a pipe or a camera's address."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

import vidsample
from motionexcite.following.follower import Timing
from motionexcite.streams.backbone import StreamBackbone
from runner.annotations.record import Event, Record, Unreadable
from runner.errors import UserError
from runner.models.streaming import Chunk
from runner.prediction.decoding import EventDecoder, scored
from runner.prediction.output import EventsFile
from runner.prediction.records import Segment
from runner.prediction.scanner import Scanner
from runner.prediction.settings import Filters

DELAY = 3.0  # seconds of video after its end by which an event is given
_BATCH_SECONDS = 0.5  # of frames that go through the network together


class EventStream:
    """Finds events in frames that are 1 / `fps` seconds apart. `Recognizer.stream` makes one.

    Attributes:
        delay: the seconds of video after its end by which an event is given.
    """

    def __init__(self, scanner: Scanner, fps: float, *, min_length: float = 0, threshold: float = 0) -> None:
        self._scanner, self._filters = scanner, Filters(min_length, threshold)
        self._decoder = _decoder(scanner, "stream")
        self._watcher = scanner.extractor.watcher.live(fps, scanner.subjects)
        self.delay = DELAY

    def push(self, frames: np.ndarray) -> list[Segment]:
        """Takes uint8 RGB frames (T, H, W, 3), or one, (H, W, 3). Returns the events that have now ended."""
        return self._segments(self._rows(self._watcher.push(frames)))

    def finish(self) -> list[Segment]:
        """Ends the stream, and returns the remaining events."""
        return self._segments([*self._rows(self._watcher.finish()), *self._decoder.finish()])

    def _rows(self, chunks: Iterable[Chunk]) -> list[Event | Unreadable]:
        assert self._scanner.detector
        return [row for chunk in chunks for row in self._decoder.push(scored(self._scanner.detector, chunk))]

    def _segments(self, rows: Iterable[Event | Unreadable]) -> list[Segment]:
        return [Segment.of(row, "stream", self._scanner.name) for row in rows if self._filters.keeps(row)]


class LiveRun:
    """Watches a pipe or an address until it ends, or until Ctrl-C.

    Iterating gives a record of what is new, whenever events have ended or the source has dropped.

    Args:
        output: gets all the events so far. Earlier events in it are those of another time, which can't be
            watched again, so they are replaced only if it was told to overwrite.
    """

    def __init__(
        self, scanner: Scanner, source: "vidsample.Live", filters: Filters, output: EventsFile | None = None
    ) -> None:
        if output and output.earlier:
            raise UserError(
                f"{output.path} already holds events, which a live source can't give again. "
                "Choose another name, or give --overwrite to replace it"
            )
        self._scanner, self._source, self._filters, self._output = scanner, source, filters, output
        self._decoder = _decoder(scanner, source.name)
        self._rows: list[Event | Unreadable] = []

    @property
    def record(self) -> Record:
        """All that has been found so far."""
        return self._decoder.record(self._rows)

    def __iter__(self) -> Iterator[Record]:
        written = 0
        for found in self._found():
            rows = list(filter(self._filters.keeps, found))
            self._rows += rows
            if self._output and written < len(self._rows) and self._output.update(lambda: [self.record]):
                written = len(self._rows)
            if rows:
                yield replace(self._decoder.record(rows), duration=None, subjects=())
        if self._output:
            self._output.write([self.record])

    def _found(self) -> Iterator[Sequence[Event | Unreadable]]:
        assert self._scanner.detector
        try:
            for item in self._scanner.extractor.watcher.watch(self._source, self._scanner.subjects):
                yield self._decoder.push(scored(self._scanner.detector, item))
        except vidsample.VideoError as error:
            raise UserError(f"{self._source.name} can't be watched: {error.cause}") from error
        except KeyboardInterrupt:  # the usual way to end a camera's stream
            pass
        yield self._decoder.finish()


def _decoder(scanner: Scanner, name: str) -> EventDecoder:
    if not (scanner.detector and scanner.windows.is_stream):
        raise UserError(
            f"{scanner.name} watches through windows, so it can't watch live. Teach a recogniser with "
            "--model fast, default or best, and without --window"
        )
    if scanner.subjects.tracks:
        raise UserError("tracks are of a finished recording; for live video, give regions")
    # Whatever the delay leaves over, the decoder waits: the more it has seen after an event, the surer it is.
    following = Timing().look_ahead if (scanner.subjects.zoom or 1) < 1 else 0
    lag = DELAY - _BATCH_SECONDS - StreamBackbone.look_ahead - following
    return EventDecoder(scanner.detector, name, scanner.name, scanner.unknown, lag)
