"""A recogniser of format 1 must open in every later release, and give the answers that it gave."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from runner import Recognizer

STORED = Path(__file__).parent / "recognizer1"


def filled(shape, offset):
    """Numbers between 0.1 and 1.1 that follow no pattern."""
    return ((torch.arange(torch.Size(shape).numel()) + offset) ** 2 % 101 / 101 + 0.1).view(shape)


def write_format_1(folder):
    """The stored JSON, and tensors of the stored names and shapes. No code of fewmotion's takes part."""
    shutil.copytree(STORED / "files", folder)
    index = json.loads((folder / "recognizer.json").read_text())
    for file, shapes in json.loads((STORED / "shapes.json").read_text()).items():
        tensors = {name: filled(shape, n) for n, (name, shape) in enumerate(shapes.items())}
        small = {name: (x - 0.6) / 30 for name, x in tensors.items() if name in ("weights", "coefficients")}
        save_file(tensors | small, folder / file)
        index["tensors"][file] = hashlib.sha256((folder / file).read_bytes()).hexdigest()[:24]
    (folder / "recognizer.json").write_text(json.dumps(index))


def answers(recognizer):
    examples, detector = recognizer.taught.examples.support_set, recognizer.taught.detector()
    windows = {name: filled((12, part.shape[1]), 7) for name, part in examples.features.items()}
    verdicts = examples.classify(windows)
    events = detector.events(detector.score(windows), detector.windows.spans(7))
    return {
        "labels": [event.label for event in events],
        "numbers": [
            *examples.logits(windows)[:3, 0].tolist(),
            *verdicts.novelty[:3].tolist(),
            *(number for start, end, _, probability in events for number in (start, end, probability)),
        ],
    }


def test_format_1_still_opens_whole(here):
    write_format_1(here / "old")
    recognizer, expected = Recognizer(model="old"), json.loads((STORED / "answers.json").read_text())
    found = answers(recognizer)
    assert found["labels"] == expected["labels"]
    assert found["numbers"] == pytest.approx(expected["numbers"], rel=1e-3)
    assert "@" in recognizer.checkpoint.record.model.network.backbone_options["parts"][0]["weights"]
