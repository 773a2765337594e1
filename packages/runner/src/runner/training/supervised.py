"""Plain classification: Lite-3DCNN and its variants, and the pre-training of HME-Net's backbone."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import Dataset

from fewshot.features import parts, to_device
from runner.datasets.clips import Clip, classes_of
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.machine import Machine
from runner.models.networks import PretrainNet
from runner.models.pixels import Placement, to_input
from runner.params.training import Lite3DTraining, SupervisedTraining
from runner.training.speed import fit_to_machine
from runner.training.task import CROSS_ENTROPY, Sample, Task, Timetable
from runner.training.validation import encode_prepared


@dataclass(frozen=True)
class Batches(Dataset[Sample]):
    """Each epoch shuffles the clips anew, and leaves out those too few for a last batch."""

    clips: list[Clip]
    labels: Tensor
    store: FrameStore
    settings: SupervisedTraining
    parts: int

    @property
    def per_epoch(self) -> int:
        return max(1, len(self.clips) // self.settings.batch_size)

    def __getitem__(self, key: tuple[int, int]) -> Sample:
        settings, (epoch, batch) = self.settings, divmod(key[0], self.per_epoch)
        order = np.random.default_rng([settings.seed, epoch]).permutation(len(self.clips))
        chosen = order[batch * settings.batch_size :][: settings.batch_size][key[1] :: self.parts]
        rng = np.random.default_rng([settings.seed, *key, 1])
        frames = torch.from_numpy(np.stack([self.store.read(self.clips[index], rng) for index in chosen]))
        flip = settings.flip and not isinstance(settings, Lite3DTraining)  # there, `augment` does it
        return Sample(
            frames, [Placement.random(self.store.input, rng, flip=flip) for _ in chosen], self.labels[chosen]
        )


class SupervisedTask(Task):
    """Cross-entropy on batches of labelled clips. Processes share each batch."""

    samples: Batches

    def __init__(
        self, net: nn.Module, split: Split, store: FrameStore, settings: SupervisedTraining, machine: Machine
    ) -> None:
        super().__init__()
        if settings.batch_size < 2 * machine.world:
            raise UserError(f"{machine.world} processes need a batch_size of {2 * machine.world} or more")
        self.net, self.val, self.store, self.settings, self.machine = net, split.val, store, settings, machine
        numbers = {label: number for number, label in enumerate(classes_of(split.train))}
        labels, self._val_labels = (
            torch.tensor([numbers[c.label] for c in p]) for p in (split.train, split.val)
        )
        self.samples = Batches(split.train, labels, store, settings, machine.world)
        per_epoch = self.samples.per_epoch
        self.timetable = Timetable(
            settings.epochs * per_epoch, machine.world, per_epoch, "epoch", 1 / per_epoch
        )
        self.validation_size = len(split.val)
        network = net.backbone if isinstance(net, PretrainNet) else net
        fit_to_machine(
            network, store.input, machine, settings.batch_size // machine.world, self.timetable.steps
        )

    def forward(self, sample: Sample) -> dict[str, Tensor]:
        truth = to_device(sample.labels, self.machine.device)
        loss = F.cross_entropy(self._logits(sample), truth, label_smoothing=self.settings.label_smoothing)
        return {CROSS_ENTROPY: loss}

    @torch.no_grad()
    def validate(self) -> float:
        if isinstance(self.net, PretrainNet):
            (features,) = parts(encode_prepared(self.net.backbone, self.val, self.store, self.machine))
            logits = self.net.classify(features)
        else:
            (logits,) = parts(encode_prepared(self.net, self.val, self.store, self.machine))
        return 100 * (logits.argmax(dim=1).cpu() == self._val_labels).double().mean().item()

    def name_sample(self, step: int, part: int) -> str:
        epoch, batch = divmod(step, self.samples.per_epoch)
        return f"epoch {epoch + 1}, batch {batch + 1}"

    def _logits(self, sample: Sample) -> Tensor:
        if isinstance(self.net, PretrainNet):
            (features,) = parts(self.net.embed(sample.clips, sample.views))
            return self.net.classify(features)
        clips = to_input(sample.clips, self.store.input, sample.views)
        if isinstance(self.settings, Lite3DTraining) and self.settings.augment:
            import lite3d

            clips = lite3d.augment(clips.transpose(1, 2), flip=self.settings.flip).transpose(1, 2)
        return self.net(clips)
