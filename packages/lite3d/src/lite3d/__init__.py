"""Lite-3DCNN with attention and its comparison models: small clips in, class logits out."""

from collections.abc import Callable

from torch import nn

from lite3d.augmentation import augment
from lite3d.c3d import C3D
from lite3d.clips import CLIP_SHAPE
from lite3d.improved import LiteMotionCNN
from lite3d.paper import Lite3DCNN, Lite3DCNNBiLSTM, Lite3DCNNLSTM, Lite3DCNNPlain

MODELS: dict[str, Callable[[int], nn.Module]] = {
    "lite3dcnn": Lite3DCNN,
    "plain": Lite3DCNNPlain,
    "lstm": Lite3DCNNLSTM,
    "bilstm": Lite3DCNNBiLSTM,
    "c3d": C3D,
    "improved": LiteMotionCNN,
}
"""Each model's class, by name. Called with the number of classes, it returns an untrained model."""

__all__ = [
    "C3D",
    "CLIP_SHAPE",
    "MODELS",
    "Lite3DCNN",
    "Lite3DCNNBiLSTM",
    "Lite3DCNNLSTM",
    "Lite3DCNNPlain",
    "LiteMotionCNN",
    "augment",
]
