"""Damaged recordings in `runner check`, and in the windows of a clip backbone."""

import json

import pytest
import torch

import damaged_videos as dv
import painted_videos as pv
import vidsample
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.datasets.reading import Decoded, _Request, decode_clips
from runner.datasets.workers import Unreadable
from runner.models.streaming_frames import Gap
from runner.models.streaming_windows import window_stream
from runner.params import Decoding


class FirstFrames:
    """An embedder whose feature for a window is the index that its first frame shows."""

    decoding = Decoding()

    def stream(self, clips):
        for one in decode_clips(list(clips), [_Request(25, 64, "frame_skip", "stretch")], self.decoding, 1):
            yield torch.tensor([pv.painted_indices(one.frames[0][:1])]) if isinstance(one, Decoded) else one


def windows_of(path):
    (clip,) = with_digests([Clip(path, path.name, "")])
    duration = vidsample.probe(path).duration
    return list(
        window_stream(FirstFrames(), clip, [(a, min(a + 1, duration)) for a in range(round(duration))])
    )


def test_check_names_the_time_that_is_missing(cli, here):
    (folder := here / "videos" / "walk").mkdir(parents=True)
    dv.sound(folder / "sound.mkv")
    dv.cut_short(dv.sound(folder / "half.mkv"))
    dv.with_hole(dv.sound(folder / "hole.ts"))
    findings = json.loads(cli("check", "videos", "--json", status=1).out)
    assert findings["faults"] == ["videos with gaps"]
    spans = {path: [(gap["start"], gap["end"]) for gap in gaps] for path, gaps in findings["gaps"].items()}
    assert spans == {
        str(folder / "half.mkv"): [pytest.approx((5, 10), abs=0.25)],
        str(folder / "hole.ts"): [pytest.approx((3.2, 7), abs=0.25)],
    }
    assert "to 10.0 s: the file is cut short" in cli("check", "videos", status=1).out


def test_a_lost_frame_splits_no_run_of_windows(here):
    path = dv.with_lost_frame(dv.sound(here / "a.mp4", bf="0"), 124)
    (chunk,) = windows_of(path)
    assert (chunk.start, chunk.end, chunk.features[:, 0].tolist()) == (0, 10, list(range(0, 250, 25)))
    (whole,) = decode_clips([Clip(path, "a", "")], [_Request(250, 8, "frame_skip", "stretch")], Decoding())
    assert whole == Unreadable("the file is damaged: it lists 250 frames, but 249 decode")


def test_no_window_is_embedded_where_there_are_no_frames(here):
    times = [40 * i + 36_000_000 * (i >= 50) for i in range(100)]
    before, gap, after = windows_of(pv.write(here / "jump.mkv", frames=100, milliseconds=times))
    assert gap == Gap("", 2, 36_002, "the recording has no frames here")
    assert [before.features[:, 0].tolist(), after.features[:, 0].tolist()] == [[0, 25], [50, 75]]
    assert (before.end, after.start, after.end) == pytest.approx((2, 36_002, 36_004))
