"""The interface: time ranges, arguments, bad files, limits and worker processes."""

import multiprocessing
import os
import pickle
import socket
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import av
import numpy as np
import pytest

import painted_videos as pv
import vidsample
from vidsample import TSN, FrameSkip, Video, VideoError, VideoInfo

DECODERS = ["pyav", "decord"] if find_spec("decord") else ["pyav"]


class EveryFrame:
    def indices(self, num_frames, rng=None):
        return list(range(num_frames))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return pv.write(tmp_path_factory.mktemp("video") / "clip.mp4")


def shown(path, **times):
    return pv.painted_indices(vidsample.read_clip(path, EveryFrame(), **times))


def test_probe(clip):
    assert vidsample.probe(clip) == VideoInfo(num_frames=40, width=64, height=48, fps=25)
    assert vidsample.probe(clip).duration == 1.6


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_clip_holds_the_frames_that_its_sampler_picks(clip, decoder):
    frames = vidsample.read_clip(clip, TSN(8), (24, 40), np.random.default_rng(3), decoder)
    assert (frames.shape, frames.dtype, frames.flags.c_contiguous) == ((8, 24, 40, 3), np.uint8, True)
    assert pv.painted_indices(frames) == TSN(8).indices(40, np.random.default_rng(3))
    assert vidsample.read_frames(clip, np.arange(0), decoder=decoder).shape == (0, 48, 64, 3)


def test_short_videos_repeat_frames(tmp_path):
    frames = vidsample.read_clip(pv.write(tmp_path / "a.mp4", frames=3), FrameSkip(6))
    assert pv.painted_indices(frames) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi", "a.mkv"])
def test_times_count_from_the_first_frame(tmp_path, name):
    path = pv.write(tmp_path / name)
    assert shown(path, start=0.28, end=0.4) == [7, 8, 9]
    assert shown(path, end=0.08) == [0, 1]
    assert shown(path, start=1.52, end=99) == [38, 39]


def test_times_run_on_where_recordings_were_joined(tmp_path):
    path = pv.write(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() * 2)
    assert shown(path, start=1.56, end=1.64) == [39, 0]


def test_a_raw_stream_has_its_stated_rate_unless_another_is_given(tmp_path):
    path = pv.write(tmp_path / "a.h264")
    assert shown(path, start=0.28, end=0.4) == [7, 8, 9]
    with Video(path, fps=10) as video:
        assert (video.info.duration, video.between(1, 2)) == (4, range(10, 20))


def test_times_follow_a_variable_frame_rate(tmp_path):
    path = pv.write(tmp_path / "a.mp4", options={"bf": "0"}, milliseconds=[0, 40, 80, 2000, 2040], frames=5)
    assert shown(path, start=0.04, end=2.01) == [1, 2, 3]
    assert shown(path, start=1, end=1.5) == [2]  # it stays on screen
    assert vidsample.probe(path).duration == pytest.approx(2.08, abs=0.04)


def test_a_variable_rate_with_b_frames_keeps_its_display_times(tmp_path):
    path = pv.write(
        tmp_path / "a.mp4", milliseconds=[40 * i + 1000 * (i >= 10) for i in range(20)], frames=20
    )
    assert shown(path, start=0.5, end=1.45) == [9, 10, 11]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda v: v.read_frames([40]), IndexError, "clip.mp4: frames run from 0 to 39, got 40"),
        (lambda v: v.read_frames([-1]), IndexError, "got -1"),
        (lambda v: v.read_frames([1.5]), TypeError, "float"),
        (lambda v: v.read_frames([0], (8, 8, 3)), ValueError, r"\(height, width\)"),
        (lambda v: v.read_frames([0], (0, 8)), ValueError, "at least 1"),
        (lambda v: v.read_frames([0], fit="zoom"), ValueError, "'pad' or 'crop', got 'zoom'"),
        (lambda v: v.read_frames([0], region=(0.5, 0, 0.5, 1)), ValueError, "left < right"),
        (lambda v: Video(v.path, fps=0), ValueError, "fps must be above 0"),
        (lambda v: v.read_windows([(0, 1)], []), ValueError, "at least one View"),
        (lambda v: Video(v.path, "opencv"), ValueError, "'pyav' or 'decord', got 'opencv'"),
        (lambda v: v.read_clip(TSN(8), start=1, end=1), ValueError, "start < end"),
        (lambda v: v.read_clip(TSN(8), start=float("nan")), ValueError, "0 <= start"),
        (lambda v: v.read_clip(TSN(8), start=2), VideoError, "lasts 1.6 s"),
        (lambda v: v.read_frames([0], (9000, 9000)), VideoError, "over the limit"),
        (lambda v: v.read_frames([0] * 44, (4320, 7680)), VideoError, "4 GiB a read"),
        (lambda v: v.read_frames(range(10**12), (1, 1)), VideoError, "over the limit"),
        (lambda v: (v.close(), v.read_frames([0])), ValueError, "closed"),
    ],
)
def test_bad_requests_say_what_is_wrong(clip, call, error, message):
    with Video(clip) as video, pytest.raises(error, match=message):
        call(video)


def write_sound(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame) + stream.encode())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "no frames"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("no video here"), "not a video file"),
        (lambda path: path.write_bytes(pv.write(path).read_bytes()[:1500]), "header is damaged or missing"),
        (write_sound, "no video stream"),
        (lambda path: pv.write(path, "mjpeg", frames=[pv.paint(0, 16, 16_400)], pix_fmt="yuvj420p"), "limit"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, make, cause, capfd):
    make(tmp_path / "bad.mp4")
    capfd.readouterr()
    with pytest.raises(VideoError, match=f"bad.mp4: .*{cause}") as caught:
        vidsample.probe(tmp_path / "bad.mp4")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_damage_that_loses_a_frame_is_reported(tmp_path):
    path = pv.write(tmp_path / "a.mp4")
    packet = pv.payloads(path)[13]
    path.write_bytes(path.read_bytes().replace(packet, b"\x7f" * len(packet)))
    with pytest.raises(VideoError, match="damaged: it lists 40 frames, but 39 decode"):
        Video(path).verify()


def test_tags_need_not_be_utf8(tmp_path):
    path = pv.write(tmp_path / "a.avi", "mpeg4")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe0vf"))
    assert vidsample.probe(path).num_frames == 40


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("name", ["pipe:0", "concat:a.mp4", "#1 (%d) [é動].mp4", "-a.MOV"])
def test_a_name_is_always_a_local_file(clip, tmp_path, monkeypatch, name, decoder):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(clip.read_bytes())
    assert pv.painted_indices(vidsample.read_frames(name, [5], decoder=decoder)) == [5]


@pytest.mark.parametrize("decoder", DECODERS)
def test_urls_and_playlists_open_nothing(tmp_path, decoder):
    pv.write(tmp_path / "part.ts")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/part.ts"
        playlists = {
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n",
            "a.mp4": "ffconcat version 1.0\nfile part.ts\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
        for path in (url, *(tmp_path / name for name in playlists)):
            with pytest.raises(VideoError):
                vidsample.read_frames(path, [0], decoder=decoder)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_worker_processes(clip, method, decoder):
    read = partial(vidsample.read_frames, indices=[30, 2], decoder=decoder)
    expected = read(clip)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert np.array_equal(pool.apply_async(read, [clip]).get(60), expected)
        with pytest.raises(VideoError, match="missing"):
            pool.apply_async(read, [clip.with_name("missing.mp4")]).get(60)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_leaves_its_parents_file_position_alone(tmp_path):
    def check(indices):
        assert pv.painted_indices(video.read_frames(indices)) == indices

    with Video(pv.write(tmp_path / "a.avi", "rawvideo", frames=100)) as video:
        check(list(range(20)))
        child = multiprocessing.get_context("fork").Process(target=check, args=([90],))
        child.start()
        child.join()
        assert child.exitcode == 0
        check(list(range(20, 60)))


def test_decord_is_imported_only_when_chosen(clip):
    code = (
        "import sys, vidsample; vidsample.read_frames(sys.argv[1], [1]); assert 'decord' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, clip], check=True)


def test_a_missing_decord_is_explained(clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(VideoError, match="not installed"):
        vidsample.read_frames(clip, [0], decoder="decord")
