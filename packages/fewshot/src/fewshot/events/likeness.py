"""How like its class's examples an event is.

The regression looks only at what tells the taught classes apart, so an action that was never taught can win
it by a wide margin. Likeness looks at everything: it compares the event with its class's *template*, the mean
of the examples in each phase, along each descriptor's leading principal components.
"""

import numpy as np
from numpy.typing import NDArray

from fewshot.events.viterbi import Floats

COMPONENTS = 12  # of each descriptor


def templates_of(leading: NDArray[np.float32], shares: Floats, classes: int) -> Floats:
    """(classes, phases, descriptors, COMPONENTS), from the steps' components and shares of each phase."""
    means = shares.T @ leading / shares.sum(axis=0).clip(min=1e-9)[:, None]
    return means.reshape(classes, len(means) // classes, -1, COMPONENTS)


def likeness(events: Floats, templates: Floats) -> Floats:
    """Each event's cosine with its template, averaged over the descriptors.

    Both are (events, phases, descriptors, components). A skipped phase is zero, and doesn't count.
    """
    templates = templates * events.any(axis=(2, 3), keepdims=True)
    both, own, theirs = (
        (a * b).sum(axis=(1, 3)) for a, b in ((events, templates), (events,) * 2, (templates,) * 2)
    )
    lengths = np.sqrt(own * theirs)
    return (both / lengths.clip(min=1e-12)).sum(axis=1) / (lengths > 0).sum(axis=1).clip(min=1)
