"""Which files browsers are given as they are, and the times in copies of the others."""

import av
import numpy as np
import pytest
from PIL import Image

import painted_videos
from vidsample import Video
from vidsample.browser import frame_milliseconds, plays_exactly, rewrap_for_browser, write_browser_copy

NO_B_FRAMES = {"bf": "0"}


def shown(path):
    """Each frame's millisecond, and the number that is painted on it."""
    with Video(path) as video:
        frames = video.read_frames(range(video.info.num_frames))
        return list(
            zip(frame_milliseconds(video).tolist(), painted_videos.painted_indices(frames), strict=True)
        )


def test_a_frames_millisecond_is_the_first_at_which_it_is_on_screen():
    with Video(np.zeros((4, 8, 8, 3), np.uint8), fps=30) as video:
        assert frame_milliseconds(video).tolist() == [0, 34, 67, 100]


def test_only_what_all_browsers_play_with_our_times_is_played_as_it_is(tmp_path):
    plain = painted_videos.write(tmp_path / "plain.mp4")
    late = [80 + 40 * n for n in range(40)]
    exact = [plain, painted_videos.write(tmp_path / "vp9.webm", "libvpx-vp9", {"deadline": "realtime"})]
    inexact = [
        painted_videos.write(tmp_path / "late.mp4", options=NO_B_FRAMES, milliseconds=late),
        painted_videos.remux(plain, tmp_path / "cut.mp4", hide_frames=5),
        painted_videos.write(tmp_path / "open.mp4", options={"x264-params": "open-gop=1"}),
        painted_videos.write(tmp_path / "mpeg4.mp4", "mpeg4"),
        painted_videos.write(tmp_path / "444.mp4", pix_fmt="yuv444p"),
        with_pcm(plain, tmp_path / "pcm.mov"),
        painted_videos.remux(plain, tmp_path / "misnamed.mkv").rename(tmp_path / "misnamed.mp4"),
    ]
    for path in exact + inexact:
        with Video(path) as video:
            assert plays_exactly(path, video) == (path in exact), path.name


def with_pcm(source, path):
    """The video of `source`, beside 24-bit sound."""
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        sound = writer.add_stream("pcm_s24le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int32), format="s32", layout="mono")
        silence.sample_rate, silence.pts = 8000, 0
        writer.mux(sound.encode(silence))
        for packet in reader.demux(video=0):
            if packet.size:
                packet.stream = stream
                writer.mux(packet)
    return path


@pytest.mark.parametrize(
    "times",
    [
        [5000 + 10 * n for n in range(50)] + [5500 + 200 * n for n in range(15)],  # a late burst, and a crawl
        [round(n * 1000 / 60) for n in range(65)],
    ],
)
def test_a_copy_has_each_frame_at_its_own_time(tmp_path, times):
    source = painted_videos.write(tmp_path / "a.mp4", options=NO_B_FRAMES, frames=65, milliseconds=times)
    with Video(source) as video:
        assert write_browser_copy(video, tmp_path / "copy.mp4") == []
    assert shown(tmp_path / "copy.mp4") == [(time - times[0], index) for index, time in enumerate(times)]


def test_h264_is_rewrapped_unless_that_would_change_what_is_shown(tmp_path):
    plain = painted_videos.write(tmp_path / "plain.mp4")
    for name, hidden in {"a.mkv": 0, "a.ts": 0, "cut.mp4": 5}.items():
        source = painted_videos.remux(plain, tmp_path / name, hide_frames=hidden)
        with Video(source) as video:
            assert rewrap_for_browser(source, video, tmp_path / "copy.mp4") == (not hidden), name
        if not hidden:
            assert shown(tmp_path / "copy.mp4") == shown(plain)


def test_a_damaged_frame_costs_a_second_of_the_copy(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for number in range(90):
        Image.new("RGB", (32, 32), "white").save(folder / f"{number}.png")
    (folder / "45.png").write_text("damaged")
    with Video(folder) as video:
        assert write_browser_copy(video, tmp_path / "copy.mp4") == [(1.5, 2.5)]
    with Video(tmp_path / "copy.mp4") as copy:
        bright = copy.read_frames(range(90)).mean(axis=(1, 2, 3)) > 128
    assert bright.tolist() == [not 45 <= number < 75 for number in range(90)]
