"""Every path that a GPU takes: its speed against its goal, and its numbers against the CPU's in float32.

python benchmarks/gpu.py [--quick]

It needs no data, and downloads the built-in models. It exits with 1 if a path's numbers differ. Without a GPU
it compares the CPU's fastest precision with float32. `--quick` takes tiny networks and inputs instead.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from measuring import QUICK, fastest, print_table

# isort: split
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector

import fewshot
import lite3d
import motionexcite
import vidsample
from motionexcite.streams.loading import load_stream
from runner.datasets.clips import Clip
from runner.datasets.demo import write_video
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.machine import Machine
from runner.models import words
from runner.models.encoder import Encoder, to_cpu
from runner.models.networks import FewShotNet
from runner.models.pixels import Placement
from runner.models.streaming import Watcher
from runner.params import FewShotModel, Hardware, Input
from runner.training.episodic import EpisodicTask
from runner.training.loop import Trainer
from runner.training.task import Sample
from tiny_siglip import SIZE, write_tiny_siglip

MOST_DIFFERENCE = 0.1  # of the CPU's length. Half precision gives a few hundredths, and a fault about 1
WAY, STREAM = 5, "fast" if QUICK else "default"


class Job(NamedTuple):
    """Work on one machine. `run` returns its numbers, and does `units` of what its goal counts."""

    run: Callable[[], Tensor]
    units: float = 1


def pictures(*shape: int) -> Tensor:
    """uint8 (..., T, S, S, 3): smooth noise that drifts, so that it has both edges and motion."""
    *clips, frames, side = shape
    noise = torch.rand(int(np.prod(clips)), 3, 12, 12, generator=torch.Generator().manual_seed(0))
    first = (255 * F.interpolate(noise, side, mode="bilinear")).byte().movedim(1, -1)
    return torch.stack([first.roll(step, 2) for step in range(frames)], 1).view(*shape, side, 3)


def flat(named: dict[str, Tensor]) -> Tensor:
    """All descriptors as one vector, in which each has the same length."""
    return torch.cat([F.normalize(part.flatten().float(), dim=0) for _, part in sorted(named.items())])


def stream(machine: Machine, full: bool) -> Job:
    backbone = load_stream(STREAM, pretrained=not QUICK).for_inference(machine.device, machine.precision)
    frames = pictures(300 if full else 10, backbone.size)
    return Job(lambda: flat(backbone.start().push(frames)), len(frames) / backbone.fps)


def embedding(backbone: torch.nn.Module, machine: Machine, full: bool) -> Job:
    encoder = Encoder(backbone, Input(), machine)
    clips = [[pictures(one.count, one.size).numpy() for one in encoder.inputs]] * (
        encoder.batch if full else 1
    )
    return Job(lambda: flat(to_cpu(encoder.run(encoder.upload(clips)))), len(clips))


def clips(machine: Machine, full: bool) -> Job:
    tiny = partial(motionexcite.load_backbone, "timm/test_vit", weights=None, size=64, motion_frames=4)
    return embedding(tiny() if QUICK else motionexcite.load_backbone("default"), machine, full)


def names(machine: Machine, full: bool) -> Job:
    if not QUICK:
        return embedding(motionexcite.load_backbone(**words.BACKBONE), machine, full)
    with TemporaryDirectory() as folder:
        write_tiny_siglip(Path(folder))
        return embedding(motionexcite.load_backbone("siglip", weights=folder, size=SIZE), machine, full)


def head(name: str, machine: Machine, full: bool) -> Job:
    """5-way 5-shot episodes over as many clips as UCF101's test classes have, with their encoding."""
    count, width = (2745, 2048) if full else (60, 64)
    model = fewshot.TRX(width, softmax="per_shot") if name == "hme" else fewshot.Ridge()
    features = torch.randn(count, 8, width, generator=torch.Generator().manual_seed(0))
    features = (features if name == "hme" else features.mean(1)).to(machine.device)
    sampler = fewshot.EpisodeSampler(np.arange(count) % (21 if full else 6), way=WAY, shot=5)

    def run() -> Tensor:
        episodes = sampler.draw(10_000 if full else 20)
        logits = fewshot.Evaluator(model.to(machine.device), features).logits(episodes).cpu()
        return logits - logits.mean(-1, keepdim=True)

    return Job(run)


def episode(network: dict[str, Any], machine: Machine, full: bool) -> Job:
    """One step of training, from uint8 frames on the host. Its numbers are the changes of the weights."""
    shot, size, crop = (5, 256, 224) if full else (1, 64, 64 if QUICK else 56)
    train = {"shot": shot, "queries": shot, "episodes_per_step": 1, "lr": 1e-6 if full else 0.1}
    network = network if full else network | {"head": "prototypes"}  # dropout differs between devices
    settings = {"input": {"size": size, "crop": crop}, "network": {"weights": None} | network, "train": train}
    model = FewShotModel.model_validate(settings)
    listed = [Clip(Path(), "", str(number % WAY)) for number in range(50)]
    split, store = Split(listed, listed, [], "listed"), FrameStore(Path(), model.input)
    trainer = Trainer(
        EpisodicTask(FewShotNet(model), split, store, model.train, machine), model.train, machine
    )
    frames, labels = pictures(2 * WAY * shot, 8, size), torch.arange(WAY).repeat_interleave(shot).repeat(2)
    sample = Sample(frames, [Placement(0, 0)] * len(frames), labels)
    weights = [weight for weight in trainer.task.net.parameters() if weight.requires_grad]

    def run() -> Tensor:
        before = parameters_to_vector(weight.contiguous() for weight in weights).detach()
        trainer.step(0, repeat(sample))
        return (parameters_to_vector(weight.contiguous() for weight in weights).detach() - before).cpu()

    return Job((lambda: torch.tensor(trainer.step(0, repeat(sample))["loss"])) if full else run)


def lite3dcnn(machine: Machine, full: bool) -> Job:
    """The forward and backward pass of a batch. Its numbers are the logits."""
    network, batch = lite3d.Lite3DCNN(10).eval().to(machine.device), 32 if full else 2
    frames = torch.rand(batch, *lite3d.CLIP_SHAPE, generator=torch.Generator().manual_seed(0))

    def run() -> Tensor:
        with machine.autocast():
            logits = network(frames.to(machine.device)).float()
        logits.logsumexp(1).mean().backward()
        return logits.detach().cpu()

    return Job(run)


HME_NET = {"backbone": "resnet18"} if QUICK else {}
ADAPTERS = {
    "backbone": "timm/test_vit" if QUICK else "timm/vit_small_patch14_dinov2.lvd142m",
    "adapters": [{"module": module, "after": "block5"} for module in ("me", "spatial")],
    "lora": {"stages": "block6"},
}
# Each path, what is timed, and its goal on an H100 in ms.
PATHS: list[tuple[str, Callable[[Machine, bool], Job], float | None]] = [
    ("`default`, a clip", clips, 4),
    ("`default`, a second of a stream", stream, None),
    ("names, a clip", names, None),
    ("`hme`, 10,000 episodes", partial(head, "hme"), 1500),
    ("`ridge`, 10,000 episodes", partial(head, "ridge"), 1500),
    ("HME-Net, a training episode", partial(episode, HME_NET), 80),
    ("adapters and LoRA, a training episode", partial(episode, ADAPTERS), None),
    ("Lite-3DCNN, a training batch", lite3dcnn, None),
]


def seeded(make: Callable[[Machine, bool], Job], machine: Machine, full: bool) -> Job:
    torch.manual_seed(0)
    return make(machine, full)


def watching(machine: Machine) -> list[str]:
    """A 720p video through `default`'s stream, against decoding it alone."""
    seconds, shape = (2, (72, 128)) if QUICK else (60, (720, 1280))
    watcher = Watcher(load_stream(STREAM, pretrained=not QUICK), machine)
    with TemporaryDirectory() as scratch:
        video = Path(scratch, "video.mp4")
        picture = pictures(1, shape[1])[0, : shape[0]].numpy()
        write_video(video, (np.roll(picture, step, 1) for step in range(25 * seconds)), 25)
        size = (watcher.backbone.size,) * 2
        decoding, whole = fastest(
            lambda: sum(1 for _ in vidsample.read_stream(video, watcher.fps, size)),
            lambda: sum(1 for _ in watcher.watch(Clip(video, video.name, ""))),
            rounds=2,
        )
    return [
        "watching 720p, a second",
        f"{1000 * whole / seconds:.1f}",
        f"{1000 * decoding / seconds:.1f}, decoding alone",
        "",
    ]


def main() -> int:
    started = time.monotonic()
    plain = Machine.choose(Hardware(device="cpu", precision="float32", compile=False))
    eager = Machine.choose(Hardware(compile=False)).claim()
    exact = Machine.choose(Hardware(precision="float32", compile=False))
    is_gpu = eager.device.type != "cpu"
    timed = Machine.choose(Hardware(compile=is_gpu))
    rows, wrong = [], []
    for name, make, goal in PATHS:
        # The gradients of a random network are chaotic in half precision.
        checked = exact if "training episode" in name else eager
        expected, found = (seeded(make, machine, False).run() for machine in (plain, checked))
        difference = float((found - expected).norm() / expected.norm())
        wrong += [] if difference <= MOST_DIFFERENCE else [name]
        job = seeded(make, timed, is_gpu and not QUICK)
        (seconds,) = fastest(job.run, rounds=1 if QUICK else 6)  # each run ends with a copy to the host
        rows.append([name, f"{1000 * seconds / job.units:.1f}", goal or "", f"{difference:.1e}"])
    rows.append(watching(timed))
    sizes = "full" if is_gpu and not QUICK else "small"
    hardware, seconds = timed.describe()["hardware"], time.monotonic() - started
    print(f"\n{hardware}, {timed.precision}, {sizes} sizes, in {seconds:.0f} s")
    print_table(["job", "ms", "goal on an H100", "difference from the CPU in float32"], rows)
    if wrong:
        print(f"\nThese differ from the CPU by more than {MOST_DIFFERENCE}: {'; '.join(wrong)}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
