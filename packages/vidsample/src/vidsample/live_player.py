"""Play a pipe or an address. An address that drops is opened again, and the time between is a gap."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av

from vidsample.arguments import Region, Size
from vidsample.display import Display
from vidsample.errors import Unreadable
from vidsample.ffmpeg import CONTAINERS, DECODER_OPTIONS, LENIENT_TAGS, LOSSY_FORMATS, choose_stream
from vidsample.live import PROTOCOLS, Live
from vidsample.playback import Gap, Grid, Shown
from vidsample.render import Renderer
from vidsample.salvage import Clock, Salvager

# As for files, playlists are not among the formats: they would open addresses that nobody gave.
_OPTIONS = {
    "format_whitelist": f"{CONTAINERS},live_flv,mpjpeg,rtsp",
    "analyzeduration": "500000",  # microseconds; FFmpeg would look at 5 s before it gives a frame
    "rtsp_transport": "tcp",  # UDP loses packets under load, and firewalls block it
    "max_redirects": "0",
    **DECODER_OPTIONS,
}
_ENDLESS = ("rtsp", "rtmp")  # a camera never ends these on purpose
_RETRY_SECONDS = 0.5
_SILENT = "no data came in time"


class _Connection:
    """One opening of a live source."""

    def __init__(self, live: Live, threads: int) -> None:
        self.error: str | None = None  # why the packets ended, unless the sender ended them
        self._resources = ExitStack()
        try:
            self._container = self._resources.enter_context(self._open(live))
            self.stream = choose_stream(self._container, threads)
            self.format = self._container.format.name.split(",")[0]
            self.has_length = (self._container.size or 0) > 0  # without one, HTTP's every end is an error
            self._packets = self._read()
            self._first = next(self._packets, None)
            if self._first is None:
                raise Unreadable(self.error or "the stream ended before its first frame")
        except BaseException:
            self.close()
            raise
        self.beginning = (self._first.pts, bytes(self._first))

    def packets(self) -> Iterator[av.Packet]:
        return chain([self._first] if self._first else [], self._packets)

    def close(self) -> None:
        self._resources.close()

    def _open(self, live: Live) -> av.container.InputContainer:
        source: Any = live.source
        if isinstance(source, str):
            protocols, timeout = PROTOCOLS[source.partition(":")[0]], live.timeout
        else:
            if isinstance(source, os.PathLike):
                source = self._resources.enter_context(Path(source).open("rb"))  # noqa: SIM115
            # `read` would wait until it has filled FFmpeg's buffer, which delays a slow stream by seconds.
            source, protocols, timeout = SimpleNamespace(read=getattr(source, "read1", source.read)), "", None
        options = _OPTIONS | {"protocol_whitelist": protocols or "none"}
        try:
            return av.open(source, "r", None, options, timeout=timeout, **LENIENT_TAGS)
        except (av.InvalidDataError, av.ArgumentError, av.EOFError):
            raise Unreadable(
                "not a video stream. MPEG-TS and Matroska can be streamed; playlists and most MP4 files can't"
            ) from None
        except av.FFmpegError as error:  # its own message would show the address's password
            raise Unreadable(_reason(error)) from None

    def _read(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux(self.stream):
                if packet.size:
                    yield packet
        except av.FFmpegError as error:
            self.error = _reason(error)
        self.ended_at = time.monotonic()


class LivePlayer:
    """Times count from the first frame that arrives. `fps` is a rate to use instead of the stream's times."""

    def __init__(self, live: Live, fps: float | None = None, threads: int = 1) -> None:
        self.duration: float | None = None
        self._live, self._threads = live, threads
        self._address = live.source if isinstance(live.source, str) else ""  # to open again if it drops
        self._connection = _Connection(live, threads)
        self._clock = Clock(self._connection.stream, self._connection.format, fps)
        self._items = self._play()
        try:
            first = next(self._items, None)
            if not isinstance(first, Shown):
                raise Unreadable("no frame of the video stream can be decoded")
            self._display = Display.of(self._connection.stream, first.picture)
        except BaseException:
            self.close()
            raise
        self._items, self.size = chain([first], self._items), self._display.size

    def play(self, grid: Grid) -> Iterator[Shown | Gap]:
        return self._items

    def scaler(self, region: Region, size: Size) -> Renderer:
        return Renderer(self._display, region, size)

    def close(self) -> None:
        self._connection.close()

    def _play(self) -> Iterator[Shown | Gap]:
        salvager = Salvager(self._clock, may_have_holes=self._connection.format in LOSSY_FORMATS)
        while True:
            old = self._connection
            yield from salvager.feed(old.stream.codec_context, self._clock.restamp(old.packets()))
            old.close()
            new, is_cut_off = self._reconnect(), old.error is not None or self._address.startswith(_ENDLESS)
            if new and new.beginning == old.beginning:  # a recording, which would play again and again
                new.close()
                new, is_cut_off, self._address = None, is_cut_off and old.has_length, ""
            if new or is_cut_off:
                salvager.interrupt(f"the stream dropped: {old.error or 'the sender ended it'}")
            if is_cut_off and not new:
                yield from salvager.finish(
                    _RETRY_SECONDS
                )  # at once, so that nobody waits for the last frames
                new = self._reconnect(self._live.patience)
            away = time.monotonic() - old.ended_at + self._live.timeout * (old.error == _SILENT)
            if not new:
                yield from salvager.finish(away)
                return
            self._connection, self._clock.pause = new, away

    def _reconnect(self, patience: float = 0) -> _Connection | None:
        """None for a pipe, and for an address that doesn't answer within `patience` seconds."""
        deadline = time.monotonic() + patience
        while self._address:
            with suppress(Unreadable):
                return _Connection(self._live, self._threads)
            if time.monotonic() >= deadline:
                break
            time.sleep(_RETRY_SECONDS)
        return None


def _reason(error: av.FFmpegError) -> str:
    return _SILENT if isinstance(error, av.ExitError) else str(error.strerror)
