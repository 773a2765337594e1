"""A project's params, with the clips and the frames that each of its models gets."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from runner.annotations.text import loosely
from runner.datasets.clips import PARTS, Dataset, classes_of
from runner.datasets.leaks import without_copies
from runner.datasets.loading import load_dataset
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split, split_classes, split_clips
from runner.errors import UserError, some
from runner.params import Data, FewShotModel, Model, Params, Pretrain, SupervisedModel
from runner.pipeline.experiments import original_project
from runner.project import FRAMES, SKIPPED

if TYPE_CHECKING:
    from runner.machine import Machine
    from runner.models.words import Names


@dataclass(frozen=True)
class Job:
    """One model to train. Its split is made before unreadable clips leave, so they move no other clip."""

    name: str
    model: Model | Pretrain
    data: Data
    dataset: Dataset
    split: Split
    shared_classes: Sequence[str] = ()  # of pre-training: those that few-shot models are tested on

    @property
    def store(self) -> FrameStore:
        """The decoded frames. An experiment's copy of a project shares those of the original."""
        return FrameStore.under((original_project() or Path()) / FRAMES, self.model.input, self.data.decoder)

    def seeded(self, seed: int) -> "Job":
        """The same job with another training seed. The split stays."""
        train = self.model.train.model_copy(update={"seed": seed})
        return replace(self, model=self.model.model_copy(update={"train": train}))

    def readable(self) -> "Job":
        """The same job without the clips that preprocessing skipped as unreadable."""
        known = json.loads(SKIPPED.read_bytes()) if SKIPPED.exists() and self.data.skip_unreadable else {}
        skipped = {clip.name: known[clip.key] for clip in self.dataset.clips if clip.key in known}
        return replace(
            self, dataset=replace(self.dataset, skipped=skipped), split=self.split.without(skipped)
        )


@dataclass(frozen=True)
class Workspace:
    """A project's `params`, and the jobs that they describe. The data is listed once, when first needed."""

    params: Params
    _splits: dict[tuple[object, ...], Split] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def dataset(self) -> Dataset:
        """The clips that `data` names."""
        return load_dataset(self.params.data)

    @cached_property
    def test_sets(self) -> dict[str, tuple[Dataset, Split]]:
        """Each further test set by name, with the split that says which of its clips are scored."""
        datasets = {name: load_dataset(data) for name, data in self.params.test_sets.items()}
        return {name: (dataset, listed_split(dataset)) for name, dataset in datasets.items()}

    @cached_property
    def pretraining(self) -> Job | None:
        """The pre-training job, if there is one. It never sees a clip that a few-shot model is tested on."""
        if not (model := self.params.pretrain):
            return None
        splits = [job.split for job in self.jobs() if isinstance(job.model, FewShotModel)]
        splits += [split for _, split in self.test_sets.values()]
        dataset = load_dataset(model.data)
        test_classes = {_comparable(label) for split in splits for label in classes_of(split.test)}
        shared = [label for label in classes_of(dataset.clips) if _comparable(label) in test_classes]
        if shared and model.test_classes == "refuse":
            raise UserError(
                f"pre-training would see classes that few-shot models are tested on: {some(shared, 30)}. "
                "Set pretrain.test_classes to drop or keep"
            )
        dropped = shared if model.test_classes == "drop" else []
        clips = tuple(clip for clip in dataset.clips if clip.label not in dropped)
        held_out = {clip.digest for split in splits for clip in split.test}
        dataset = without_copies(replace(dataset, clips=clips), held_out, "the few-shot models' test clips")
        split = split_clips(dataset, test=False)
        return Job("pretrained", model, model.data, dataset, split, shared)

    def jobs(self, names: Sequence[str] = ()) -> list[Job]:
        """The jobs of the models with these names, or of all."""
        if unknown := [name for name in names if name not in self.params.models]:
            raise UserError(f"params.yaml has no model {unknown[0]}; it has {', '.join(self.params.models)}")
        return [self.job(name, self.params.models[name]) for name in names or self.params.models]

    def job(self, name: str, model: Model) -> Job:
        """The job of a model on this project's data."""
        if isinstance(model, SupervisedModel):
            key: tuple[object, ...] = (model.split, model.classes)
            make = partial(split_clips, self.dataset, model.split, model.classes)
        else:  # one split for all few-shot models, so that they can be compared
            others = (other for other in self.params.models.values() if isinstance(other, FewShotModel))
            way = max((other.train.way for other in others), default=model.train.way)
            key, make = (way,), partial(split_classes, self.dataset, way)
        if key not in self._splits:
            self._splits[key] = make()
        return Job(name, model, self.params.data, self.dataset, self._splits[key])

    def names(self, job: Job, machine: "Machine") -> "Names | None":
        """The names of every class that the job is scored on or learns from, if its model uses names."""
        if not isinstance(job.model, FewShotModel) or not job.model.names:
            return None
        from runner.models.words import Names

        clips = [*job.split.test, *job.split.val, *(job.split.train if job.model.may_learn_names else ())]
        clips += [clip for _, split in self.test_sets.values() for clip in split.test]
        return Names(classes_of(clips), job.model.descriptions, machine=machine, decoding=job.data)

    def all_jobs(self) -> list[Job]:
        """Pre-training's job, and then every model's."""
        return [*filter(None, [self.pretraining]), *self.jobs()]


def listed_split(dataset: Dataset) -> Split:
    """The dataset's own split. Where it has none, every clip is a test clip."""
    train, val, test = ([clip for clip in dataset.clips if (clip.part or "test") == part] for part in PARTS)
    if not test:
        raise UserError(f"{dataset.name} is split, but has no test part")
    return Split(train, val, test, "listed")


def _comparable(label: str) -> str:
    """A class name without case or separators: Kinetics' `golf driving` is `GolfDriving` in UCF101."""
    return loosely(label).replace(" ", "").replace("-", "")
