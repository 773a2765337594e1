"""Descriptors of what the subject looks like, from a Vision Transformer's tokens."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.backbones.pixels import normalize
from motionexcite.backbones.timm_models import TimmBackbone
from motionexcite.streams.flow import resized

_ALIKE = 0.3  # the share of the best patch's likeness from which a patch is taken to show the subject


def tokens_of(network: TimmBackbone, frames: Tensor) -> Tensor:
    """uint8 (T, S, S, 3) -> unit vectors (T, 1 + patches, D): the class token, then the patches by rows."""
    model = network.model
    mean, std = (model.pretrained_cfg[key] for key in ("mean", "std"))
    pixels = normalize(frames, mean, std, model.pos_embed.dtype)
    return F.normalize(model.forward_features(pixels).float(), dim=-1)


def moving_look(patches: Tensor, heat: Tensor) -> Tensor:
    """(T, D): how the patches that move differ from the rest. It is longer where more moves."""
    return (_by_patch(heat, patches)[:, None] @ (patches - patches.mean(dim=1, keepdim=True)))[:, 0]


def describe_appearance(tokens: Tensor, heat: Tensor, look: Tensor, width: int) -> dict[str, Tensor]:
    """Two means of patches, each reduced to (T, width). Both leave out the scenery.

    `moved` is of the places where things last moved. `subject` is of the patches that look like what has
    been moving, so it takes in the subject's still parts too.

    Args:
        tokens: from `tokens_of`.
        heat: of the last seconds.
        look: the `moving_look` of the last seconds.
    """
    patches = tokens[:, 1:]
    look = F.normalize(look + 1e-5 * tokens[:, 0], dim=-1)  # where nothing has moved, the class token decides
    likeness = (patches @ look[..., None])[..., 0]
    likeness = likeness - likeness.mean(dim=1, keepdim=True)
    alike = (likeness / likeness.amax(dim=1, keepdim=True).clamp(min=1e-3) - _ALIKE).relu()
    weights = torch.stack([_by_patch(heat, patches).square() + 1e-10, alike + 1e-6], dim=1)
    means = (weights / weights.sum(dim=2, keepdim=True)) @ patches
    moved, subject = (means @ _projection(tokens.shape[-1], width, tokens.device)).unbind(1)
    return {"moved": moved, "subject": subject}


def describe_change(patches: Tensor, usual: Tensor, width: int) -> Tensor:
    """(T, width): the mean of the patches that differ most from their `usual` selves."""
    weights = (patches - usual).square().sum(dim=-1).square() + 1e-5
    mean = ((weights / weights.sum(dim=1, keepdim=True))[:, None] @ patches)[:, 0]
    return mean @ _projection(patches.shape[-1], width, patches.device)


def _by_patch(heat: Tensor, patches: Tensor) -> Tensor:
    return resized(heat, round(patches.shape[1] ** 0.5), 0.5).flatten(1)


@lru_cache(maxsize=8)
def _projection(inputs: int, outputs: int, device: torch.device) -> Tensor:
    """Random orthogonal directions, which keep dot products roughly. NumPy never changes this generator."""
    directions, triangle = np.linalg.qr(np.random.RandomState(0).standard_normal((inputs, outputs)))
    return torch.tensor(directions * np.sign(np.diag(triangle)), dtype=torch.float32, device=device)
