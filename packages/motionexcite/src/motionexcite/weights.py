"""torchvision ResNets, with weights from Hugging Face or from a file."""

import pickle
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from torchvision.models import ResNet

_FILE_TYPES = (".safetensors", ".pth", ".pt")


class WeightsError(Exception):
    """Weights can't be had, or don't fit the network."""


def load_resnet(architecture: str, weights: str | Path | None = None) -> ResNet:
    """A torchvision ResNet without its classifier.

    `weights` is a Hugging Face repository such as `timm/resnet50.tv_in1k`, a .safetensors or .pth file that
    holds a state dict, or None for random weights.
    """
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


def find_weights(weights: str | Path) -> Path:
    """The file that `weights` names. A repository is fetched once; after that no network is needed."""
    path = Path(weights).expanduser()
    if path.suffix in _FILE_TYPES or path.is_file():
        if not path.is_file():
            raise WeightsError(f"the weights file {path} does not exist")
        return path
    try:
        cached = try_to_load_from_cache(str(weights), "model.safetensors")
        return Path(cached if isinstance(cached, str) else hf_hub_download(str(weights), "model.safetensors"))
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise WeightsError(
            f"can't fetch {weights} from Hugging Face ({type(error).__name__}). Check the name and the "
            f"connection, or give the path of a local {' or '.join(_FILE_TYPES)} file"
        ) from error


def _read(path: Path) -> dict[str, torch.Tensor]:
    try:
        return (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise WeightsError(f"{path} does not hold a state dict of tensors") from error
