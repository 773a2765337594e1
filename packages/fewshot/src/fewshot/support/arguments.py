"""Checking the features and labels that a `SupportSet` is given."""

import torch

from fewshot.episodes.sampler import Labels, encode_labels
from fewshot.features import AnyFeatures, Features, apply, as_features, check_finite, parts


def checked_features(features: AnyFeatures, like: Features | None = None) -> Features:
    """`features` as tensors of finite clips: of the kind, type and device of `like`, where that is given."""
    features = as_features(features)
    shapes = shapes_of(features)
    if not parts(features) or any(part.ndim not in (2, 3) or 0 in part.shape[1:] for part in parts(features)):
        raise ValueError(f"features must be (clips, frames, D) or (clips, D), got {shapes}")
    if len({len(part) for part in parts(features)}) > 1:
        raise ValueError(f"descriptors must have the same number of clips, got {shapes}")
    check_finite(features)
    if like is None:
        return apply(torch.detach, features)
    if _kind(features) != _kind(like):
        raise ValueError(
            f"features must be a batch of clips like the support's, {shapes_of(like)}; got {shapes}"
        )
    others = iter(parts(like))
    return apply(lambda part: part.detach().to(next(others)), features)


def shapes_of(features: Features) -> object:
    """The shape of a tensor, or of each descriptor by name, to compare or to show in a message."""
    if isinstance(features, dict):
        return {name: tuple(part.shape) for name, part in features.items()}
    return tuple(features.shape)


def _kind(features: Features) -> object:
    """What clips must share to be compared: names, axes and widths, but not their number of frames."""
    names = sorted(features) if isinstance(features, dict) else None
    return names, [(part.ndim, part.shape[-1]) for part in parts(features)]


def plain_labels(labels: Labels) -> list:
    """Labels or groups as a list of Python's own strings or numbers, which JSON can hold."""
    names, positions = encode_labels(labels)
    return [names[position] for position in positions]


def joined_labels(old: list, new: Labels) -> list:
    """`old` and then `new`, which must both be names or both be numbers."""
    added = plain_labels(new)
    if added and isinstance(added[0], str) != isinstance(old[0], str):
        raise ValueError(
            f"names and numbers can't be mixed as labels or groups, got {old[0]!r} and {added[0]!r}"
        )
    return old + added
