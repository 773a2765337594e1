"""Make small videos whose frames show their own index, and read them back the slow, plain way."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

HEIGHT, WIDTH, FPS = 48, 64, 25
BITS = 8
X264 = {"g": "12", "bf": "3", "b_strategy": "0", "sc_threshold": "0", "preset": "veryfast"}
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:keyint=12:b-adapt=0:scenecut=0"}


def paint(index: int, height: int = HEIGHT, width: int = WIDTH) -> np.ndarray:
    """The top half holds the index in binary, lowest bit on the left; the rest is a moving colour ramp."""
    y, x = np.mgrid[:height, :width]
    pixels = np.dstack([(x + index) % 64 * 2 + 60, y * 160 // height + 40, 200 - x * 160 // width])
    pixels[: height // 2] = 255 * (index >> (x[0] * BITS // width) & 1)[:, None]
    return pixels.astype(np.uint8)


def painted_indices(clip: Iterable[np.ndarray]) -> list[int]:
    def read(pixels: np.ndarray) -> int:
        height, width, _ = pixels.shape
        cells = pixels[height // 4, (2 * np.arange(BITS) + 1) * width // (2 * BITS)]
        return int((cells.mean(axis=1) > 128) @ 2 ** np.arange(BITS))

    return [read(pixels) for pixels in clip]


def write(
    path: Path,
    codec: str = "libx264",
    options: dict[str, str] | None = None,
    *,
    frames: int | Sequence[np.ndarray | av.VideoFrame] = 40,
    milliseconds: Sequence[int] | None = None,
    rotation: tuple[int, bool] | None = None,
    container_options: dict[str, str] | None = None,
    **settings: object,
) -> Path:
    """`rotation` is degrees anticlockwise, and whether to mirror; `settings` go to the encoder."""
    pictures = [paint(i) for i in range(frames)] if isinstance(frames, int) else frames
    video = [av.VideoFrame.from_ndarray(p, "rgb24") if isinstance(p, np.ndarray) else p for p in pictures]
    time_base = Fraction(1, 1000 if milliseconds else FPS)
    defaults = {"libx264": X264, "libx265": X265}.get(codec, {"g": "12"})
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, FPS, defaults | (options or {}))
        basics = {"width": video[0].width, "height": video[0].height, "pix_fmt": "yuv420p"}
        for name, value in (basics | {"time_base": time_base, "thread_count": 1} | settings).items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(rotation[0], hflip=rotation[1])
        for index, frame in enumerate(video):
            frame.pts, frame.time_base = milliseconds[index] if milliseconds else index, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def remux(source: Path, path: Path, *, drop_packets: int = 0, hide_frames: int = 0, tie: int = 1) -> Path:
    """Copy without re-encoding. MP4 hides frames that are moved before time zero behind an edit list.

    With `tie`, each group of that many frames gets the display time of its last.
    """
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        original = reader.streams.video[0]
        stream = writer.add_stream_from_template(original)
        step = int(1 / (FPS * original.time_base))
        shift = hide_frames * step
        for packet in [p for p in reader.demux(original) if p.size][drop_packets:]:
            packet.pts += -(packet.pts + step) % (tie * step)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            writer.mux(packet)
    return path


def restamp(source: Path, path: Path, number: int, frames: float) -> Path:
    """Copy without re-encoding, but with the display time of packet `number` late by that many frames."""
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        original = reader.streams.video[0]
        stream = writer.add_stream_from_template(original)
        packets = [packet for packet in reader.demux(original) if packet.size]
        packets[number].pts += int(frames / (FPS * original.time_base))
        for packet in packets:
            packet.stream = stream
            writer.mux(packet)
    return path


def add_clean_aperture(path: Path, width: int, height: int, x: int, y: int) -> Path:
    """Ask an H.264 MP4 to show that size only, with its centre (x, y) off the picture's."""
    data = bytearray(path.read_bytes())
    box = struct.pack(">i4s8i", 40, b"clap", width, 1, height, 1, x, 1, y, 1)
    at = data.rindex(b"moov")
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(parent, at)
        data[at - 4 : at] = (int.from_bytes(data[at - 4 : at]) + len(box)).to_bytes(4)
    at = data.index(b"avcC", at) - 4
    path.write_bytes(data[:at] + box + data[at:])
    return path


def payloads(path: Path) -> list[bytes]:
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(video=0) if packet.size]


def write_mpeg4_packets(path: Path, packets: Sequence[bytes]) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_mux_stream("mpeg4", FPS, width=WIDTH, height=HEIGHT)
        for number, data in enumerate(packets):
            packet = av.Packet(data)
            packet.pts = packet.dts = number
            packet.time_base, packet.stream = Fraction(1, FPS), stream
            packet.is_keyframe = _mpeg4_kind(data) == "I"
            container.mux(packet)
    return path


PICTURE = b"\x00\x00\x01\xb6"
# A P-picture at time 0 of 25 ticks a second, marked "not coded": 01 0 1 00000 1 0, then stuffing.
PLACEHOLDER = PICTURE + bytes([0b01010000, 0b01001111])


def pack_like_divx(packets: Sequence[bytes]) -> list[bytes]:
    """P B1 B2 -> (P B1) B2 placeholder, with DivX's mark in the first packet."""
    packed: list[bytes] = []
    for data in packets:
        if _mpeg4_kind(data) != "B":
            packed.append(data)
        elif packed[-1] == PLACEHOLDER:
            packed.insert(-1, data)
        else:
            packed[-1:] = [packed[-1] + data, PLACEHOLDER]
    packed[0] = packed[0].replace(PICTURE, b"\x00\x00\x01\xb2DivX503b1393p" + PICTURE, 1)
    return packed


def _mpeg4_kind(data: bytes) -> str | None:
    body = data.partition(PICTURE)[2]
    return "IPBS"[body[0] >> 6] if body else None


def decode_from_start(path: Path) -> np.ndarray:
    def frames() -> Iterator[av.VideoFrame]:
        with av.open(str(path)) as container:
            container.streams.video[0].codec_context.thread_count = 1
            for packet in container.demux(video=0):
                with suppress(av.InvalidDataError):
                    yield from packet.decode()

    return np.stack([frame.to_ndarray(format="rgb24", threads=1) for frame in frames()])


def difference(a: np.ndarray, b: np.ndarray) -> float:
    """The mean absolute difference, in levels of 255."""
    assert a.shape == b.shape
    return float(np.abs(a.astype(float) - b).mean())
