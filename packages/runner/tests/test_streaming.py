"""Watching a recording: in parts, through the cache, live, and past damage."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise

import numpy as np
import pytest
import torch

import vidsample
from motionexcite.streams.loading import load_stream
from painted_videos import write
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.machine import Machine
from runner.models import streaming
from runner.models.streaming import Chunk, Gap, Subjects, Watcher
from runner.params import Hardware


def moving_square(count):
    frames = np.full((count, 48, 64, 3), 40, np.uint8)
    for i, frame in enumerate(frames):
        x = round(20 + 18 * np.sin(i / 3))
        frame[8:40, x : x + 24] = 220
    return frames


def as_clip(path):
    return with_digests([Clip(path, path.name, "")])[0]


def joined(items, subject=""):
    chunks = [item for item in items if isinstance(item, Chunk) and item.subject == subject]
    return torch.cat([torch.cat(list(chunk.features.values()), 1) for chunk in chunks])


def assert_covers(items, start, end):
    assert [items[0].start, items[-1].end] == pytest.approx([start, end])
    assert all(a.end == pytest.approx(b.start) for a, b in pairwise(items))


@pytest.fixture
def watcher(here):
    return Watcher("motion", Machine.choose(Hardware(device="cpu", precision="float32")))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """64.4 seconds, which is three chunks."""
    path = tmp_path_factory.mktemp("streaming") / "long.mp4"
    return write(path, frames=list(moving_square(322)), milliseconds=range(0, 64400, 200), framerate=5)


@pytest.fixture
def passes(monkeypatch):
    """The start of each pass of a worker."""
    starts, real = [], streaming.decode_stream

    def spy(function, job, **options):
        starts.append(job.start)
        return real(function, job, **options)

    monkeypatch.setattr(streaming, "decode_stream", spy)
    return starts


def test_parts_computed_apart_join_up_to_the_whole(watcher, recording, passes):
    clip, reports = as_clip(recording), []
    whole = list(watcher.watch(recording, progress=lambda *report: reports.append(report)))
    duration = vidsample.probe(recording).duration
    assert_covers(whole, 0, duration)
    assert reports[-1] == (duration, duration)

    with ThreadPoolExecutor(2) as threads:
        spans = [(60, None), (30, 60)]
        last, middle = threads.map(lambda span: list(watcher.watch(clip, start=span[0], end=span[1])), spans)
    assert_covers(middle, 30, 60)
    assert torch.allclose(joined(middle + last), joined(whole)[300:], atol=2e-3)
    assert joined(middle).std(0).max() > 0.05

    assert torch.allclose(joined(watcher.watch(clip)), joined(whole), atol=2e-3)
    assert len(passes) == 3  # of the whole, only the first chunk was missing
    assert torch.equal(joined(watcher.watch(clip, start=31.25, end=33)), joined(middle)[13:30])
    assert list(watcher.watch(clip, start=65)) == []
    assert len(passes) == 3


def test_an_interrupted_run_goes_on_where_it_stopped(watcher, recording, passes):
    clip = as_clip(recording)
    items = watcher.watch(clip)
    list(islice(items, 1))
    items.close()
    assert_covers(list(watcher.watch(clip, end=35)), 0, 35)
    assert passes == [0, 20]


def test_a_cached_video_needs_no_network(watcher, tmp_path, monkeypatch):
    clip = as_clip(write(tmp_path / "a.mp4", frames=list(moving_square(30))))
    first = joined(watcher.watch(clip))
    monkeypatch.setattr(streaming, "load_stream", None)
    assert torch.equal(joined(Watcher("motion", watcher.machine).watch(clip)), first)


def test_each_region_is_a_subject_that_sees_only_its_part(watcher, tmp_path):
    frames = moving_square(30)
    clip = as_clip(write(tmp_path / "two.mp4", frames=list(np.concatenate([frames, 0 * frames], 2))))
    regions = {"busy": (0, 0, 0.5, 1), "empty": (0.75, 0, 1, 1)}
    items = list(watcher.watch(clip, Subjects(regions)))
    assert joined(items, "busy").max() > 0.3
    assert joined(items, "empty").max() < 0.05
    alone = watcher.watch(clip, Subjects({"": regions["busy"]}))
    assert torch.equal(joined(alone), joined(items, "busy"))
    with pytest.raises(UserError, match="each needs a name"):
        Subjects({"": (0, 0, 0.5, 1), "b": (0.5, 0, 1, 1)})


def test_ten_hours_without_frames_are_one_gap_and_one_entry(watcher, tmp_path, passes):
    times = [*range(0, 2000, 40), *range(36_002_000, 36_004_000, 40)]
    clip = as_clip(write(tmp_path / "jump.mkv", frames=list(moving_square(100)), milliseconds=times))
    for _ in range(2):
        items = list(watcher.watch(clip))
        assert_covers(items, 0, 36_004)
        assert [item[1:3] for item in items if isinstance(item, Gap)] == [(2, 36_002)]
        assert len(joined(items)) == 40
    assert len(passes) == 1
    assert [item[1:3] for item in watcher.watch(clip, start=600, end=700)] == [(600, 700)]


def test_a_decoder_that_is_lost_leaves_a_gap_which_is_not_cached(watcher, recording, monkeypatch):
    real = streaming.decode_stream

    def crashing(*arguments, **options):
        yield from islice(real(*arguments, **options), 2)
        yield Unreadable("the decoder crashed")

    clip = as_clip(recording)
    with monkeypatch.context() as patch:
        patch.setattr(streaming, "decode_stream", crashing)
        items = list(watcher.watch(clip))
    assert items[-1] == Gap("", 5, vidsample.probe(recording).duration, "the decoder crashed")
    assert len(joined(watcher.watch(clip, end=10))) == 100


def test_a_file_that_is_no_video_raises(watcher, tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    with pytest.raises(vidsample.VideoError, match="not a video file"):
        list(watcher.watch(as_clip(tmp_path / "text.mp4")))


@pytest.mark.parametrize("fps", [4, 25])
def test_pushed_frames_give_the_features_of_the_whole_array_within_two_seconds(here, fps):
    watcher = Watcher(load_stream("fast", pretrained=False), Machine.choose(Hardware(precision="float32")))
    frames = moving_square(3 * fps + 1)
    live, chunks, buffer = watcher.live(fps), [], np.empty_like(frames[0])
    for number, frame in enumerate(frames):
        buffer[:] = frame
        chunks += live.push(buffer)
        assert number / fps - (chunks[-1].end if chunks else 0) < 2
    chunks += live.finish()
    assert_covers(chunks, 0, len(frames) / fps)
    assert torch.allclose(joined(chunks), joined(watcher.watch(frames, fps=fps)), atol=2e-3)


def test_a_small_subject_is_measured_and_followed_alike_in_any_part(watcher, tmp_path, recording):
    frames = np.full((330, 96, 96, 3), 40, np.uint8)
    for i, frame in enumerate(frames):
        x, y = round(43 + 40 * np.sin(i / 25)), round(43 + 40 * np.cos(i / 31))
        frame[y : y + 9, x : x + 9] = 220
    path = write(tmp_path / "small.mp4", frames=list(frames), milliseconds=range(0, 66000, 200), framerate=5)
    clip = as_clip(path)
    assert watcher.fitted(Subjects(), [(as_clip(recording), [(1, 4)])]).zoom == 1
    subjects = watcher.fitted(Subjects(), [(clip, [(1, 4), (20, 20)])])
    assert 0.15 < subjects.zoom < 0.35
    assert watcher.fitted(subjects, []) == subjects

    part = joined(watcher.watch(clip, subjects, start=60))
    assert torch.allclose(part, joined(watcher.watch(path, subjects))[600:], atol=2e-3)
    assert not torch.allclose(part, joined(watcher.watch(clip, start=60)), atol=0.1)
