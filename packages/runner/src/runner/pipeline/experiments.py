"""`dvc exp run --temp` and `--queue` run in a copy of the project that holds only what Git tracks."""

import os
import sys
from pathlib import Path
from typing import Any

from runner.params import Params
from runner.params.backbones import HuggingFace, kind_named
from runner.params.section import Section
from runner.project import PRETRAINED

_PATHS = ("videos", "splits", "video", "video_folder", "weights", "names")


def original_project() -> Path | None:
    """The project that the current folder is an experiment's copy of, if it is one."""
    root = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    return root if Path.cwd().is_relative_to(root / ".dvc" / "tmp") else None


def reach_original(params: Params) -> Params:
    """The params, changed so that an experiment's copy reads the original's data, weights and plugins."""
    if (root := original_project()) is None:
        return params
    sys.path += [str(Path.cwd()), str(root)]  # a tracked plugin is used as it was when the run was queued
    return _relocated(params, "", root)


def _relocated(value: Any, key: str, root: Path) -> Any:
    """The setting `key`, with every path in it that exists under `root` made absolute."""
    if isinstance(value, Section):
        given = {name: _relocated(getattr(value, name), name, root) for name in value.model_fields_set}
        return value.model_copy(update=given)
    if key in ("models", "test_sets"):
        return {name: _relocated(model, "", root) for name, model in value.items()}
    if key == "backbone_options" and isinstance(value.get("parts"), list):
        return value | {"parts": [_relocated(part, "part", root) for part in value["parts"]]}
    if key == "part" and isinstance(value, dict):
        return {name: _relocated(setting, name, root) for name, setting in value.items()}
    if key in ("backbone", "name") and kind_named(str(value)) is HuggingFace:  # it may be hf/FOLDER
        return f"hf/{_relocated(value[3:], 'weights', root)}"
    if key in _PATHS and value and isinstance(value, str) and (root / value).exists():
        made_here = key == "weights" and (value == str(PRETRAINED) or Path(value).exists())
        return value if made_here else str(root / value)
    return value
