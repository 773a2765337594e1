"""One SGD step of HME-Net (ResNet-50, 224 pixels), against the textbook's, on synthetic frames and all cores.

Each case runs in its own process, and its memory is that process's peak: on a GPU, torch's own count.
"""

import json
import resource
import sys
from collections.abc import Callable
from itertools import repeat
from pathlib import Path

from measuring import print_table, run, seconds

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
from runner.models.pixels import View
from runner.params import FewShotModel, Hardware
from runner.training.episodic import EpisodicTask
from runner.training.loop import Trainer
from runner.training.task import Sample

CASES = [("textbook", 2), ("fewmotion", 2), ("checkpointing", 2), ("checkpointing", 5)]  # shots, and queries


def textbook_step(shots: int, device: torch.device) -> Callable[[], object]:
    """Float32, eager, every tuple built. It is spared ME and IFME."""
    resnet, head = torchvision.models.resnet50().to(device), fewshot.TRX(2048).to(device)
    resnet.fc = torch.nn.Identity()
    optimizer = torch.optim.SGD([*resnet.parameters(), *head.parameters()], lr=1e-6)
    frames, labels = (
        torch.rand(80 * shots, 3, 224, 224),
        torch.arange(5, device=device).repeat_interleave(shots),
    )

    def step() -> float:
        support, query = resnet(frames.to(device)).view(2, -1, 8, 2048)
        loss = F.cross_entropy(textbook_trx(head, support, labels, query), labels, reduction="sum")
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def our_step(shots: int, machine: Machine) -> Callable[[], object]:
    train = {"shot": shots, "queries": shots, "episodes_per_step": 1, "lr": 1e-6}
    model = FewShotModel.model_validate({"network": {"weights": None}, "train": train})
    clips = [Clip(Path(), "", str(number % 5)) for number in range(50)]
    store, split = FrameStore(Path(), model.input), Split(clips, clips, [], "listed")
    trainer = Trainer(
        EpisodicTask(FewShotNet(model), split, store, model.train, machine), model.train, machine
    )
    frames = torch.randint(256, (10 * shots, 8, 256, 256, 3), dtype=torch.uint8)
    sample = Sample(frames, [View(0, 0)] * len(frames), torch.arange(5).repeat_interleave(shots).repeat(2))
    return lambda: trainer.step(0, repeat(sample))


def measure(kind: str, shots: int) -> tuple[float, float]:
    machine = Machine.choose(Hardware(checkpointing=kind == "checkpointing"))
    step = textbook_step(shots, machine.device) if kind == "textbook" else our_step(shots, machine)
    time = min(seconds(step) for _ in range(2))
    if machine.device.type == "cuda":
        return time, torch.cuda.max_memory_allocated() / 1e9
    return time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 2**-10 * 1e9
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--case"]:
        print(json.dumps(measure(sys.argv[2], int(sys.argv[3]))))
    else:
        found = [json.loads(run(sys.executable, __file__, "--case", *case).output) for case in CASES]
        (slow, large), rows = found[0], []
        for (kind, shots), (time, memory) in zip(CASES, found, strict=True):
            ratios = [f"{slow / time:.1f}x", f"{memory / large:.0%}"] if shots == CASES[0][1] else ["", ""]
            rows.append([kind, 80 * shots, f"{time:.1f}", f"{memory:.1f}", *ratios])
        print_table(["step", "frames", "seconds", "peak GB", "speed", "memory"], rows)
