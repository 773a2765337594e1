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
from fewshot.features import stack, take, to_device
from motionexcite.modules.new_layers import new_layers
from runner.batching import batched
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.machine import Machine
from runner.models.networks import FewShotNet
from runner.models.pixels import Placement
from runner.params.training import EpisodicTraining
from runner.training.frozen import FrozenMaps, after_prefix, frozen_prefix
from runner.training.names import TrainingNames, with_words
from runner.training.samplers import samplers
from runner.training.speed import fit_to_machine
from runner.training.task import CROSS_ENTROPY, Sample, Task, Timetable
from runner.training.validation import encode_prepared

# Validation first runs after this many episodes, if the next is far off: ten of the paper's steps show harm.
_EARLY_CHECK = 160
_VALIDATED_AT_ONCE = 16  # clips of cached maps: fewer than a training episode of the paper holds


def check_freezing(net: FewShotNet, settings: EpisodicTraining) -> None:
    """Refuses `freeze` or `cached_views` where they can't apply, and training where nothing can learn."""
    if settings.freeze and not isinstance(net.backbone, motionexcite.HMEResNet):
        raise UserError(f"freeze names a ResNet's stage, but the backbone is a {type(net.backbone).__name__}")
    if settings.cached_views and not settings.freeze and not frozen_prefix(net.backbone):
        raise UserError("cached_views caches the output of frozen stages, so it needs freeze, or adapters")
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

    def episode(self, step: int, part: int) -> fewshot.Episode:
        """The episode that is number `part` within `step`."""
        return self.sampler[step * self.settings.episodes_per_step + part]

    def clips_of(self, episode: fewshot.Episode) -> list[Clip]:
        """The support and then the queries, each in class order."""
        return [self.clips[index] for index in (*episode.support.flat, *episode.query.flat)]

    def __getitem__(self, key: tuple[int, int]) -> Sample:
        settings, episode = self.settings, self.episode(*key)
        clips = self.clips_of(episode)
        rng = np.random.default_rng([settings.seed, *key, 1])
        labels = torch.cat(
            [torch.arange(settings.way).repeat_interleave(n) for n in (settings.shot, settings.queries)]
        )
        if self.maps and settings.cached_views:
            numbers = 1 + rng.integers(settings.cached_views, size=len(clips))
            return Sample(torch.stack(list(map(self.maps.read, clips, numbers))), [], labels, episode)
        frames = torch.from_numpy(np.stack([self.store.read(clip, rng) for clip in clips]))
        placements = [Placement.random(self.store.input, rng, flip=settings.flip) for _ in clips]
        return Sample(frames, placements, labels, episode)


class EpisodicTask(Task):
    """Cross-entropy on each episode's queries, with whatever terms the head adds."""

    net: FewShotNet
    samples: Episodes

    def __init__(
        self,
        net: FewShotNet,
        split: Split,
        store: FrameStore,
        settings: EpisodicTraining,
        machine: Machine,
        names: TrainingNames | None = None,
    ) -> None:
        super().__init__()
        self.net, self.val, self.store, self.settings, self.machine = net, split.val, store, settings, machine
        self.names = names
        sampler, self._val_sampler = samplers(split, settings)
        self.maps = self._freeze(split)
        clips = settings.way * (settings.shot + settings.queries)
        fit_to_machine(
            net.backbone,
            store.input,
            machine,
            clips,
            settings.episodes // machine.world,
            cached=bool(self.maps),
        )
        self.samples = Episodes(split.train, sampler, store, self.maps, settings)
        per_step = settings.episodes_per_step
        steps, every = (math.ceil(count / per_step) for count in (settings.episodes, settings.validate_every))
        early = math.ceil(_EARLY_CHECK / per_step) if settings.validate_every > 5 * _EARLY_CHECK else None
        self.timetable = Timetable(steps, per_step, every, "episode", per_step, early)
        self.validation_size = settings.validation_episodes * settings.way

    def forward(self, sample: Sample) -> dict[str, Tensor]:
        head, known = self.net.head, self.settings.way * self.settings.shot
        if self.settings.separate_batchnorm:
            features = stack([self._embed(sample, slice(known)), self._embed(sample, slice(known, None))])
        else:
            features = self._embed(sample, slice(None))
        queries, names = torch.arange(known, len(sample.labels)), None
        if episode := sample.episode:
            queries = queries[episode.order]  # in class order, a query's place would tell the head its label
        if episode and self.names:
            features = with_words(features, self.names.train[[*episode.support.flat, *episode.query.flat]])
            classes = [self.samples.sampler.classes[number] for number in episode.classes]
            names = self.names.matrix(classes, self.machine.device)
        truth = to_device(sample.labels[queries], self.machine.device)
        with torch.autocast(self.machine.device.type, enabled=False):
            encoded = head.encode(features)
            support, query = take(encoded, slice(known)), take(encoded, to_device(queries, truth.device))
            logits = head.compare_encoded(support, sample.labels[:known], query, names)
            terms = head.loss_terms(support, sample.labels[:known], query, truth)
        for name, term in terms.items():
            if name in (CROSS_ENTROPY, "loss") or not isinstance(term, Tensor) or term.ndim:
                raise UserError(
                    f"the head's loss term {name!r} must be a scalar tensor, with a name of its own"
                )
        # Summed, as in TRX: the paper's learning rate is meant for it.
        loss = F.cross_entropy(logits, truth, reduction="sum", label_smoothing=self.settings.label_smoothing)
        return {CROSS_ENTROPY: loss, **terms}

    @torch.no_grad()
    def validate(self) -> float:
        if self.maps:
            with self.machine.autocast():
                maps = (self.maps.read(clip, 0) for clip in self.val)
                batches = (
                    torch.stack(batch).to(self.machine.device) for batch in batched(maps, _VALIDATED_AT_ONCE)
                )
                features = stack([self._after_frozen(batch) for batch in batches])
        else:
            features = encode_prepared(self.net.backbone, self.val, self.store, self.machine)
        vectors = None
        if self.names:
            features, vectors = with_words(features, self.names.val), self.names.vectors
        try:
            evaluator = fewshot.Evaluator(self.net.head, features, names=vectors)
        except fewshot.LeakError as error:
            raise UserError(str(error)) from error
        return evaluator.run(self._val_sampler, self.settings.validation_episodes).accuracy

    def train(self, mode: bool = True) -> "EpisodicTask":
        super().train(mode)
        if self.settings.freeze_batchnorm:
            # The motion modules' BatchNorms are new, so they have no statistics to keep.
            new = new_layers(self.net.backbone)
            for layer in self.net.backbone.modules():
                if isinstance(layer, nn.modules.batchnorm._BatchNorm) and layer not in new:
                    layer.eval()
        return self

    def name_sample(self, step: int, part: int) -> str:
        labels = dict.fromkeys(clip.label for clip in self.samples.clips_of(self.samples.episode(step, part)))
        return f"episode {step * self.settings.episodes_per_step + part + 1} ({', '.join(labels)})"

    def parameter_groups(self) -> list[dict[str, Any]]:
        """`backbone_lr` is for what came with the backbone; all that was added, and the head, take `lr`."""
        settings = self.settings
        layers = (*new_layers(self.net.backbone), *self.net.head.modules())
        new = {weight for layer in layers for weight in layer.parameters(recurse=False)}
        learning = [weight for weight in self.net.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [w for w in learning if (w in new) == is_new], "lr": rate * settings.rate_factor}
            for is_new, rate in ((False, settings.backbone_lr or settings.lr), (True, settings.lr))
        ]
        return [group for group in groups if group["params"]]

    def _embed(self, sample: Sample, rows: slice) -> fewshot.Features:
        if self.maps:
            return self._after_frozen(sample.clips[rows])
        return self.net.embed(sample.clips[rows], sample.views[rows])

    def _freeze(self, split: Split) -> FrozenMaps | None:
        """Freezes what the settings ask for. With `cached_views`, returns that part's stored outputs."""
        backbone, settings = self.net.backbone, self.settings
        check_freezing(self.net, settings)
        if settings.freeze:
            assert isinstance(backbone, motionexcite.HMEResNet)
            backbone.freeze(settings.freeze)
        if not settings.cached_views:
            return None
        wanted = [(clip, view + 1) for clip in split.train for view in range(settings.cached_views)]
        wanted += [(clip, 0) for clip in split.val]
        return FrozenMaps.compute(self.net, wanted, self.store, settings, self.machine)

    def _after_frozen(self, maps: Tensor) -> Tensor:
        return after_prefix(self.net.backbone, maps, self.machine.dtype)
