"""The names that `--model` and `--head` take. Checking them needs no torch, so a slip is refused at once."""

from pathlib import Path
from typing import Any

from motionexcite import PRESETS
from runner.errors import UserError
from runner.files.home import expand_home
from runner.models.ridge_options import RIDGE_OPTIONS
from runner.params.backbones import kind_named
from runner.project import MODELS, RECORD, WEIGHTS

RECOGNIZER = "recognizer.json"  # beside the checkpoint in the folder of a saved recogniser
DEFAULT, BASELINE = "default", "resnet50-prototypes"
# Each built-in model, as it would be written in params.yaml.
BUILT_IN: dict[str, dict[str, Any]] = {
    **{name: {"network": {"backbone": name, "head_options": RIDGE_OPTIONS[name]}} for name in PRESETS},
    BASELINE: {"network": {"me": False, "ifme": False, "head": "prototypes"}},
}
HEAD_NAMES = ("hme", "trx", "prototypes", "ridge", "otam", "bimhm")


def find_model(name: str | Path) -> Path | None:
    """The checkpoint's folder that `name` means, or None for a built-in or a published model.

    A project's own model goes before a built-in one of the same name. Any other name is refused.
    """
    for path in (MODELS / name, expand_home(name)):
        folder = path.parent if path.name in (RECORD, WEIGHTS) else path
        if (folder / RECORD).exists():
            return folder
    if str(name) in BUILT_IN or kind_named(str(name)).names_its_weights:
        return None
    trained = sorted(file.parent.name for file in MODELS.glob(f"*/{RECORD}"))
    raise UserError(
        f"there is no trained model {name}. Train it with `dvc repro`, or give a checkpoint's folder or "
        f"one of: {', '.join([*trained, *BUILT_IN])}, timm/NAME, hf/OWNER/NAME"
    )


def check_head_name(head: str | None) -> None:
    """Refuses a name that is neither a built-in head's nor `module:Class`."""
    if head is not None and ":" not in head and head not in HEAD_NAMES:
        raise UserError(f"head must be one of {', '.join(HEAD_NAMES)} or module:Class, got {head!r}")
