"""Motion excitation modules, and HME-Net's backbone over any torchvision ResNet."""

from motionexcite.backbone import HMEResNet
from motionexcite.excitation import IntervalFrameMotionExcitation, MotionExcitation
from motionexcite.folding import fold_batchnorm
from motionexcite.weights import WeightsError, load_resnet

__all__ = [
    "HMEResNet",
    "IntervalFrameMotionExcitation",
    "MotionExcitation",
    "WeightsError",
    "fold_batchnorm",
    "load_resnet",
]
