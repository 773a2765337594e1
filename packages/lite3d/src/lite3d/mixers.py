"""Layers that let a clip's tokens see each other: (B, tokens, in_features) -> (B, tokens, features)."""

import torch
from torch import Tensor, nn


class SelfAttention(nn.Module):
    """One head, without biases or an output projection: softmax(Q K' / sqrt(d)) V."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.query = nn.Linear(in_features, out_features, bias=False)
        self.key = nn.Linear(in_features, out_features, bias=False)
        self.value = nn.Linear(in_features, out_features, bias=False)
        self.scale = out_features**-0.5

    def forward(self, tokens: Tensor) -> Tensor:
        scores = self.query(tokens) @ self.key(tokens).mT  # (B, tokens, tokens)
        return torch.softmax(scores * self.scale, dim=-1) @ self.value(tokens)


class LSTM(nn.Module):
    """An LSTM's output at every token. PyTorch's has two bias vectors where Keras's has one."""

    def __init__(self, in_features: int, units: int, *, bidirectional: bool = False) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_features, units, batch_first=True, bidirectional=bidirectional)

    def forward(self, tokens: Tensor) -> Tensor:
        outputs, _ = self.lstm(tokens)
        return outputs


class Concatenate(nn.Module):
    """Join all tokens into one."""

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens.flatten(1).unsqueeze(1)  # (B, 1, tokens * in_features)
