"""Read a video file with PyAV: by its index where its packets allow that, and else by counting its frames."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

import av
import numpy as np

from vidsample.arguments import Region, Size
from vidsample.demuxer import Demuxer
from vidsample.errors import NeedsFullDecode, Unreadable
from vidsample.in_order import InOrderDecoder
from vidsample.render import Renderer
from vidsample.seeking import SeekingDecoder
from vidsample.timeline import Timeline, longest_hold
from vidsample.windows import Indices


class PyAVReader:
    """Indexes a file once, then yields the frames asked for. `repeat_lost` is as for `Video`."""

    def __init__(self, demuxer: Demuxer, repeat_lost: bool = False) -> None:
        self.demuxer, self._repeat_lost = demuxer, repeat_lost
        self.seeker: SeekingDecoder | None = None
        self._in_order: InOrderDecoder | None = None
        self._listed_pts: np.ndarray | None = None  # of the frames that the index counted
        try:
            seeker = SeekingDecoder(demuxer)
            self.first_frame = seeker.first_frame()
            pts = np.sort(seeker.index.pts)  # in decoding order, a pause would look like a clock's restart
            self.timeline = Timeline.of(demuxer.stream, pts, seeker.index.last_duration)
            self.seeker, self._listed_pts = seeker, pts
        except (NeedsFullDecode, av.FFmpegError):
            self._in_order = InOrderDecoder(demuxer)
            self.timeline = Timeline.of(demuxer.stream, self._in_order.pts, self._in_order.last_duration)
            self.first_frame = self._in_order.frame(0)
        self.display = demuxer.display(self.first_frame)
        self.size = self.display.size

    @property
    def is_damaged(self) -> bool:
        """As far as decoding from the start has found."""
        return self._in_order is not None and self._in_order.is_damaged

    def frames(self, indices: Indices) -> Iterator[av.VideoFrame]:
        """One frame for each of `indices`, which must be sorted and distinct."""
        done = 0
        if self.seeker:
            with suppress(NeedsFullDecode, av.FFmpegError):
                for frame in self.seeker.frames(indices):
                    done += 1
                    yield frame
                return
        decoder = self._in_order = self._in_order or InOrderDecoder(self.demuxer)
        decoded_indices = self._as_decoded(indices[done:], decoder)
        self.seeker = None
        for index, repeats in groupby(decoded_indices.tolist()):
            yield from [decoder.frame(index)] * len(list(repeats))

    def scaler(self, region: Region, size: Size) -> Renderer:
        return Renderer(self.display, region, size)

    def close(self) -> None:
        self.demuxer.close()

    def _as_decoded(self, indices: Indices, decoder: InOrderDecoder) -> Indices:
        """The caller numbers frames as the index listed them. If some are lost, the decoder doesn't."""
        listed, decoded = len(self.timeline), len(decoder.pts)
        if decoded == listed:
            return indices
        if self._repeat_lost and self._listed_pts is not None:
            wanted, shown = self._listed_pts[indices], np.sort(decoder.pts)
            stand_ins = (np.searchsorted(shown, wanted, "right") - 1).clip(0)
            seconds = np.abs(wanted - shown[stand_ins]) * float(self.demuxer.stream.time_base or 0)
            if seconds.max(initial=0) <= longest_hold(self.timeline.fps):
                return stand_ins
        raise Unreadable(f"the file is damaged: it lists {listed} frames, but {decoded} decode")
