import errno
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import vidsample
from runner import UserError
from runner.datasets import reading
from runner.datasets.loading import load_dataset
from runner.datasets.workers import Unreadable
from runner.files import cache_dir
from runner.machine import Machine
from runner.models import embedding, encoder
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedder
from runner.models.networks import FewShotNet
from runner.models.record import ModelRecord
from runner.params import Data, FewShotModel, Hardware, Input

INPUT = {"frames": 4, "size": 20, "crop": 16}
PLUGIN = """
from torch import nn
import {name}_helper as helper

class Backbone(nn.Module):
    def forward(self, clips):
        return helper.GAIN * clips.flatten(2)
"""


def model(backbone="tiny_project:Backbone", seed=0, **input):
    torch.manual_seed(seed)
    network = {"backbone": backbone, "head": "prototypes"}
    settings = FewShotModel.model_validate({"input": INPUT | input, "network": network})
    return Checkpoint(
        ModelRecord(name="tiny", model=settings, input=settings.input), FewShotNet(settings).eval()
    )


def embedder(checkpoint=None, precision="float32"):
    machine = Machine.choose(Hardware(device="cpu", precision=precision, workers=1))
    return Embedder(checkpoint or model(), machine)


def clips_in(folder):
    return load_dataset(Data(videos=str(folder))).clips


@pytest.fixture
def computed(monkeypatch):
    """Gives the number of clips that went through a backbone since it was last asked. Batches hold two."""
    sizes, run = [], encoder.Encoder.run
    monkeypatch.setattr(encoder.Encoder, "run", lambda self, one: sizes.append(len(one[0])) or run(self, one))
    monkeypatch.setattr(encoder, "_CPU_PIXELS", 2 * 4 * 16 * 16)
    return lambda: sum(sizes.pop() for _ in list(sizes))


@pytest.fixture
def windows(videos):
    clip = clips_in(videos)[0]
    step = vidsample.probe(clip.path).duration / 8
    return [replace(clip, name=str(n), start=n * step, end=(n + 3) * step) for n in range(6)]


def test_features_are_kept_until_something_they_depend_on_changes(videos, demo_videos, computed):
    def cost(*arguments):
        embedder(*arguments).embed(clips_in(videos))
        return computed()

    assert [cost(), cost(), cost(None, "bfloat16"), cost(model(size=24)), cost(model(seed=1))] == [
        12,
        0,
        12,
        12,
        12,
    ]
    shutil.copy(next(demo_videos.glob("*/up/*")), videos / "left/00.mp4")
    assert cost() == 1


def test_windows_get_their_own_frames_in_order_over_several_jobs(windows, computed, monkeypatch):
    monkeypatch.setattr(reading, "_JOB_BYTES", 4 * 3 * 4 * 20 * 20)
    windows += [
        replace(windows[0], start=900, end=901),
        windows[1],
        replace(windows[1], region=(0, 0, 0.5, 1)),
    ]
    found = list(embedder().stream(windows))
    assert computed() == 7
    assert "the video lasts" in found.pop(6).cause
    del windows[6]
    for clip, features, cached in zip(windows, found, embedder().stream(windows), strict=True):
        stretch = {"start": clip.start, "end": clip.end, "region": clip.region}
        frames = vidsample.read_clip(clip.path, vidsample.TSN(4), (20, 20), **stretch)
        torch.testing.assert_close(features, model().net.embed(torch.from_numpy(frames)[None]))
        assert torch.equal(features, cached)
    assert computed() == 0


def test_a_run_that_is_cut_short_goes_on_where_it_stopped(windows, computed):
    stream = embedder().stream(windows)
    for _ in range(3):
        next(stream)
    assert computed() == 4
    embedder().embed(windows)
    assert computed() == 2


def test_unreadable_clips_leave_no_gaps_in_the_rows(videos):
    (videos / "left/01.mp4").write_bytes(b"no video")
    own = embedder()
    with pytest.raises(UserError, match=r"left/01\.mp4"):
        own.embed(clips := clips_in(videos))
    own.decoding = own.decoding.model_copy(update={"skip_unreadable": True})
    found = own.embed(clips)
    assert (len(found.clips), list(found.unreadable)) == (11, ["left/01.mp4"])
    assert torch.equal(
        found.features, torch.cat([one for one in own.stream(clips) if not isinstance(one, Unreadable)])
    )


def test_arrays_and_file_objects_give_the_features_of_the_file(videos):
    clip, own = replace(clips_in(videos)[0], region=(0, 0, 0.5, 1)), embedder()
    with clip.path.open("rb") as file:
        torch.testing.assert_close(own.of_source(file, region=clip.region), own.embed([clip]).features)
    frames = vidsample.read_clip(clip.path, vidsample.TSN(4), (20, 20))
    torch.testing.assert_close(own.of_source(frames), own.embed(clips_in(videos)[:1]).features)


def test_a_video_that_is_replaced_while_it_is_embedded_is_not_cached(videos, capsys):
    clips, original = clips_in(videos), (videos / "left/00.mp4").read_bytes()
    shutil.copy(videos / "right/00.mp4", videos / "left/00.mp4")
    features = embedder().embed(clips).features
    assert torch.allclose(features[0], features[4])
    assert "changed while it was being read" in " ".join(capsys.readouterr().err.split())
    (videos / "left/00.mp4").write_bytes(original)
    features = embedder().embed(clips_in(videos)).features
    assert not torch.allclose(features[0], features[4])


def test_only_a_new_version_of_the_features_computes_them_again(windows, computed, monkeypatch):
    embedder().embed(windows)
    assert computed() == 6
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    embedder().embed(windows)
    assert computed() == 0
    monkeypatch.setattr(embedding, "FEATURES_VERSION", embedding.FEATURES_VERSION + 1)
    embedder().embed(windows)
    assert computed() == 6


def test_only_a_copy_to_cuda_goes_on_in_the_background(monkeypatch):
    own, options = embedder().encoder, []
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, **given: options.append(given))
    monkeypatch.setattr(own, "_device", torch.device("mps"))
    own.upload([[np.zeros((4, 20, 20, 3), np.uint8)]])
    assert options == [{"non_blocking": False}]


def test_a_plugins_features_follow_the_modules_it_imports_but_not_their_comments(videos, computed):
    def features(helper):
        Path("edited_helper.py").write_text(helper)
        for name in ("edited", "edited_helper"):
            sys.modules.pop(name, None)
        return embedder(model("edited:Backbone")).embed(clips_in(videos)).features

    Path("edited.py").write_text(PLUGIN.format(name="edited"))
    first = features("GAIN = 1")
    assert computed() == 12
    features("GAIN = 1  # as it was")
    assert computed() == 0
    assert torch.equal(features("GAIN = 16"), 16 * first)


DAMAGE = {
    "empty": lambda file: file.write_bytes(b""),
    "garbage": lambda file: file.write_bytes(b"garbage" * 999),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-4]),
    "one bit": lambda file: file.write_bytes((data := file.read_bytes())[:-1] + bytes([data[-1] ^ 1])),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_the_cache_costs_one_clip(windows, computed, damage):
    expected = embedder().embed(windows).features
    DAMAGE[damage](next(cache_dir().glob("features/*/*")))
    computed()
    torch.testing.assert_close(embedder().embed(windows).features, expected)
    assert computed() == 1
    embedder().embed(windows)
    assert computed() == 0


@pytest.mark.parametrize("cause", [errno.EACCES, errno.ENOSPC])
def test_a_read_only_or_full_cache_costs_only_time(windows, monkeypatch, capsys, cause):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(cause, "it can't be written")))
    features = embedder().embed([*windows, windows[0]]).features
    torch.testing.assert_close(features[-1], features[0])
    assert capsys.readouterr().err.count("without the cache") == 1


def test_trx_input_takes_frames_and_pixels_as_its_code_does():
    """Of 20 frames, linspace(1, 18, 8), rounded down. The short side is 256; the middle 224 stay."""
    frames = np.zeros((20, 256, 400, 3), np.uint8)
    frames[:, 16:240, 88:312] = np.arange(1, 21)[:, None, None, None]
    input = Input.model_validate("trx")
    seen = encoder.Encoder(torch.nn.Identity(), input, Machine.choose(Hardware(device="cpu")))
    pixels = seen(reading.read_source(frames, seen.inputs)[0][None])
    chosen = torch.tensor([1, 3, 5, 8, 10, 13, 15, 18]) + 1
    torch.testing.assert_close(pixels, (chosen / 255).view(1, 8, 1, 1, 1).expand(1, 8, 3, 224, 224))
