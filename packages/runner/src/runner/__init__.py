"""fewmotion's wiring: params, datasets, training, evaluation, reports and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from runner.errors import UserError

if TYPE_CHECKING:
    from runner.prediction.recognizer import Recognizer
    from runner.prediction.timeline import timeline

__all__ = ["Recognizer", "UserError", "timeline"]

_NEED_TORCH = {"Recognizer": "runner.prediction.recognizer", "timeline": "runner.prediction.timeline"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts without torch."""
    if name not in _NEED_TORCH:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    return getattr(import_module(_NEED_TORCH[name]), name)
