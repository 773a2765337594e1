"""Golden numbers, which force a version to rise whenever watching a recording or counting cycles changes.

If a test here fails because you meant to change the numbers, raise the version, and add an entry for it.
"""

import av
import numpy as np
import pytest
import torch

from motionexcite.streams.loading import load_stream
from runner.datasets.clips import Clip
from runner.machine import Machine
from runner.models import streaming
from runner.params import Decoding, Hardware
from runner.prediction import cycles

# By the versions of reading and of streams: the zoom, and five projections of the features.
WATCHED = {(1, 2): [0.397, 0.0298, -0.1712, -0.0895, 0.1395, 0.034]}
CYCLES = {1: [1.066, 2.128, 3.233, 4.405, 5.623, 6.87]}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A lossless video of a small disc that bobs faster and faster as it crosses a wall."""
    path, (y, x) = tmp_path_factory.mktemp("golden") / "clip.mkv", np.mgrid[:144, :192]
    wall = 110 + 30 * np.sin(x / 5) * np.cos(y / 7)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("ffv1", rate=25, width=192, height=144, pix_fmt="bgr0")
        for t in range(150):
            u, v = x - 40 - t * 0.7, y - 70 - 8 * np.sin(t / 4 + t * t / 3000)
            grey = np.where(u * u + v * v < 150, 130 + 100 * np.sin(u / 3) * np.cos(v / 4), wall)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(grey.round().astype(np.uint8), "gray")))
        video.mux(stream.encode())
    return Clip(path, path.name, "")


def test_a_followed_subject_gives_the_features_of_its_version(here, clip):
    watcher = streaming.Watcher("motion", Machine.choose(Hardware(device="cpu", precision="float32")))
    subjects = watcher.fitted(streaming.Subjects(), [(clip, [(0, 6)])])
    chunks = [torch.cat(list(chunk.features.values()), dim=1) for chunk in watcher.watch(clip, subjects)]
    flat = torch.cat(chunks).double().flatten()
    waves = torch.sin(torch.arange(len(flat)) * torch.arange(1.1, 6).double().sqrt()[:, None])
    found = [subjects.zoom, *(waves @ flat / flat.norm()).tolist()]
    golden = WATCHED[streaming._READING_VERSION, load_stream("motion").version]
    assert found == pytest.approx(golden, abs=5e-3), "raise _READING_VERSION, or that of streams"


def test_cycles_are_those_of_their_version(here, clip):
    (run,) = cycles.watch_cycles(clip, Decoding(), throughout=False)
    found = np.nancumsum(run.progress)[24::24].tolist()
    assert found == pytest.approx(CYCLES[cycles.VERSION], abs=0.01), "raise the VERSION of cycles"
