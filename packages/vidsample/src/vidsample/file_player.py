"""Play a video file: through its index while it is sound, and by salvaging what is left where it is not."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import av
import numpy as np

from vidsample.arguments import Region, Size
from vidsample.demuxer import Demuxer
from vidsample.errors import NeedsFullDecode, Unreadable
from vidsample.header_times import stated_duration
from vidsample.index import Index
from vidsample.playback import Gap, Grid, Shown
from vidsample.render import Renderer
from vidsample.salvage import Clock, Salvager, skip_to
from vidsample.seeking import SeekingDecoder
from vidsample.timeline import DEFAULT_FPS, Timeline, longest_hold


class FilePlayer:
    """With an index, frames that no step shows and no other frame needs are not decoded.

    Opening never decodes more than the first frames. `fps` is a rate to use instead of the file's times.
    """

    def __init__(self, demuxer: Demuxer, fps: float | None = None, index: Index | None = None) -> None:
        self._demuxer, self._fps = demuxer, fps
        self._hold = longest_hold(float(fps or demuxer.stream.guessed_rate or DEFAULT_FPS))
        self._stated = None if fps else stated_duration(demuxer.container, demuxer.stream)
        self._indexed: tuple[SeekingDecoder, Timeline] | None = None
        self.index, first_frame = index, None
        with suppress(NeedsFullDecode, av.FFmpegError):
            seeker = SeekingDecoder(demuxer, index)
            if seeker.index.pictures is None:  # a short file's holds its packets, and is soon made again
                self.index = seeker.index
            first_frame = seeker.first_frame()
            timeline = Timeline.of(demuxer.stream, np.sort(seeker.index.pts), seeker.index.last_duration)
            if fps:
                timeline = Timeline.constant(len(timeline), fps)
            if np.diff(timeline.times).max(initial=0) <= self._hold:
                self._indexed = seeker, timeline
        self._display = demuxer.display(first_frame or self._first_salvaged()[0])
        self.size = self._display.size
        self.duration = self._stated
        if self._indexed and not self._missing_end(timeline.end):
            self.duration = timeline.end

    def play(self, grid: Grid) -> Iterator[Shown | Gap]:
        end = 0.0
        for item in self._frames_and_gaps(grid):
            end = item.end
            yield item
        end = self._indexed[1].end if self._indexed else end
        if end < grid.end and (gap := self._missing_end(end)):
            yield gap

    def scaler(self, region: Region, size: Size) -> Renderer:
        return Renderer(self._display, region, size)

    def close(self) -> None:
        self._demuxer.close()

    def _frames_and_gaps(self, grid: Grid) -> Iterator[Shown | Gap]:
        if self._indexed:
            seeker, timeline = self._indexed
            indices, ends = grid.frames(timeline)
            with suppress(NeedsFullDecode, av.FFmpegError):
                for index, end, frame in zip(indices, ends, seeker.frames(indices), strict=True):
                    yield Shown(frame, float(timeline.times[index]), float(end))
                    grid = replace(grid, start=float(end))
                return
            self._indexed = None
        origin = self._first_salvaged()[1]
        clock, packets = self._restamped()
        first = list(islice(packets, 1))
        rest = skip_to(chain(first, packets), origin + grid.start)
        resumed = list(islice(rest, 1))
        if first and resumed[0] is not first[0]:
            with suppress(av.FFmpegError):  # decoders pick their workarounds from the first packet
                self._demuxer.decoder.decode(first[0])
            self._demuxer.decoder.flush_buffers()
        salvager = Salvager(clock, origin, self._demuxer.may_have_holes())
        yield from salvager.feed(self._demuxer.decoder, chain(resumed, rest))
        yield from salvager.finish()

    def _restamped(self) -> tuple[Clock, Iterator[av.Packet]]:
        packets = self._demuxer.packets_from_start()
        clock = Clock(self._demuxer.stream, self._demuxer.format, self._fps)
        return clock, clock.restamp(packets)

    def _first_salvaged(self) -> tuple[av.VideoFrame, float]:
        """The first frame that can be decoded, and its time by the clock."""
        clock, packets = self._restamped()
        salvager = Salvager(clock)
        for item in chain(salvager.feed(self._demuxer.decoder, packets), salvager.finish()):
            if isinstance(item, Shown):
                return item.picture, salvager.origin or 0
        raise Unreadable("no frame of the video stream can be decoded")

    def _missing_end(self, end: float) -> Gap | None:
        """The time that the header promises after the frames' `end`."""
        if self._stated is None or self._stated - end <= self._hold:
            return None
        cause = f"the file is cut short: it holds {end:.1f} s of its {self._stated:.1f} s"
        if self._demuxer.format == "avi":
            cause += (
                ". An AVI without its index doesn't say where frames are missing: if not at the end, "
                f"the times after that place are up to {self._stated - end:.1f} s early"
            )
        return Gap(end, self._stated, cause)
