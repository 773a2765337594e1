"""The interface of every backbone: uint8 frames in, named features out."""

import hashlib
import platform
from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal, Self, get_args

import torch
from torch import Tensor, nn

from motionexcite.backbones.pixels import Crop
from motionexcite.kernels.probing import has_int8

Sampling = Literal["tsn", "frame_skip", "linspace", "pairs"]
Fit = Literal["stretch", "pad", "crop"]
Precision = Literal["float32", "bfloat16", "float16", "int8"]


@dataclass(frozen=True)
class Frames:
    """The frames of a clip that a backbone asks for.

    Attributes:
        count: how many.
        size: the side of the square that each is resized to, in pixels.
        sampling: "tsn" is the middle frame of `count` equal segments, "frame_skip" their first, and
            "linspace" even steps from the second frame to the last but one. "pairs" is the first frame of
            `count / 2` segments, each followed by the frame 1/15 s later.
        fit: "stretch" squashes the picture, "pad" adds black bars, and "crop" cuts off its long side's ends.
        crop: the side of the central square that the backbone looks at, if not all of the frame.
    """

    count: int = 8
    size: int = 224
    sampling: Sampling = "tsn"
    fit: Fit = "stretch"
    crop: int | None = None

    def __post_init__(self) -> None:
        for name, choices in (("sampling", get_args(Sampling)), ("fit", get_args(Fit))):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, got {getattr(self, name)!r}")
        for name, value, most in (("frames", self.count, 256), ("size", self.size, 1024)):
            if type(value) is not int or not 1 <= value <= most:
                raise ValueError(f"{name} must be a whole number from 1 to {most}, got {value!r}")
        if type(self.side) is not int or not 1 <= self.side <= self.size:
            raise ValueError(f"crop must be a whole number from 1 to size ({self.size}), got {self.crop!r}")
        if self.sampling == "pairs" and self.count % 2:
            raise ValueError(f"pairs need an even number of frames, got {self.count}")

    @property
    def side(self) -> int:
        """The side of what the backbone looks at, in pixels."""
        return self.size if self.crop is None else self.crop


class Backbone(nn.Module, ABC):
    """Turns clips into named features. To write one, pass the `Frames` it wants and define `describe`.

    Attributes:
        inputs: the frames that it wants of each clip, one entry for each argument of a call.
    """

    def __init__(self, *inputs: Frames) -> None:
        super().__init__()
        self.inputs = inputs
        self._precision: Precision | None = None  # set in the copy that `for_inference` makes

    @abstractmethod
    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        """The features of cropped uint8 clips, (B, T, side, side, 3) for each of `inputs`."""

    def forward(self, *clips: Tensor) -> dict[str, Tensor]:
        """Takes uint8 RGB (B, T, size, size, 3) for each of `inputs`, or frames that are already cropped.

        Returns features by name, each with a row for each clip: (B, D), or (B, T, D) for every frame.
        """
        if len(clips) != len(self.inputs):
            raise ValueError(f"the backbone takes {len(self.inputs)} batches of frames, got {len(clips)}")
        cropped = list(map(_cropped, clips, self.inputs))
        if self._precision not in ("bfloat16", "float16"):
            return self.describe(*cropped)
        with torch.autocast(clips[0].device.type, dtype_of(self._precision)):
            return {name: part.float() for name, part in self.describe(*cropped).items()}

    @property
    def workload(self) -> int:
        """The pixels of one clip that go through a network at once: a guide to the size of a batch."""
        return max(wanted.count * wanted.side**2 for wanted in self.inputs)

    def for_inference(self, device: torch.device | str = "cpu", precision: Precision = "float32") -> Self:
        """A frozen copy on `device` in its fastest form, which may share weights with this backbone.

        "int8" is for a CPU. It applies to the linear layers of transformer blocks; the rest stay in float32.
        """
        if precision not in get_args(Precision):
            raise ValueError(f"precision must be one of {', '.join(get_args(Precision))}, got {precision!r}")
        if self._precision:
            raise ValueError("this is already a copy for inference; make another from the original")
        if precision == "int8" and not has_int8(device):
            raise ValueError(f"int8 needs torch's oneDNN on an x86 CPU, got {device} on {platform.machine()}")
        shared = {id(weight): nn.Parameter(weight.data, requires_grad=False) for weight in self.parameters()}
        copy = deepcopy(self, shared).eval()
        with torch.no_grad():
            copy.accelerate(torch.device(device), precision)
        return copy

    def accelerate(self, device: torch.device, precision: Precision) -> None:
        """Moves the copy that `for_inference` made. An override may replace weights, but not change them."""
        self._precision = precision
        self.to(device)

    def fingerprint(self) -> str:
        """A key for cached features. It changes with the class, `inputs`, `extra_repr()` and any weight."""
        described = repr((type(self).__qualname__, self.inputs, self.extra_repr(), weights_digest(self)))
        return hashlib.sha256(described.encode()).hexdigest()


def dtype_of(precision: Precision) -> torch.dtype:
    """The type of the activations. Beside int8 weights, that is float32."""
    return torch.float32 if precision == "int8" else getattr(torch, precision)


def weights_digest(network: nn.Module) -> str:
    """The SHA-256 of a network's parameters and buffers, with their names."""
    hashed = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        hashed.update(name.encode())
        hashed.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
    return hashed.hexdigest()


def _cropped(clips: Tensor, wanted: Frames) -> Tensor:
    shapes = [(wanted.count, side, side, 3) for side in (wanted.size, wanted.side)]
    if not isinstance(clips, Tensor) or clips.dtype != torch.uint8 or clips.shape[1:] not in shapes:
        got = f"{clips.dtype} {tuple(clips.shape)}" if isinstance(clips, Tensor) else type(clips).__name__
        raise ValueError(f"clips must be a uint8 tensor (B, {', '.join(map(str, shapes[0]))}), got {got}")
    return Crop.centre(clips.shape[2], wanted.side)(clips)
