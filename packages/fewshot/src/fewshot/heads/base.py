"""What every head is, and the grouping by class that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from fewshot.episodes.batches import Batching, EpisodeBatch
from fewshot.features import Features, to_device


class Head(nn.Module, ABC):
    """Scores query clips against a labelled support set. A subclass needs only `compare`.

    Four more methods are optional: `encode` for whatever concerns one clip alone, `compare_named` to use the
    classes' names, `compare_episodes` to score many episodes at once, and `loss_terms` to add to the loss.
    """

    calibrated = False  # whether the softmax of its logits can be taken for probabilities as it is
    batching = Batching()  # how large the batches of `compare_episodes` are

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that changes `compare` must not be scored by its parent's batched form."""
        super().__init_subclass__(**options)
        methods = {"compare", "compare_named", "compare_episodes"}
        latest = next(vars(base) for base in cls.__mro__ if methods & set(vars(base)))
        if "compare_episodes" not in latest:
            cls.compare_episodes = Head.compare_episodes  # type: ignore[method-assign]

    def encode(self, features: Any) -> Features:
        """Features of some clips -> what `compare` needs of each. No clip may affect another.

        Evaluation calls it once a clip, however many episodes draw that clip.
        """
        return features

    @abstractmethod
    def compare(self, support: Any, support_labels: Tensor, query: Any) -> Tensor:
        """Encoded support, its labels (S,) in 0..N-1, and encoded queries -> logits (Q, N)."""

    def compare_named(self, support: Any, support_labels: Tensor, query: Any, names: Tensor) -> Tensor:
        """`compare` where the classes' names are given too, as a vector each (N, D).

        A head that defines it also gets the clips' descriptor `words`, whose vectors are comparable with the
        names'. For any other head, `Evaluator` and `SupportSet` add the names' evidence to its logits.
        """
        return self.compare(support, support_labels, query)

    @property
    def reads_names(self) -> bool:
        """Whether it defines `compare_named`."""
        return type(self).compare_named is not Head.compare_named

    def compare_encoded(
        self, support: Any, support_labels: Tensor, query: Any, names: Tensor | None
    ) -> Tensor:
        """`compare_named` if there are `names`, and else `compare`."""
        if names is None:
            return self.compare(support, support_labels, query)
        return self.compare_named(support, support_labels, query, names)

    def compare_episodes(self, episodes: EpisodeBatch) -> Tensor:
        """The logits (E, Q, N) of a batch of E episodes: by default, each is compared in turn."""
        names = [None] * len(episodes) if episodes.names is None else episodes.names
        return torch.stack(
            [
                self.compare_encoded(support, episodes.support_labels, query, own_names)
                for (support, query), own_names in zip(episodes, names, strict=True)
            ]
        )

    def loss_terms(
        self, support: Any, support_labels: Tensor, query: Any, query_labels: Tensor
    ) -> dict[str, Tensor]:
        """Named scalars that training adds to an episode's cross-entropy, which is summed over its queries.

        It takes what `compare` takes, and the queries' labels (Q,). By default there are none.
        """
        return {}

    def forward(
        self, support: Features, support_labels: Tensor, query: Features, names: Tensor | None = None
    ) -> Tensor:
        return self.compare_encoded(self.encode(support), support_labels, self.encode(query), names)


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


def class_sizes(labels: Tensor) -> Tensor:
    """Support labels (S,) -> each class's number of clips (N,). Raises ValueError if a class has none."""
    counts = labels.bincount()
    if not counts.all():
        raise ValueError(f"support labels must cover 0..{len(counts) - 1}, got {labels.unique().tolist()}")
    return counts


class Shots:
    """Lays support clips out as (N classes, K shots), padding classes that have fewer than the largest.

    Labels on the CPU cost a GPU no synchronisation.
    """

    def __init__(self, labels: Tensor, device: torch.device) -> None:
        labels = labels.cpu()
        counts = class_sizes(labels)
        real = torch.arange(int(counts.max())) < counts[:, None]
        index = torch.zeros_like(real, dtype=torch.long).masked_scatter_(real, labels.argsort(stable=True))
        self.padded = not real.all()
        self._in_order = torch.equal(index.flatten(), torch.arange(len(labels)))
        self._index = to_device(index, device)
        self.weight = to_device(real / counts[:, None], device)  # (N, K): 1 / shots, or 0

    def group(self, clips: Tensor) -> Tensor:
        """(S, ...) -> (N, K, ...)."""
        return clips.unflatten(0, self._index.shape) if self._in_order else clips[self._index]

    def mean(self, clips: Tensor) -> Tensor:
        """(S, X) -> (N, X), the mean of each class."""
        return (self.group(clips) * self.weight[..., None]).sum(dim=1)
