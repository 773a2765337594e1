"""Episodic training of a backbone and a head, end to end."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import Dataset

import fewshot
import motionexcite
from fewshot.features import stack, take
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.machine import Machine
from runner.models.networks import FewShotNet
from runner.models.pixels import View, to_input
from runner.params.training import EpisodicTraining
from runner.training.frozen import FrozenMaps
from runner.training.task import Sample, Task, Timetable, fit_to_machine
from runner.training.validation import encode_prepared


def samplers(split: Split, settings: EpisodicTraining) -> list[fewshot.EpisodeSampler]:
    """For training, and for validation."""
    found = []
    for part, clips, queries in (("train", split.train, settings.queries), ("val", split.val, 1)):
        shape = {"way": settings.way, "shot": settings.shot, "queries": queries, "seed": settings.seed}
        try:
            found.append(fewshot.EpisodeSampler([clip.label for clip in clips], **shape, groups=None))
        except fewshot.EpisodeError as error:
            raise UserError(f"the {part} classes: {error}") from error
    return found


def check_freezing(net: FewShotNet, settings: EpisodicTraining) -> None:
    if settings.freeze and not isinstance(net.backbone, motionexcite.HMEResNet):
        raise UserError(f"freeze names a ResNet's stage, but the backbone is a {type(net.backbone).__name__}")
    if not any(weight.requires_grad for weight in net.parameters()):
        raise UserError("neither the backbone nor the head has anything to learn; set `episodes: 0`")


@dataclass(frozen=True)
class Episodes(Dataset[Sample]):
    """Each sample holds an episode's support, then its queries."""

    clips: list[Clip]
    sampler: fewshot.EpisodeSampler
    store: FrameStore
    maps: FrozenMaps | None
    settings: EpisodicTraining

    def chosen(self, step: int, part: int) -> list[Clip]:
        episode = self.sampler[step * self.settings.episodes_per_step + part]
        return [self.clips[index] for index in (*episode.support.flat, *episode.query.flat)]

    def __getitem__(self, key: tuple[int, int]) -> Sample:
        settings, clips = self.settings, self.chosen(*key)
        rng = np.random.default_rng([settings.seed, *key, 1])
        labels = torch.cat(
            [torch.arange(settings.way).repeat_interleave(n) for n in (settings.shot, settings.queries)]
        )
        if self.maps and settings.cached_views:
            numbers = 1 + rng.integers(settings.cached_views, size=len(clips))
            return Sample(torch.stack(list(map(self.maps.read, clips, numbers))), [], labels)
        frames = torch.from_numpy(np.stack([self.store.read(clip, rng) for clip in clips]))
        return Sample(frames, [View.random(self.store.input, rng, flip=settings.flip) for _ in clips], labels)


class EpisodicTask(Task):
    net: FewShotNet
    samples: Episodes

    def __init__(
        self, net: FewShotNet, split: Split, store: FrameStore, settings: EpisodicTraining, machine: Machine
    ) -> None:
        super().__init__()
        self.net, self.val, self.store, self.settings, self.machine = net, split.val, store, settings, machine
        sampler, self._val_sampler = samplers(split, settings)
        self.maps = self._freeze(split)
        if not self.maps:
            fit_to_machine(
                net.backbone, settings.way * (settings.shot + settings.queries), store.input, machine
            )
        self.samples = Episodes(split.train, sampler, store, self.maps, settings)
        per_step = settings.episodes_per_step
        steps, every = (math.ceil(count / per_step) for count in (settings.episodes, settings.validate_every))
        self.timetable = Timetable(steps, per_step, every, "episode", per_step)

    def forward(self, sample: Sample) -> Tensor:
        if self.maps:
            features: fewshot.Features = self._after_frozen(sample.clips)
        else:
            features = self.net.backbone(
                to_input(sample.clips, self.store.input, sample.views, self.machine.dtype)
            )
        known = self.settings.way * self.settings.shot
        with torch.autocast(self.machine.device.type, enabled=False):
            encoded = self.net.head.encode(features)
            support, query = take(encoded, slice(known)), take(encoded, slice(known, None))
            logits = self.net.head.compare(support, sample.labels[:known], query)
        truth = sample.labels[known:].to(logits.device, non_blocking=True)
        # Summed, as in TRX: the paper's learning rate is meant for it.
        return F.cross_entropy(logits, truth, reduction="sum", label_smoothing=self.settings.label_smoothing)

    @torch.no_grad()
    def validate(self) -> float:
        if self.maps:
            with self.machine.autocast():
                maps = (self.maps.read(clip, 0)[None].to(self.machine.device) for clip in self.val)
                features = stack([self._after_frozen(one) for one in maps])
        else:
            features = encode_prepared(self.net.backbone, self.val, self.store, self.machine)
        evaluator = fewshot.Evaluator(self.net.head, features)
        return evaluator.run(self._val_sampler, self.settings.validation_episodes).accuracy

    def train(self, mode: bool = True) -> "EpisodicTask":
        super().train(mode)
        for module in self.modules():
            if self.settings.freeze_batchnorm and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def name_sample(self, step: int, part: int) -> str:
        labels = dict.fromkeys(clip.label for clip in self.samples.chosen(step, part))
        return f"episode {step * self.settings.episodes_per_step + part + 1} ({', '.join(labels)})"

    def parameter_groups(self) -> list[dict[str, Any]]:
        """`backbone_lr` is for what came with the backbone; ME, IFME and the head are new."""
        old: list[Tensor] = []
        new: list[Tensor] = []
        for name, weight in self.net.named_parameters():
            if weight.requires_grad:
                (new if name.startswith(("head.", "backbone.me.", "backbone.ifme.")) else old).append(weight)
        groups: list[dict[str, Any]] = [
            {"params": old, "lr": self.settings.backbone_lr or self.settings.lr},
            {"params": new},
        ]
        return [group for group in groups if group["params"]]

    def _freeze(self, split: Split) -> FrozenMaps | None:
        backbone, settings = self.net.backbone, self.settings
        check_freezing(self.net, settings)
        if not settings.freeze:
            return None
        assert isinstance(backbone, motionexcite.HMEResNet)
        backbone.freeze(settings.freeze)
        if not settings.cached_views:
            return None
        wanted = [(clip, view + 1) for clip in split.train for view in range(settings.cached_views)]
        wanted += [(clip, 0) for clip in split.val]
        return FrozenMaps.compute(backbone, wanted, self.store, settings, self.machine)

    def _after_frozen(self, maps: Tensor) -> Tensor:
        assert isinstance(self.net.backbone, motionexcite.HMEResNet)
        return self.net.backbone.forward_rest(maps.movedim(-1, 2).to(self.machine.dtype))
