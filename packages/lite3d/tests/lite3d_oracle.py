"""Table 1 in plain PyTorch: the reference for values, gradients and speed."""

from collections import OrderedDict

import torch
from torch import Tensor, nn


class PReLU(nn.PReLU):
    """One slope for each element."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(1)).view_as(x)


class Bands(nn.Module):
    """Keras's TimeDistributed(Flatten()) on (height, width, time, channels)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 4, 2, 1).flatten(2)


class SelfAttention(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        query, key, value = (projection(x) for projection in self)
        return torch.softmax(query @ key.mT / 512**0.5, dim=-1) @ value


class BatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.mT).mT


class Mean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(1)


def plain_port(num_classes: int) -> nn.Sequential:
    """One child for each row of Table 1."""
    return nn.Sequential(
        OrderedDict(
            conv3d=nn.Conv3d(3, 32, 3, padding=1),
            activation=PReLU(32 * 20 * 32 * 32),
            conv3d_1=nn.Conv3d(32, 32, 3, padding=1),
            activation_1=nn.Softmax(1),
            max_pooling3d=nn.MaxPool3d(3),
            dropout=nn.Dropout(0.25),
            conv3d_2=nn.Conv3d(32, 64, 3, padding=1),
            activation_2=nn.ReLU(),
            conv3d_3=nn.Conv3d(64, 64, 3, padding=1),
            activation_3=nn.Softmax(1),
            max_pooling3d_1=nn.MaxPool3d(3),
            dropout_1=nn.Dropout(0.25),
            time_distributed=Bands(),
            self_attention=SelfAttention(nn.Linear(384, 512, bias=False) for _ in range(3)),
            dense=nn.Sequential(nn.Linear(512, 512), nn.ReLU()),
            batch_normalization=BatchNorm(512),
            dropout_2=nn.Dropout(0.5),
            global_average_pooling1d=Mean(),
            dense_1=nn.Linear(512, num_classes),
        )
    )


def in_port_layout(tensor: Tensor) -> Tensor:
    """One of Lite3DCNN's tensors as the port holds it. Only the slopes differ: (T, H, W, C) -> (CTHW,)."""
    return tensor.movedim(-1, 0).flatten() if tensor.ndim == 4 else tensor


def port_of(model: nn.Module, num_classes: int) -> nn.Sequential:
    """The plain port, with the weights of a Lite3DCNN."""
    port = plain_port(num_classes)
    tensors = map(in_port_layout, model.state_dict().values())
    port.load_state_dict(dict(zip(port.state_dict(), tensors, strict=True)))
    return port
