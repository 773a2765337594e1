"""What every head is, and the grouping by class that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from fewshot.features import Features


class Head(nn.Module, ABC):
    """Subclass it with `compare`, and move whatever concerns one clip alone into `encode`.

    Evaluation calls `encode` once a clip, however many episodes draw it.
    """

    calibrated = False  # whether the softmax of its logits can be taken for probabilities as it is

    def encode(self, features: Any) -> Features:
        """Features of some clips -> what `compare` needs of each. No clip may affect another."""
        return features

    @abstractmethod
    def compare(self, support: Any, support_labels: Tensor, query: Any) -> Tensor:
        """Encoded support, its labels (S,) in 0..N-1, and encoded queries -> logits (Q, N)."""

    def forward(self, support: Features, support_labels: Tensor, query: Features) -> Tensor:
        return self.compare(self.encode(support), support_labels, self.encode(query))


@contextmanager
def inference(head: Head) -> Iterator[None]:
    """No dropout and no gradients; the head is then handed back in the mode it came in."""
    was_training = head.training
    head.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        head.train(was_training)


class Shots:
    """Lays support clips out as (N classes, K shots), padding classes that have fewer than the largest.

    Labels on the CPU cost a GPU no synchronisation.
    """

    def __init__(self, labels: Tensor, device: torch.device) -> None:
        labels = labels.cpu()
        counts = torch.bincount(labels)
        if not counts.all():
            raise ValueError(
                f"support labels must cover 0..{len(counts) - 1}, got {labels.unique().tolist()}"
            )
        real = torch.arange(int(counts.max())) < counts[:, None]
        index = torch.zeros_like(real, dtype=torch.long).masked_scatter_(real, labels.argsort(stable=True))
        self.padded = not real.all()
        self._in_order = torch.equal(index.flatten(), torch.arange(len(labels)))
        self._index = index.to(device, non_blocking=True)
        self.weight = (real / counts[:, None]).to(device, non_blocking=True)  # (N, K): 1 / shots, or 0

    def group(self, clips: Tensor) -> Tensor:
        """(S, ...) -> (N, K, ...)."""
        return clips.unflatten(0, self._index.shape) if self._in_order else clips[self._index]

    def mean(self, clips: Tensor) -> Tensor:
        """(S, X) -> (N, X), the mean of each class."""
        return (self.group(clips) * self.weight[..., None]).sum(dim=1)
