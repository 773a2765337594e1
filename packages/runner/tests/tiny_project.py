"""A project small enough to train in a second, and a user's own backbone and head for it."""

import atexit
import os
import shutil
import subprocess
import sys
from pathlib import Path

import torch
from ruamel.yaml import YAML
from torch import nn

import fewshot
from runner.params import load_params
from runner.pipeline.workspace import Workspace


class Backbone(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(64, 12))

    def forward(self, clips):
        return self.layers(clips.flatten(0, 1)).unflatten(0, clips.shape[:2])


class NearestClip(fewshot.Head):
    def compare(self, support, support_labels, query):
        distance = torch.cdist(query.flatten(1), support.flatten(1))
        return -torch.stack([distance[:, support_labels == n].amin(1) for n in support_labels.unique()], 1)


class Chatty(NearestClip):
    """Writes to standard output as compiled libraries do: past Python, and as the process ends."""

    def __init__(self):
        super().__init__()
        os.write(1, b"connected\n")
        if "LOCAL_RANK" in os.environ:
            atexit.register(os.write, 1, b"closing\n")


def copy_few(demo_videos, folder):
    """Three of the demo's classes in each of train, val and test."""
    for part in ("train", "val", "test"):
        for label in sorted((demo_videos / part).iterdir())[:3]:
            shutil.copytree(label, folder / part / label.name)
    return folder


def merged(base, changes):
    nested = {k: merged(base[k], v) for k, v in changes.items() if isinstance(v, dict) and base.get(k)}
    return base | changes | nested


def write_params(videos, **changes):
    """Writes params.yaml in the current folder, and opens it."""
    train = {"episodes": 8, "episodes_per_step": 2, "way": 3, "shot": 1, "queries": 1, "optimizer": "adam"}
    params = {
        "data": {"videos": str(videos)},
        "fewshot": {
            "input": {"frames": 4, "size": 20, "crop": 16},
            "network": {"backbone": "tiny_project:Backbone", "head_options": {"width": 8}},
            "train": train | {"validate_every": 4, "validation_episodes": 10},
        },
        "models": changes.pop("models", {"hme": {}}),
        "evaluate": {"way": 3, "shots": [1, 2], "episodes": 20},
        "hardware": {"device": "cpu", "precision": "float32"},
    }
    yaml = YAML(typ="safe")
    yaml.sort_base_mapping_type_on_output = False
    with Path("params.yaml").open("wb") as file:
        yaml.dump(merged(params, changes), file)
    return Workspace(load_params())


def environment():
    """For a new process, which finds this module and the environment's commands."""
    found = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    modules = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PATH": found, "PYTHONPATH": modules, "COLUMNS": "200"}


def run(*command, status=0):
    done = subprocess.run(command, env=environment(), capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done
