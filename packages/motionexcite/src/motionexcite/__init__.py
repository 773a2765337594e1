"""Motion excitation modules, HME-Net's backbone over any torchvision ResNet, and motion descriptors."""

from motionexcite.backbone import HMEResNet
from motionexcite.descriptors import Motion, flow_histograms, moving_parts
from motionexcite.excitation import IntervalFrameMotionExcitation, MotionExcitation
from motionexcite.folding import fold_batchnorm
from motionexcite.weights import WeightsError, find_weights, load_resnet

__all__ = [
    "HMEResNet",
    "IntervalFrameMotionExcitation",
    "Motion",
    "MotionExcitation",
    "WeightsError",
    "find_weights",
    "flow_histograms",
    "fold_batchnorm",
    "load_resnet",
    "moving_parts",
]
