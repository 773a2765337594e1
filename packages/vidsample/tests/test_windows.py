"""Many stretches of one video: overlapping windows, clips with ranges, and the checks on ranges."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest

import painted_videos as pv
import vidsample
from vidsample import TSN, Clip, FrameSkip, Pairs, Video, VideoError, View, check_range, windows
from vidsample.pyav_reader import PyAVReader
from vidsample.render import Renderer

VIEWS = [View(TSN(4), (24, 32)), View(Pairs(3), (24, 32)), View(FrameSkip(5), (40, 40), "pad")]
SLIDING = [(start / 5, start / 5 + 0.6) for start in range(12)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return pv.write(tmp_path_factory.mktemp("windows") / "recording.mp4", frames=75)


def alone(path, span, view, **settings):
    return vidsample.read_clip(
        path, view.sampler, view.size, fit=view.fit, start=span[0], end=span[1], **settings
    )


def assert_as_if_read_alone(path, spans, results, **settings):
    for span, clips in zip(spans, results, strict=True):
        for view, clip in zip(VIEWS, clips, strict=True):
            assert np.array_equal(clip, alone(path, span, view, **settings))


@pytest.mark.parametrize("spans", [SLIDING, SLIDING[::-1], [(None, None), (1, 1.01), (1, 1.01), (0, 2)], []])
@pytest.mark.parametrize("memory", [1, 2**29])
def test_windows_equal_clips_read_alone(recording, spans, memory, monkeypatch):
    monkeypatch.setattr(windows, "_MAX_WAITING_BYTES", memory)
    region = (0.25, 0, 1, 0.5)
    with Video(recording) as video:
        assert_as_if_read_alone(
            recording, spans, video.read_windows(spans, VIEWS, region=region), region=region
        )


def test_neighbours_share_one_pass_and_each_frame_is_scaled_once_a_size(recording, monkeypatch):
    passes, scaled = [], Counter()
    frames, render = PyAVReader.frames, Renderer.__call__
    monkeypatch.setattr(PyAVReader, "frames", lambda *args: passes.append(len(args[1])) or frames(*args))
    monkeypatch.setattr(Renderer, "__call__", lambda r, f: scaled.update([(r, f.pts)]) or render(r, f))
    results = list(vidsample.read_clips([Clip(recording, *span) for span in SLIDING], VIEWS))
    assert pv.painted_indices(results[5][0]) == [26, 30, 34, 38]
    assert len(passes) == 1
    assert set(scaled.values()) == {1}
    assert len({renderer for renderer, _ in scaled}) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_memory_does_not_grow_with_the_recording(order, monkeypatch):
    monkeypatch.setattr(windows, "_MAX_WAITING_BYTES", 2**20)
    frames = np.broadcast_to(pv.paint(0), (3000, pv.HEIGHT, pv.WIDTH, 3))
    spans = [(start, start + 3) for start in range(97)][::order]  # 29 MB of clips
    video = Video(frames)
    tracemalloc.start()
    count = sum(len(clip) for (clip,) in video.read_windows(spans, [View(TSN(32))]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 97 * 32
    assert peak < 4e6


@pytest.mark.parametrize("name", ["a.mp4", "a.wmv"])
def test_another_read_between_windows_disturbs_neither(tmp_path, name):
    path = pv.write(tmp_path / name, "wmv2" if name == "a.wmv" else "libx264", frames=75)
    results = []
    with Video(path) as video:
        for clips in video.read_windows(SLIDING, VIEWS):
            results.append(clips)
            assert pv.painted_indices(video.read_frames([70, 3])) == [70, 3]
        assert (video._reader.seeker is None) == (name == "a.wmv")  # it has not given up seeking
    assert_as_if_read_alone(path, SLIDING, results)


def test_a_bad_clip_gives_its_error_and_the_others_are_read(recording, tmp_path):
    frames = np.stack([pv.paint(100 + index) for index in range(30)])
    clips = [
        Clip(recording, 1, 2),
        Clip(recording, 2, 1),
        Clip(str(recording), 2, 3.5),
        Clip(recording, 2, 4),
        Clip(recording, region=(0, 0, 2, 2)),
        Clip(tmp_path / "missing.mp4"),
        Clip(frames, 0.5),
        Clip(frames[::-1]),
    ]
    results = vidsample.read_clips(clips, lambda info: [View(FrameSkip(round(info.fps / 12.5)))])
    assert [r.cause[:21] if isinstance(r, VideoError) else pv.painted_indices(r[0]) for r in results] == [
        [25, 37],
        "the range is reversed",
        [50, 62],
        "the range ends at 4 s",
        "a region is left, top",
        "No such file or direc",
        [115, 122],
        [129, 114],
    ]


def test_damage_costs_only_the_windows_around_it(tmp_path):
    path = pv.write(tmp_path / "a.mp4", frames=75)
    packet = pv.payloads(path)[33]
    path.write_bytes(path.read_bytes().replace(packet, b"\x7f" * len(packet)))
    clips = [Clip(path, start * 0.48, (start + 1) * 0.48) for start in range(5)]
    results = vidsample.read_clips(clips, [View(FrameSkip(12))])
    firsts = [None if isinstance(r, VideoError) else pv.painted_indices(r[0])[0] for r in results]
    assert (firsts[0], *firsts[2:]) == (0, None, 36, 48)


def test_an_open_video_serves_as_a_source_and_stays_open(recording):
    with Video(recording) as video:
        for spans in (SLIDING[:2], SLIDING[2:4]):
            results = vidsample.read_clips([Clip(video, *span) for span in spans], VIEWS)
            assert_as_if_read_alone(recording, spans, results)


def test_a_seed_stands_for_a_generator(recording):
    expected = TSN(8).indices(75, np.random.default_rng(0))
    assert pv.painted_indices(vidsample.read_clip(recording, TSN(8), rng=0)) == expected
    (first,), (second,) = vidsample.read_clips([Clip(recording)] * 2, [View(TSN(8))], rng=0)
    assert pv.painted_indices(first) == expected != pv.painted_indices(second)


def test_good_ranges_are_kept_and_a_small_overrun_is_cut():
    assert check_range(1, 2.5, 10) == (1, 2.5)
    assert check_range(None, None, 10) == (None, None)
    assert check_range(9, 10.99, 10) == (9, 10)
    assert check_range(9, 99) == (9, 99)


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        (2, 2, "empty: it starts and ends at 2 s"),
        (None, 0, "empty"),
        (3, 2.5, "reversed: it starts at 3 s and ends at 2.5 s"),
        (-1, 2, "start must be 0 seconds or more, got -1"),
        (1, float("nan"), "end must be"),
        (10, 10.5, "starts at 10 s, but the video lasts 10 s"),
        (9, 11, "ends at 11 s, but the video lasts 10 s"),
    ],
)
def test_bad_ranges_say_what_is_wrong(start, end, message):
    with pytest.raises(ValueError, match=message):
        check_range(start, end, 10)
