"""Descriptors of what the picture and its subject look like, from a Vision Transformer's tokens."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.backbones.pixels import normalize
from motionexcite.backbones.timm_models import TimmBackbone
from motionexcite.streams.flow import resized


def tokens_of(network: TimmBackbone, frames: Tensor) -> Tensor:
    """uint8 (T, S, S, 3) -> unit vectors (T, 1 + patches, D): the class token, then the patches by rows."""
    model = network.model
    mean, std = (model.pretrained_cfg[key] for key in ("mean", "std"))
    pixels = normalize(frames, mean, std, model.pos_embed.dtype)
    return F.normalize(model.forward_features(pixels).float(), dim=-1)


def describe_appearance(tokens: Tensor, recent: Tensor, lasting: Tensor, width: int) -> dict[str, Tensor]:
    """Descriptors (T, width) from `tokens_of`, and the heat of the last moments and of the last seconds.

    `scene` is the whole picture, `moving` what moves now, and `subject` what lies where things last moved.
    """
    patches = tokens[:, 1:]
    side = round(patches.shape[1] ** 0.5)

    def pooled(heat: Tensor, faint: float) -> Tensor:
        weights = resized(heat, side, 0.5).flatten(1)[:, None]  # (T, 1, patches)
        return (weights @ patches)[:, 0] / (weights.sum(-1) + faint)

    described = {"scene": tokens[:, 0], "moving": pooled(recent, 0.2), "subject": pooled(lasting, 1e-3)}
    projection = _projection(tokens.shape[-1], width, tokens.device)
    return {name: part @ projection for name, part in described.items()}


@lru_cache(maxsize=8)
def _projection(inputs: int, outputs: int, device: torch.device) -> Tensor:
    """Random orthogonal directions, which keep dot products roughly. NumPy never changes this generator."""
    directions, triangle = np.linalg.qr(np.random.RandomState(0).standard_normal((inputs, outputs)))
    return torch.tensor(directions * np.sign(np.diag(triangle)), dtype=torch.float32, device=device)
