"""The optional libraries. The motion modules and descriptors need only torch."""

import importlib
from typing import Any

# The extra of fewmotion-motionexcite that brings each.
_EXTRAS = {
    "huggingface_hub": "resnet",
    "safetensors": "resnet",
    "torchvision": "resnet",
    "timm": "timm",
    "transformers": "transformers",
    "peft": "lora",
}


def require(library: str, purpose: str) -> Any:
    """Imports `library`, or raises an `ImportError` that says what `purpose` needs and how to get it."""
    try:
        return importlib.import_module(library)
    except ModuleNotFoundError as error:
        if error.name != library:
            raise
        raise ImportError(
            f"{purpose} needs the library {library}. Run `pip install {library}`, or install motionexcite "
            f"with its extra [{_EXTRAS[library]}]"
        ) from error
