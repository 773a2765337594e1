"""One SGD step on ResNet-50 at 224 pixels, on synthetic frames: the textbook's, and ours with each option.

Every case has the same precision, memory layout and episode, and they take turns, so that all meet the same
disturbances. Memory is what the forward pass keeps for the backward pass.
"""

from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from typing import Any

from measuring import QUICK, fastest, print_table

# isort: split
import torch
import torchvision
from torch.nn import functional as F

import fewshot
from fewshot_oracle import textbook_trx
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.machine import Machine
from runner.models.networks import FewShotNet
from runner.models.pixels import Placement
from runner.params import FewShotModel, Hardware
from runner.training.episodic import EpisodicTask
from runner.training.loop import Trainer
from runner.training.task import Sample

MACHINE = Machine.choose().claim()
# The paper's episode on a GPU. A CPU gets 80 frames of its 400, so that the run takes about two minutes.
SIZE, CROP = (32, 32) if QUICK else (256, 224)
WAY, SHOT = 2 if QUICK else 5, 5 if MACHINE.device.type == "cuda" else 1
LABELS = torch.arange(WAY).repeat_interleave(SHOT)
PLAIN = {"me": False, "ifme": False}
SPATIAL = PLAIN | {"spatial": ["layer1", "layer2", "layer3", "layer4"]}


def textbook_step() -> Callable[[], object]:
    """torchvision's ResNet with channels last, under autocast, and a head that builds every tuple."""
    device = MACHINE.device
    resnet, head = torchvision.models.resnet50(), fewshot.TRX(2048).to(device)
    resnet.fc = torch.nn.Identity()
    resnet.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD([*resnet.parameters(), *head.parameters()], lr=1e-6)
    frames, labels = torch.rand(16 * WAY * SHOT, CROP, CROP, 3).to(device).movedim(-1, 1), LABELS.to(device)

    def step() -> float:
        with MACHINE.autocast():
            support, query = resnet(frames).view(2, -1, 8, 2048)
            loss = F.cross_entropy(textbook_trx(head, support, labels, query), labels, reduction="sum")
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def our_step(network: dict[str, Any], *, checkpointing: bool = False) -> Callable[[], object]:
    """From uint8 frames on the host, so cropping and normalising count too."""
    train = {"way": WAY, "shot": SHOT, "queries": SHOT, "episodes_per_step": 1, "lr": 1e-6}
    settings = {"input": {"size": SIZE, "crop": CROP}, "network": {"weights": None} | network, "train": train}
    model = FewShotModel.model_validate(settings)
    machine = Machine.choose(Hardware(checkpointing=checkpointing, compile=False))
    clips = [Clip(Path(), "", str(number % WAY)) for number in range(50)]
    store, split = FrameStore(Path(), model.input), Split(clips, clips, [], "listed")
    task = EpisodicTask(FewShotNet(model), split, store, model.train, machine)
    trainer = Trainer(task, model.train, machine)
    frames = torch.randint(256, (2 * WAY * SHOT, 8, SIZE, SIZE, 3), dtype=torch.uint8)
    sample = Sample(frames, [Placement(0, 0)] * len(frames), LABELS.repeat(2))
    return lambda: trainer.step(0, repeat(sample))


def gigabytes_kept(step: Callable[[], object]) -> float:
    """Runs the step once, which also warms it up."""
    sizes: dict[int, int] = {}

    def count(tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage()
        sizes[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        step()
    return sum(sizes.values()) / 1e9


if __name__ == "__main__":
    steps = {
        "textbook, no modules": textbook_step(),
        "no modules": our_step(PLAIN),
        "ME and IFME": our_step({}),
        "spatial after 4 stages, r = 16": our_step(SPATIAL),
        "spatial after 4 stages, r = 4": our_step(SPATIAL | {"reduction": 4}),
        "ME and IFME, checkpointing": our_step({}, checkpointing=True),
    }
    memory = [gigabytes_kept(step) for step in steps.values()]
    times = fastest(*steps.values(), rounds=1 if QUICK else 3)
    print(f"\n{16 * WAY * SHOT} frames on {MACHINE.describe()['hardware']}, in {MACHINE.precision}")
    print_table(
        ["step", "seconds", "GB kept", "speed against the textbook", "time against no modules"],
        [
            [name, f"{time:.2f}", f"{kept:.1f}", f"{times[0] / time:.2f}x", f"{time / times[1] - 1:+.0%}"]
            for name, time, kept in zip(steps, times, memory, strict=True)
        ],
    )
