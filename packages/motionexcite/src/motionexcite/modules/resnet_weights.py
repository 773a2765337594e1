"""torchvision ResNets, with weights from Hugging Face or from a file."""

import pickle
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from motionexcite.backbones.extras import require
from motionexcite.backbones.hub import WeightsError, find_weights

if TYPE_CHECKING:
    from torchvision.models import ResNet


def load_resnet(architecture: str, weights: str | Path | None = None) -> "ResNet":
    """A torchvision ResNet without its classifier.

    `weights` is a Hugging Face repository such as `timm/resnet50.tv_in1k`, a .safetensors or .pth file that
    holds a state dict, or None for random weights.
    """
    torchvision = require("torchvision", "load_resnet")
    known = torchvision.models.list_models(torchvision.models, include=["*resnet*", "resnext*"])
    if architecture not in known:
        raise ValueError(f"architecture must be one of {', '.join(known)}, got {architecture!r}")
    resnet = torchvision.models.get_model(architecture)
    resnet.fc = torch.nn.Identity()
    if weights is None:
        return resnet
    state = _read(find_weights(weights))
    try:
        resnet.load_state_dict({name: value for name, value in state.items() if not name.startswith("fc.")})
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:160]
        raise WeightsError(f"the weights {weights} don't fit {architecture}: {cause}") from error
    return resnet


def _read(path: Path) -> dict[str, torch.Tensor]:
    safetensors = require("safetensors", "Reading weights")
    from safetensors.torch import load_file

    try:
        return (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise WeightsError(f"{path} does not hold a state dict of tensors") from error
