"""Chooses the motion modules' design, on the validation classes of grid-words. Test classes are never read.

    python tuning/motion_modules.py DATA head=prototypes gates=aligned seed=1  head=hme spatial=stem,layer1

Each `head=` starts another trial, and each trial prints its mean validation accuracy at 5 shots. `Trial` has
the settings. The candidates are written plainly here, so that the package holds only the chosen ones.
`--quick` runs one tiny trial on noise, to check that the script works.
"""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from torch.nn import functional as F

import fewshot
import motionexcite
import vidsample
from motionexcite.kernels.convs import use_matmul
from motionexcite.modules.narrow import narrow_resnet
from runner.allocator import tune_allocator

FRAMES, CHOICES = 8, 4
STAGES = ("stem", "layer1", "layer2", "layer3", "layer4")


class Trial(BaseModel):
    model_config = ConfigDict(extra="forbid")

    head: str = "hme"  # or prototypes
    gates: str = ""  # ME and IFME: "paper", or any of "aligned", "normalized" and "float32"
    spatial: str = ""  # the stages that a spatial module follows
    design: str = "next"  # see Spatial
    narrow: int = 4  # the spatial modules' reduction
    seed: int = 0
    episodes: int = 800
    way: int = 5
    shot: int = 3
    queries: int = 2
    width: int = 16
    size: int = 64
    crop: int = 56
    lr: float = 0.002
    scale: float = 10  # of the prototypes' logits
    normalize: bool = True  # the prototypes' features
    reduction: int = 8  # of ME and IFME
    boost: float = 1  # their learning rate, as a multiple of `lr`


class Gate(nn.Module):
    """ME (offset 1) or IFME (offset 2), with each candidate change switched on or off."""

    def __init__(self, channels: int, reduction: int, offset: int, changes: str) -> None:
        super().__init__()
        narrow, self.offset, self.exact = channels // reduction, offset, "float32" in changes
        self.squeeze = nn.Conv2d(channels, narrow, 1, bias=False)
        self.align = nn.Conv2d(narrow, narrow, 3, padding=1, groups=narrow, bias=False)
        self.norm = nn.BatchNorm1d(narrow) if "normalized" in changes else nn.Identity()
        self.expand = nn.Linear(narrow, channels, bias=False)
        nn.init.zeros_(self.expand.weight)
        if "aligned" in changes:
            nn.init.dirac_(self.align.weight, groups=narrow)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=not self.exact and torch.is_autocast_enabled("cpu")):
            z = self.squeeze(x.float() if self.exact else x)
            now, later = (maps.mean((2, 3)).unflatten(0, (-1, FRAMES)) for maps in (z, self.align(z)))
            if self.offset == 1:
                motion = F.pad(later[:, 1:] - now[:, :-1], (0, 0, 0, 1))
            else:
                motion = torch.cat([later[:, 2:], later[:, -2:]], dim=1) - now
            gate = self.expand(self.norm(motion.flatten(0, 1))).sigmoid() - (0.5 if self.offset == 1 else 0)
            return torch.addcmul(x, x, gate.to(x.dtype)[..., None, None])


class Spatial(nn.Module):
    """x + expand(ReLU(BatchNorm(differences of the squeezed maps))).

    `design` lists the differences: to the "next" frame and the "previous" one.
    With "mix", a dense 3x3 convolution combines them; without, a depthwise one aligns each frame.
    """

    def __init__(self, channels: int, reduction: int, design: str) -> None:
        super().__init__()
        narrow, self.mixed = max(8, channels // reduction), "mix" in design
        self.kinds = [kind for kind in ("next", "previous") if kind in design]
        wide = narrow * len(self.kinds)
        self.squeeze = nn.Conv2d(channels, narrow, 1, bias=False)
        self.conv = nn.Conv2d(wide, wide, 3, padding=1, groups=1 if self.mixed else wide, bias=False)
        self.norm = nn.BatchNorm2d(wide)
        self.expand = nn.Conv2d(wide, channels, 1, bias=False)
        nn.init.zeros_(self.expand.weight)
        if not self.mixed:
            nn.init.dirac_(self.conv.weight, groups=wide)

    def forward(self, x: Tensor) -> Tensor:
        z = self.squeeze(x).movedim(1, -1).unflatten(0, (-1, FRAMES))  # (B, T, H, W, C)
        others = torch.cat([self._other(z, kind) for kind in self.kinds], dim=-1)
        others, now = (m.flatten(0, 1).movedim(-1, 1) for m in (others, torch.cat([z] * len(self.kinds), -1)))
        motion = self.conv(others - now) if self.mixed else self.conv(others) - now
        return x + self.expand(self.norm(motion).relu())

    def _other(self, z: Tensor, kind: str) -> Tensor:
        if kind == "previous":
            return torch.cat([z[:, :1], z[:, :-1]], dim=1)
        return torch.cat([z[:, 1:], z[:, -1:]], dim=1)


def build(trial: Trial) -> tuple[nn.Module, fewshot.Head]:
    resnet = narrow_resnet(motionexcite.load_resnet("resnet18"), trial.width)
    resnet.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
    layers: list[nn.Module] = []
    for stage, channels in zip(STAGES, np.array([1, 1, 2, 4, 8]) * trial.width, strict=True):
        layers.append(resnet.get_submodule(stage))
        if stage in trial.spatial:
            layers.append(Spatial(int(channels), trial.narrow, trial.design))
        if trial.gates and stage in STAGES[3:]:
            layers.append(Gate(int(channels), trial.reduction, STAGES.index(stage) - 2, trial.gates))
    backbone = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Unflatten(0, (-1, FRAMES)))
    use_matmul(backbone)
    if trial.head == "hme":
        head: fewshot.Head = fewshot.TRX(8 * trial.width, width=128, length=10)
    else:
        head = fewshot.Prototypes(normalize=trial.normalize, scale=trial.scale)
    return backbone.to(memory_format=torch.channels_last), head


@cache
def read_clips(data: Path | None, part: str, size: int) -> tuple[Tensor, list[str]]:
    """uint8 (clips, FRAMES * CHOICES, size, size, 3), and each clip's class. Without `data`, noise."""
    if data is None:
        return torch.randint(256, (50, FRAMES * CHOICES, size, size, 3), dtype=torch.uint8), list(
            "abcde"
        ) * 10
    classes = (data / "splits/grid-words" / f"{part}.txt").read_text().split()
    files = [file for label in classes for file in sorted((data / "grid-words" / label).iterdir())]
    clips = []
    for file in files:
        with vidsample.Video(file) as video:
            clips.append(video.read_clip(vidsample.TSN(FRAMES * CHOICES), (size, size)))
    return torch.from_numpy(np.stack(clips)), [file.parent.name for file in files]


def view(clip: Tensor, crop: int, rng: np.random.Generator | None = None) -> Tensor:
    """The frames, crop and flip of one clip: random with `rng`, and otherwise central."""
    margin = clip.shape[1] - crop
    top, left = rng.integers(margin + 1, size=2) if rng else (margin // 2, margin // 2)
    chosen = np.arange(FRAMES) * CHOICES + (rng.integers(CHOICES, size=FRAMES) if rng else CHOICES // 2)
    frames = clip[chosen, top : top + crop, left : left + crop]
    return frames.flip(2) if rng and rng.integers(2) else frames


def embed(backbone: nn.Module, views: list[Tensor]) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        return backbone(torch.cat(views).float().sub_(115).div_(58).movedim(-1, 1)).float()


def run(trial: Trial, data: Path | None) -> list[float]:
    """The validation accuracy after each quarter of the training."""
    (train, labels), (val, val_labels) = (read_clips(data, part, trial.size) for part in ("train", "val"))
    torch.manual_seed(trial.seed)
    rng, (backbone, head) = np.random.default_rng(trial.seed), build(trial)
    net = nn.ModuleList([backbone, head])
    gates = [weight for part in backbone.modules() if isinstance(part, Gate) for weight in part.parameters()]
    others = [weight for weight in net.parameters() if not any(weight is gate for gate in gates)]
    optimizer = torch.optim.AdamW([{"params": others}, {"params": gates}], weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [trial.lr, trial.lr * trial.boost], trial.episodes, pct_start=0.05, cycle_momentum=False
    )
    episodes = fewshot.EpisodeSampler(
        labels, way=trial.way, shot=trial.shot, queries=trial.queries, seed=trial.seed
    )
    known, asked = (torch.arange(trial.way).repeat_interleave(n) for n in (trial.shot, trial.queries))
    curve = []
    for step in range(trial.episodes):
        chosen = [*episodes[step].support.flat, *episodes[step].query.flat]
        features = embed(backbone, [view(train[index], trial.crop, rng) for index in chosen])
        logits = head(features[: len(known)], known, features[len(known) :])
        F.cross_entropy(logits, asked, reduction="sum").backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if (step + 1) % (trial.episodes // 4) == 0:
            with torch.no_grad():
                features = embed(backbone.eval(), [view(clip, trial.crop) for clip in val])
            sampler = fewshot.EpisodeSampler(val_labels, way=5, shot=5, queries=5, seed=0)
            curve.append(
                round(fewshot.Evaluator(head, features).run(sampler, 300 if data else 2).accuracy, 1)
            )
            net.train()
    return curve


if __name__ == "__main__":
    tune_allocator()
    quick = "head=prototypes gates=aligned spatial=layer1 episodes=4 width=4 size=16 crop=16 shot=1 queries=1"
    data, trials = (None, quick) if "--quick" in sys.argv else (Path(sys.argv[1]), " ".join(sys.argv[2:]))
    for words in trials.split("head=")[1:]:
        given, started = f"head={words}".split(), time.process_time()
        curve = run(Trial.model_validate(dict(word.split("=") for word in given)), data)
        print(*given, curve, f"{time.process_time() - started:.0f} s", flush=True)
