"""What `--model` may name: a built-in model, one of the project's, or a checkpoint's path."""

from pathlib import Path

from runner.errors import UserError
from runner.models.checkpoint import Checkpoint, Record
from runner.models.networks import FewShotNet
from runner.params import FewShotModel
from runner.project import MODELS

BUILT_IN = {
    "resnet50-prototypes": {"network": {"me": False, "ifme": False, "head": "prototypes"}},
}
DEFAULT = "resnet50-prototypes"


def open_model(name: str | Path = DEFAULT) -> Checkpoint:
    """A project's own model goes before a built-in one of the same name."""
    for path in (MODELS / name, Path(name).expanduser()):
        folder = path.parent if path.name in ("model.json", "model.safetensors") else path
        if (folder / "model.json").exists():
            return Checkpoint.load(folder)
    if str(name) not in BUILT_IN:
        trained = sorted(file.parent.name for file in MODELS.glob("*/model.json"))
        raise UserError(
            f"there is no trained model {name}. Train it with `dvc repro`, or give a checkpoint's folder or "
            f"one of: {', '.join([*trained, *BUILT_IN])}"
        )
    model = FewShotModel.model_validate(BUILT_IN[str(name)] | {"train": {"episodes": 0}})
    return Checkpoint(Record(name=str(name), model=model, input=model.input), FewShotNet(model).eval())
