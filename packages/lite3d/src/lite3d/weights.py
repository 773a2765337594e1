"""Initial weights."""

from torch import nn


def init_glorot(model: nn.Module) -> None:
    """Start convs and dense layers as Keras does: Glorot-uniform weights and zero biases."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv3d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
