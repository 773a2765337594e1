"""Reading at a fixed rate: which frame each step shows, in whole passes and in parts, and past damage."""

import re
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

import damaged_videos as dv
import painted_videos as pv
import vidsample
from vidsample import Gap, VideoError, read_stream
from vidsample.demuxer import Demuxer

SIZE = (pv.HEIGHT, pv.WIDTH)


def watch(source, fps=5, **options):
    """The painted index at each step, the gaps, and the end. The items must touch one another."""
    items = list(read_stream(source, fps, SIZE, batch=7, **options))
    assert all(a.end == pytest.approx(b.start) for a, b in pairwise(items))
    shown = {}
    for batch in (item for item in items if not isinstance(item, Gap)):
        shown |= enumerate(pv.painted_indices(batch.frames[0]), batch.index)
    return shown, [item for item in items if isinstance(item, Gap)], items[-1].end if items else None


@pytest.fixture
def packets_decoded(monkeypatch):
    """Counts the packets that any decoder is given."""
    count, real = [0], Demuxer._open

    class Counting:
        def __init__(self, decoder):
            self._decoder = decoder

        def __getattr__(self, name):
            return getattr(self._decoder, name)

        def decode(self, packet):
            count[0] += 1
            return self._decoder.decode(packet)

    def open_counting(self):
        real(self)
        self.decoder = Counting(self.decoder)

    monkeypatch.setattr(Demuxer, "_open", open_counting)
    return count


SOUND = {
    "a.mp4": dv.sound,
    "a.mkv": dv.sound,
    "b_frames.avi": lambda path: dv.sound(path, bf="2"),
    "raw.h264": dv.sound,
    "open_gop.ts": lambda path: dv.sound(path, **{"x264-params": "open-gop=1"}),
    "interlaced.ts": lambda path: dv.sound(path, flags="+ildct"),
    "joined.ts": dv.joined,
    "mpeg2.mpg": lambda path: pv.write(path, "mpeg2video", {"bf": "2"}, frames=dv.FRAMES),
    "wmv2.wmv": lambda path: pv.write(path, "wmv2", frames=dv.FRAMES),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_step_is_the_same_frame_wherever_a_pass_starts(tmp_path, name, packets_decoded):
    path = SOUND[name](tmp_path / name)
    assert watch(path, 10) == ({k: k * 25 // 10 for k in range(100)}, [], pytest.approx(10))
    packets_decoded[0] = 0
    part = watch(path, 10, start=8.05, end=9)
    assert part == ({k: k * 25 // 10 for k in range(81, 90)}, [], pytest.approx(9))
    assert packets_decoded[0] < dv.FRAMES / 2
    assert watch(path, start=10) == ({}, [], None)


def test_frames_that_no_step_needs_are_not_decoded(tmp_path, packets_decoded):
    watch(dv.sound(tmp_path / "a.mp4"))
    assert packets_decoded[0] < 0.7 * dv.FRAMES


def test_a_slow_video_repeats_frames_and_has_no_gaps(tmp_path):
    path = pv.write(tmp_path / "lapse.mkv", frames=4)
    assert watch(path, 1, source_fps=0.2) == ({k: k // 5 for k in range(20)}, [], 20)


def test_a_frame_that_is_a_moment_late_is_on_time(tmp_path):
    times = [100 * i + 2 * (i % 2) for i in range(20)]
    assert watch(pv.write(tmp_path / "a.mkv", frames=20, milliseconds=times), 10)[0] == dict(
        enumerate(range(20))
    )


def test_regions_are_those_of_read_frames(tmp_path):
    path, regions = pv.write(tmp_path / "a.mp4", rotation=(90, False)), [(0, 0, 0.5, 1), None]
    (batch,) = read_stream(path, 5, (20, 20), regions=regions, fit="pad")
    for frames, region in zip(batch.frames, regions, strict=True):
        assert np.array_equal(
            frames, vidsample.read_frames(path, range(0, 40, 5), (20, 20), fit="pad", region=region)
        )


def test_images_that_cannot_be_read_are_lost_frames(tmp_path):
    for i in range(40):
        Image.fromarray(pv.paint(i)).save(tmp_path / f"{i}.png")
    for i in (3, *range(15, 30)):
        (tmp_path / f"{i}.png").write_bytes(b"")
    shown, gaps, end = watch(tmp_path, source_fps=5)
    assert shown == {k: k for k in (*range(15), *range(30, 40))} | {3: 2}
    assert (gaps, end) == ([Gap(3, 6, "15.png is not an image, or its header is damaged")], 8)
    assert watch(tmp_path, source_fps=5, start=0.6, end=1)[0] == {3: 2, 4: 4}
    assert [gap.start for gap in watch(tmp_path, source_fps=5, start=5.8)[1]] == [5.8]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_the_missing_half_of_a_file_is_a_gap(tmp_path, suffix):
    path = dv.cut_short(dv.sound(tmp_path / f"half{suffix}"))
    shown, (gap,), _ = watch(path)
    assert all(shown[k] == 5 * k for k in range(24))
    assert (gap.start, gap.end) == (pytest.approx(5, abs=0.25), pytest.approx(10))
    assert "cut short" in gap.cause
    assert watch(path, start=7, end=8)[1] == [Gap(7, 8, gap.cause)]
    assert watch(path, end=3)[1] == []


HOLES = [(".mp4", True), (".avi", True), *((suffix, z) for suffix in (".mkv", ".ts") for z in (True, False))]


@pytest.mark.parametrize(("suffix", "zeroed"), HOLES)
def test_a_hole_is_a_gap_and_later_frames_keep_their_times(tmp_path, suffix, zeroed):
    path = dv.with_hole(dv.sound(tmp_path / f"hole{suffix}"), zeroed=zeroed)
    shown, (gap,), end = watch(path)
    assert (gap.start, end) == (pytest.approx(3.2, abs=0.3), pytest.approx(10))
    assert 6.4 <= gap.end <= 7.2
    assert {k: index for k, index in shown.items() if k != 16} == {
        k: 5 * k for k in range(50) if k != 16 and not gap.start <= k / 5 < gap.end
    }
    later, gaps, _ = watch(path, start=5)
    assert (later, [(one.start, one.end) for one in gaps]) == (
        {k: index for k, index in shown.items() if k >= 25},
        [(5, gap.end)],
    )


def test_an_avi_that_lost_bytes_says_that_its_times_are_off(tmp_path):
    (gap,) = vidsample.find_gaps(dv.with_hole(dv.sound(tmp_path / "a.avi"), zeroed=False))
    assert gap.end - gap.start == pytest.approx(3.2, abs=0.2)
    assert re.search(r"up to 3\.\d s early", gap.cause)


def test_a_lost_frame_leaves_no_gap(tmp_path):
    path = dv.with_lost_frame(dv.sound(tmp_path / "a.mp4", bf="0"), 124)
    shown, gaps, _ = watch(path, 25)
    assert (shown, gaps) == ({k: k for k in range(250)} | {124: 123}, [])
    with vidsample.Video(path, repeat_lost=True) as video:
        assert pv.painted_indices(video.read_frames([123, 124, 125, 249])) == [123, 123, 125, 249]


def test_no_frame_stands_in_for_a_long_hole(tmp_path):
    with vidsample.Video(dv.with_hole(dv.sound(tmp_path / "a.mp4")), repeat_lost=True) as video:
        with pytest.raises(VideoError, match="damaged"):
            video.read_frames([150])
        assert pv.painted_indices(video.read_frames([10, 200])) == [10, 200]


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".ts"])
def test_ten_hours_between_two_frames_are_a_gap(tmp_path, suffix):
    times = [40 * i + 36_000_000 * (i >= 30) for i in range(60)]
    path = pv.write(tmp_path / f"jump{suffix}", options={"bf": "0"}, frames=60, milliseconds=times)
    shown, gaps, end = watch(path)
    assert shown == {k + 180_000 * (k >= 6): 5 * k for k in range(12)}
    assert gaps == [Gap(1.2, 36_001.2, "the recording has no frames here")]
    assert end == pytest.approx(36_002.4, abs=0.05)


def test_one_wild_timestamp_moves_no_other_frame(tmp_path):
    path = dv.sound(tmp_path / "a.ts", bf="0")
    data = bytearray(path.read_bytes())
    headers = [at for at in range(len(data)) if data[at : at + 4] == b"\0\0\1\xe0"]
    data[headers[101] + 10] ^= 0x20  # a high bit of its time, which adds 25 minutes
    path.write_bytes(data)
    assert watch(path) == ({k: 5 * k for k in range(50)}, [], pytest.approx(10))


@pytest.mark.parametrize("name", ["interlaced.ts", "joined.ts"])
def test_overlapping_reads_take_linear_time(tmp_path, name, packets_decoded):
    beats = []
    with vidsample.Video(SOUND[name](tmp_path / name), heartbeat=lambda: beats.append(1)) as video:
        assert len(beats) >= 3
        assert (packets_decoded[0] < 20) == (name == "interlaced.ts")  # only the other is decoded to open it
        packets_decoded[0] = 0
        for first in range(0, 225, 25):
            assert pv.painted_indices(video.read_frames([first, first + 40])) == [first, first + 40]
    assert packets_decoded[0] < 2 * dv.FRAMES


@pytest.mark.parametrize("options", [{"fps": 0}, {"start": -1}, {"start": 2, "end": 1}, {"batch": 0}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(ValueError, match=r"fps|range|batch"):
        next(read_stream(np.zeros((1, 2, 2, 3), np.uint8), **{"fps": 1} | options))


@pytest.mark.parametrize("name", ["a.mkv", "b_frames.avi", "open_gop.ts", "raw.h264"])
def test_a_pass_that_is_given_the_index_reads_only_its_part(tmp_path, name, monkeypatch):
    monkeypatch.setattr("vidsample.index._MAX_KEPT_BYTES", 0)
    with vidsample.FrameStream(path := SOUND[name](tmp_path / name), 5) as stream:
        beats = []
        shown, *_ = watch(path, start=8, end=9, index=stream.index, heartbeat=lambda: beats.append(1))
    assert shown == {k: 5 * k for k in range(40, 45)}
    assert len(beats) <= 1
