"""What a training run depends on, and whether a finished run can be used in place of a new one."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from runner.datasets.clips import fingerprint, user_path
from runner.datasets.digests import content_digests
from runner.files import digest, plugin_digest, write_json
from runner.models.record import FORMAT, ModelRecord
from runner.models.version import FEATURES_VERSION
from runner.params import FewShotModel, Model, Pretrain, SupervisedModel, read_stored
from runner.params.schema import trains
from runner.pipeline.workspace import Job
from runner.project import PRETRAINED, PROVENANCE, RECORD, WEIGHTS
from runner.training.version import PLUGIN_LAYERS_VERSION, TRAINING_VERSION


@dataclass(frozen=True)
class Provenance:
    """Everything that decides a run's weights. It is stored beside them, as provenance.json.

    Attributes:
        inputs: the precision, and digests of the clips, the starting weights and the user's plugins.
        versions: what `versions_of` gave when the run started.
        settings: the settings as they were asked for. The checkpoint's record has them as they were used.
    """

    inputs: dict[str, Any]
    versions: dict[str, int]
    settings: dict[str, Any] = field(default_factory=dict)
    format: int = 2

    @classmethod
    def of(cls, job: Job, precision: str) -> Self:
        """The provenance that `job` would have if it were trained with the current code and data."""
        inputs = planned_inputs(job, precision) | {"clips": _clips(job.readable())}
        if starting_weights(job.model) == str(PRETRAINED):
            inputs["weights"] = _weights_digest(PRETRAINED)
        return cls(inputs, versions_of(job.model))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The provenance in `folder`, or None if it is missing or damaged."""
        try:
            stored = json.loads((folder / PROVENANCE).read_bytes())
            return cls(stored["inputs"], stored.get("versions", {}), stored["settings"])
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def write(self, folder: Path) -> None:
        """Writes provenance.json in `folder`."""
        write_json(folder / PROVENANCE, asdict(self))

    def satisfies(self, wanted: "Provenance") -> bool:
        """Whether its inputs and versions are the `wanted` ones. Format 1 noted no versions: all were 1."""
        return self.inputs == wanted.inputs and all(
            self.versions.get(name, 1) == number for name, number in wanted.versions.items()
        )


def is_result_of(folder: Path, model: Model | Pretrain, wanted: Provenance, *, exact: bool) -> bool:
    """Whether the checkpoint in `folder` is what training `model` with the provenance `wanted` gives.

    Unless `exact`, a setting that is newer than the checkpoint counts only if the user has given it.
    """
    if not (found := Provenance.read(folder)) or not found.satisfies(wanted):
        return False
    used = _flat(read_stored(ModelRecord, folder / RECORD, FORMAT).model.model_dump(mode="json"))
    stored = _flat(json.loads((folder / RECORD).read_bytes())["model"])
    given = _flat(model.model_dump(exclude_unset=True))
    return all(
        value in (used.get(key), found.settings.get(key, used.get(key)))
        for key, value in settings_of(model).items()
        if exact or key in stored or key in given
    )


def settings_of(model: Model | Pretrain) -> dict[str, Any]:
    """The settings that decide the weights, under keys such as `train.lr`. A file counts by its content."""
    settings = _flat(model.model_dump(mode="json", exclude={"tables", "data"}))
    if _local_path(starting_weights(model)):
        del settings["network.weights"]
    return settings


def planned_inputs(job: Job, precision: str) -> dict[str, Any]:
    """The inputs as known before any stage runs: with unreadable clips, and no pre-trained weights."""
    local = _local_weights(job.model)
    inputs: dict[str, Any] = {
        "weights": _weights_digest(*local) if local else None,
        "plugins": [plugin_digest(name) for name in plugins_of(job.model)],
    }
    if isinstance(job.model, FewShotModel) and job.model.may_learn_names:
        inputs["names"] = names_input(job.model)
    return inputs | ({"clips": _clips(job), "precision": precision} if trains(job.model) else {})


def names_input(model: Model | Pretrain) -> bool | str:
    """The model's `names` setting, with a file of descriptions as the digest of its content."""
    if isinstance(model, FewShotModel) and model.descriptions:
        return content_digests([user_path(model.descriptions)])[0]
    return getattr(model, "names", False)


def versions_of(model: Model | Pretrain) -> dict[str, int]:
    """The versions of fewmotion's numbers that `model` depends on."""
    versions = {"training": TRAINING_VERSION}
    if isinstance(model, SupervisedModel):
        return versions
    kind = model.network.kind
    if kind.loads_weights and not kind.has_resnet_settings:  # a ResNet and a plugin learn from the pixels
        versions["features"] = FEATURES_VERSION
    spares_layers = isinstance(model, FewShotModel) and (
        model.train.backbone_lr or model.train.freeze_batchnorm
    )
    if spares_layers and not kind.loads_weights:
        versions["plugin layers"] = PLUGIN_LAYERS_VERSION
    return versions


def plugins_of(model: Model | Pretrain) -> list[str]:
    """The model's `module:Class` settings."""
    return [] if isinstance(model, SupervisedModel) else model.network.plugins


def starting_weights(model: Model | Pretrain) -> str | None:
    """The `weights` setting, where there is one."""
    return None if isinstance(model, SupervisedModel) else model.network.weights


def _clips(job: Job) -> dict[str, str]:
    return {"train": fingerprint(job.split.train), "val": fingerprint(job.split.val)}


def _local_weights(model: Model | Pretrain) -> list[Path]:
    """The user's own files and folders of starting weights: of the backbone, or of each part of a join."""
    if isinstance(model, SupervisedModel):
        return []
    places = (weights or model.network.backbone for weights in model.network.kind.published_weights)
    return [path for place in places if (path := _local_path(str(place).removeprefix("hf/")))]


def _local_path(weights: object) -> Path | None:
    """None for weights that are random, published, or made by pre-training."""
    if not isinstance(weights, str) or weights in ("", str(PRETRAINED)):
        return None
    path = user_path(weights)
    return path if path.exists() else None


def _weights_files(path: Path) -> list[Path]:
    files = [path / WEIGHTS] if (path / WEIGHTS).exists() else sorted(path.glob("*")) or [path]
    return [file for file in files if file.is_file()]


def _weights_digest(*paths: Path) -> str:
    return digest(content_digests([file for path in paths for file in _weights_files(path)]))


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    sections = {name: keys for name, keys in settings.items() if isinstance(keys, dict)}
    inner = {f"{name}.{key}": value for name, keys in sections.items() for key, value in keys.items()}
    return {name: value for name, value in settings.items() if name not in sections} | inner
