"""What describes a set of clips: one tensor, or several by name. The first axis is always the clip."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Features: TypeAlias = Tensor | dict[str, Tensor]
FeaturesT = TypeVar("FeaturesT", bound=Features)
AnyFeatures: TypeAlias = Features | ArrayLike | Mapping[str, ArrayLike]


def as_features(features: AnyFeatures) -> Features:
    """Tensors as they are, and NumPy arrays or lists as float32 tensors."""
    if isinstance(features, Mapping):
        return {name: _as_tensor(part) for name, part in features.items()}
    return _as_tensor(features)


def _as_tensor(part: Tensor | ArrayLike) -> Tensor:
    return part if isinstance(part, Tensor) else torch.from_numpy(np.require(part, np.float32, ["C", "W"]))


def as_frames(features: Features) -> Tensor:
    """(clips, frames, D). Features of whole clips, (clips, D), count as one frame each."""
    if isinstance(features, dict):
        raise ValueError(f"this head takes one tensor of features, got the descriptors {sorted(features)}")
    if features.ndim not in (2, 3):
        raise ValueError(f"features must be (clips, frames, D) or (clips, D), got {features.ndim} axes")
    return features if features.ndim == 3 else features[:, None]


def parts(features: Features) -> list[Tensor]:
    """Every tensor of `features`, by name."""
    return [features[name] for name in sorted(features)] if isinstance(features, dict) else [features]


def named(features: Features) -> dict[str, Tensor]:
    """Features as a dict of descriptors. A lone tensor gets the empty name."""
    return features if isinstance(features, dict) else {"": features}


def apply(function: Callable[[Tensor], Tensor], features: FeaturesT) -> FeaturesT:
    """`function` of each tensor, under the same names."""
    if isinstance(features, dict):
        return cast(FeaturesT, {name: function(features[name]) for name in sorted(features)})
    return cast(FeaturesT, function(features))


def count(features: Features) -> int:
    """The number of clips."""
    return len(parts(features)[0])


def check_finite(features: Features, name: str = "features") -> None:
    """Raises ValueError, which calls them `name`, if they hold NaN or infinity."""
    if not all(part.isfinite().all() for part in parts(features)):
        raise ValueError(f"{name} must be finite, got NaN or infinity")


def take(features: Features, index: Tensor | slice) -> Features:
    """The clips at `index`."""
    if isinstance(index, slice):
        return apply(lambda part: part[index], features)
    return apply(lambda part: part.index_select(0, to_device(index, part.device)), features)


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor` on `device`. Only a copy to CUDA isn't waited for: on MPS it could read freed memory."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def stack(batches: Sequence[Features]) -> Features:
    """The clips of all batches, as one."""
    if not batches:
        return torch.empty(0)
    joined = map(torch.cat, zip(*map(parts, batches), strict=True))
    return apply(lambda _: next(joined), batches[0])


def map_clips(function: Callable[[Features], Features], features: Features, chunk: int = 64) -> Features:
    """`function` of all clips, a chunk at a time, so that only the result is ever held whole."""
    total = count(features)
    if total <= chunk:
        return function(features)
    shapes = function(take(features, slice(1)))
    result = apply(lambda part: part.new_empty(total, *part.shape[1:]), shapes)
    for start in range(0, total, chunk):
        rows = slice(start, start + chunk)
        for target, part in zip(parts(result), parts(function(take(features, rows))), strict=True):
            target[rows] = part
    return result
