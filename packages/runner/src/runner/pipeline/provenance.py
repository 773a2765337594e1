"""What a training run depends on, and whether a finished run can stand in for a new one."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from runner.datasets.clips import fingerprint, user_path
from runner.datasets.digests import content_digests
from runner.datasets.prepared import DECODING_CODE
from runner.files import code_digest, digest, write_json
from runner.files.source_code import source_files
from runner.models.record import FORMAT, Record
from runner.params import Model, Pretrain, SupervisedModel, read_stored
from runner.params.schema import trains
from runner.pipeline.workspace import Job
from runner.project import PRETRAINED, PROVENANCE, RECORD, REHEARSALS, WEIGHTS

# Float32 arithmetic in another order moves a rehearsal's numbers by up to 3e-4 of their size.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Provenance:
    """All that decides a run's weights.

    `code` is a digest of fewmotion's own source. Where that differs, a rehearsal's `numbers` tell whether the
    change matters. `inputs` are digests of the clips, the starting weights and the user's plugins.
    """

    inputs: dict[str, Any]
    code: str
    numbers: dict[str, list[float]] | None = None
    inherited: bool = False  # the run was made by a release that noted none of this
    # As they were asked for. A record has them as they were used.
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, job: Job, precision: str) -> Self:
        """That of a run that starts now."""
        planned = planned_inputs(job, precision)
        inputs = planned | {"clips": _clips(job.readable())}
        if starting_weights(job.model) == str(PRETRAINED):
            inputs["weights"] = _weights_digest(PRETRAINED)
        rehearsal = rehearsal_file(job, precision)
        numbers = json.loads(rehearsal.read_bytes()) if rehearsal.exists() else None
        return cls(inputs, training_code(job.model), numbers)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """What `write` put in `folder`, if anything."""
        try:
            return cls(**json.loads((folder / PROVENANCE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        """Writes provenance.json in `folder`."""
        write_json(folder / PROVENANCE, asdict(self))

    def equals(self, other: "Provenance") -> bool:
        """Whether runs of the same settings would give the same weights, rounding aside."""
        if self.inputs != other.inputs or self.code == other.code:
            return self.inputs == other.inputs
        ours, theirs = self.numbers, other.numbers
        return bool(ours and theirs and all(_close(ours[name], theirs.get(name, [])) for name in ours))


def stands_in(folder: Path, model: Model | Pretrain, wanted: Provenance) -> Provenance | None:
    """The provenance of the checkpoint in `folder`, if it is what training `model` as `wanted` asks for."""
    record = read_stored(Record, folder / RECORD, FORMAT)
    stored = json.loads((folder / RECORD).read_bytes())
    # A setting that is newer than the checkpoint counts only if the user has given it.
    asked = _flat(stored["model"]).keys() | _flat(model.model_dump(exclude_unset=True)).keys()
    ours, used = settings_of(model), _flat(record.model.model_dump(mode="json"))
    found = Provenance.read(folder)
    earlier = used | (found.settings if found else {})
    if any(ours[key] not in (used.get(key), earlier.get(key)) for key in ours.keys() & asked):
        return None
    if found:
        return found if found.equals(wanted) else None
    inherits = stored["format"] == 1 and _same_inputs(record, folder, model, wanted)
    return replace(wanted, inherited=True) if inherits else None


def settings_of(model: Model | Pretrain) -> dict[str, Any]:
    """The settings that decide the weights, under keys such as `train.lr`. A file counts by its content."""
    settings = _flat(model.model_dump(mode="json", exclude={"tables", "data"}))
    if _local_path(starting_weights(model)):
        del settings["network.weights"]
    return settings


def planned_inputs(job: Job, precision: str) -> dict[str, Any]:
    """The inputs as known before any stage runs: with unreadable clips, and no pre-trained weights."""
    local = _local_weights(job.model)
    inputs = {
        "weights": _weights_digest(*local) if local else None,
        "plugins": [code_digest(name) for name in plugins_of(job.model)],
    }
    return inputs | ({"clips": _clips(job), "precision": precision} if trains(job.model) else {})


def training_code(model: Model | Pretrain) -> str:
    """A digest of the source that training `model` may run."""
    return _code_with(*(["lite3d"] if isinstance(model, SupervisedModel) else ["motionexcite", "fewshot"]))


@cache
def _code_with(*libraries: str) -> str:
    return code_digest(
        "runner.training", "runner.models", "runner.datasets.prepared", *DECODING_CODE, *libraries
    )


def rehearsal_file(job: Job, precision: str) -> Path:
    """Where the numbers of a job's rehearsal are kept. All of a model's seeds share one."""
    settings = settings_of(job.model) | {"train.seed": None}
    return REHEARSALS / f"{digest(settings, planned_inputs(job, precision), training_code(job.model))}.json"


def plugins_of(model: Model | Pretrain) -> list[str]:
    """The model's `module:Class` settings."""
    network = getattr(model, "network", None)
    return [name for key in ("backbone", "head") if ":" in (name := getattr(network, key, ""))]


def starting_weights(model: Model | Pretrain) -> str | None:
    """The `weights` setting, where there is one."""
    return None if isinstance(model, SupervisedModel) else model.network.weights


def _close(ours: list[float], theirs: list[float]) -> bool:
    return len(ours) == len(theirs) and math.dist(ours, theirs) <= _TOLERANCE * math.hypot(*ours)


def _same_inputs(record: Record, folder: Path, model: Model | Pretrain, wanted: Provenance) -> bool:
    """Format 1 noted the clips and the precision. Of plugins and starting weights, only times can tell."""
    files = source_files(*plugins_of(model))
    for weights in _local_weights(model):
        files += _weights_files(weights)
    pretrained = Provenance.read(PRETRAINED)
    if starting_weights(model) == str(PRETRAINED) and pretrained and not pretrained.inherited:
        return False
    return (
        record.training.get("fingerprints") == wanted.inputs["clips"]
        and wanted.inputs["precision"] in ("auto", record.training.get("precision"))
        and all(file.stat().st_mtime <= (folder / RECORD).stat().st_mtime for file in files)
    )


def _clips(job: Job) -> dict[str, str]:
    return {"train": fingerprint(job.split.train), "val": fingerprint(job.split.val)}


def _local_weights(model: Model | Pretrain) -> list[Path]:
    """The user's own files and folders of starting weights: of the backbone, or of each part of a join."""
    if isinstance(model, SupervisedModel):
        return []
    network = model.network
    named = [(network.backbone, network.weights)]
    if isinstance(parts := network.backbone_options.get("parts"), list):
        named += [(str(part.get("name")), part.get("weights")) for part in parts if isinstance(part, dict)]
    places = (weights or (name[3:] if name.startswith("hf/") else None) for name, weights in named)
    return [path for place in places if (path := _local_path(place))]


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
