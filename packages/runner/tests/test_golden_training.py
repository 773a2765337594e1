"""Small runs whose numbers stand for what training computes.

Users' trained models are kept for as long as TRAINING_VERSION stays, so a change that moves these numbers
must raise it. The numbers of a version are never edited: for a new one, the failing test prints the entry to
add to golden/training.json.

The runs hold on any CPU: their frames are lossless, their steps are too small to amplify rounding errors, and
their dropout doesn't go through MKL's generator.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from runner.datasets.clips import Clip
from runner.datasets.prepared import FRAMES_VERSION, FrameStore
from runner.machine import Machine
from runner.params import Input
from runner.training.episodic import EpisodicTask
from runner.training.run import starting_network, train_model
from runner.training.supervised import SupervisedTask
from runner.training.version import TRAINING_VERSION
from tiny_project import write_params

GOLDEN = Path(__file__).parent / "golden/training.json"
SGD = {"optimizer": "sgd", "lr": 1e-3, "momentum": 0.5, "weight_decay": 0.1, "label_smoothing": 0.1}
EPISODES = {"queries": 2, "validate_every": 1000, "validation_episodes": 10}
RESNET = {"backbone": "resnet18", "width": 4, "reduction": 2, "spatial": ["layer1"], "head": "trx"}
SMALL = {"frames": 2, "size": 20, "crop": 16}
RUNS = {
    "cosine": {"train": SGD | EPISODES | {"episodes": 80, "schedule": "cosine", "backbone_lr": 3e-4}},
    "adamw": {
        "network": {"head": "otam", "head_options": {}},
        "train": EPISODES
        | {"episodes": 12, "episodes_per_step": 3, "optimizer": "adamw", "weight_decay": 0.5}
        | {"freeze_batchnorm": True},
    },
    "resnet": {
        "input": {"frames": 3, "size": 20, "crop": 18},
        "network": RESNET,
        "train": SGD | EPISODES | {"episodes": 2, "freeze_batchnorm": True},
    },
    "lite3d": {
        "task": "supervised",
        "classes": 2,
        "split": "clips",
        "train": SGD | {"epochs": 1, "batch_size": 2, "augment": True},
    },
    "pretrain": {
        "test_classes": "keep",
        "input": SMALL,
        "network": {"backbone": "tiny_project:Backbone"},
        "train": SGD | {"epochs": 2, "batch_size": 8},
    },
}


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    """Folders of 8 frames, 4 to a class: 9 classes 20 pixels wide, and 2 that are 32 wide for Lite-3DCNN."""
    root = tmp_path_factory.mktemp("patterns")
    for side, labels in ((20, 9), (32, 2)):
        y, x, channel = np.ogrid[:side, :side, :3]
        for label, clip in np.ndindex(labels, 4):
            part = ("train", "val", "test")[label % 3] if side == 20 else ""
            (folder := root / str(side) / part / f"class{label}" / str(clip)).mkdir(parents=True)
            for frame in range(8):
                pixels = (x + frame * (label - 4)) * (3 + channel) + y * (2 + label) + 29 * clip * channel
                Image.fromarray((pixels % 256).astype(np.uint8)).save(folder / f"{frame}.png")
    return root


def expected(kind, version, found):
    stored = json.loads(GOLDEN.read_text())[kind].get(str(version), {})
    assert found.keys() <= stored.keys(), f"add to {GOLDEN.name}, under {kind} {version}: {json.dumps(found)}"
    return next(stored[name] for name in found)


def sketch(tensors):
    """16 fixed projections, which keep the length of a vector and of its errors."""
    flat = torch.cat([tensor.detach().flatten().double() for tensor in tensors]).numpy()
    return np.array([flat @ np.sin(np.arange(len(flat)) * (1.1 + number) ** 0.5) for number in range(16)])


@pytest.mark.parametrize("name", RUNS)
def test_training_gives_the_numbers_of_its_version(here, patterns, monkeypatch, name):
    if name == "pretrain" and sys.platform == "win32":
        pytest.skip("its split goes by the files' bytes, and Pillow writes other bytes on Windows")

    def dropout(values, p=0.5, training=True, inplace=False):
        return values * (torch.rand(values.shape) >= p) / (1 - p) if training else values

    monkeypatch.setattr(torch.nn.functional, "dropout", dropout)
    accuracies = []

    def tying(validate):
        return lambda task: accuracies.append(validate(task)) or 50.0  # so that the last weights are kept

    for task in (EpisodicTask, SupervisedTask):
        monkeypatch.setattr(task, "validate", tying(task.validate))
    videos = patterns / ("32" if name == "lite3d" else "20")
    if name == "pretrain":
        workspace = write_params(videos, pretrain=RUNS[name] | {"data": {"videos": str(videos / "train")}})
    else:
        workspace = write_params(videos, models={name: RUNS[name]})
    job, machine = workspace.all_jobs()[0], Machine.choose(workspace.params.hardware)
    trained = train_model(name, job.model, job.split, job.store, machine, Path("trained"))
    torch.manual_seed(0)
    start = starting_network(job.model, len(trained.record.classes))[0].state_dict()
    weights = dict(trained.net.named_parameters())
    found = {
        "start": sketch(start[key] for key in sorted(weights)),
        "update": sketch(weights[key] - start[key] for key in sorted(weights)),
        "statistics": sketch([torch.ones(1), *trained.net.buffers()]),
        "accuracy": np.array([1, *accuracies]),
        "loss": np.array([point["loss"] for point in trained.record.training["curve"][1:]]),
    }
    rounded = {key: [float(f"{value:.6g}") for value in values] for key, values in found.items()}
    for key, golden in expected("training", TRAINING_VERSION, {name: rounded}).items():
        error = np.linalg.norm(found[key] - golden) / np.linalg.norm(golden)
        print(name, key, error)
        assert error < 1e-3, f"the {key} has changed: raise TRAINING_VERSION, or undo the change"


def test_prepared_frames_are_those_of_their_version(here, patterns):
    clip = Clip(patterns / "32/class0/1", "clip", "class0", digest="clip")
    store = FrameStore(Path("frames"), Input(frames=2, size=24, crop=24))
    frames = np.concatenate([store.read(clip), store.read(clip, np.random.default_rng(0))])
    quarters = frames.reshape(4, 2, 12, 2, 12, 3).mean(axis=(2, 4, 5)).flatten()
    golden = expected("frames", FRAMES_VERSION, {"quarters": quarters.round(1).tolist()})
    assert quarters == pytest.approx(golden, abs=1), "raise FRAMES_VERSION and TRAINING_VERSION"
