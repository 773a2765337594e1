"""The baseline for events: one ridge regression on the same windows and their neighbours, then Viterbi.

It has one state a class, counts its transitions in the teaching windows, and scales each descriptor by the
spread of its class means. The prior weights are those that did best on trimmed clips.
"""

from collections.abc import Collection

import numpy as np
import torch
from event_constants import Marks, ReadyMade

from fewshot.events.decoding import best_path
from fewshot.events.scores import labels_every_second
from fewshot.events.windows import Windows
from fewshot.features import stack, take

WEIGHTS = {
    "pool": 2.3,
    "tokens": 2.7,
    "change": 0.8,
    "scene": 0.5,
    "parts": 1.5,
    "flow": 1.5,
    "direction": 3.2,
}
PENALTY, EVIDENCE, BACKGROUND = 0.3, 10, ""


def with_neighbours(ready: ReadyMade, video: str) -> tuple[dict[str, torch.Tensor], np.ndarray]:
    """Each window joined with those 2 s before and after it, and the windows' middles."""
    spans = Windows(3).spans(ready.durations[video])
    before, after = ((torch.arange(len(spans)) + shift).clamp(0, len(spans) - 1) for shift in (-2, 2))
    joined = {
        name: WEIGHTS[name.partition(".")[2]] ** 0.5
        * torch.cat([part, 0.6 * part[before], 0.6 * part[after]], 1)
        for name, part in ready.of([(video, span) for span in spans]).items()
    }
    return joined, np.mean(spans, axis=1)


def find_plainly(ready: ReadyMade, taught: Marks, videos: Collection[str]) -> Marks:
    """As `ReadyMade.find`."""
    classes = sorted({label for marks in taught.values() for *_, label in marks})
    classes += [] if labels_every_second(taught) else [BACKGROUND]
    examples, labels, counts = [], [], np.full((len(classes), len(classes)), 0.5)
    for video, marks in taught.items():
        features, middles = with_neighbours(ready, video)
        own = np.full(len(middles), len(classes) - 1 if BACKGROUND in classes else -1)
        for start, end, label in marks:
            own[(start <= middles) & (middles < end)] = classes.index(label)
        examples.append(take(features, torch.from_numpy(np.flatnonzero(own >= 0))))
        labels.append(own := own[own >= 0])
        np.add.at(counts, (own[:-1], own[1:]), 1)
    support, truth = stack(examples), torch.from_numpy(np.concatenate(labels))
    spreads = {
        name: torch.stack([part[truth == n].mean(0) for n in truth.unique()]).var(0).sum().sqrt()
        for name, part in support.items()
    }

    def placed(features: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.cat([(features[name] - support[name].mean(0)) * spreads[name] for name in support], 1)

    kernel = placed(support) @ placed(support).T
    kernel += PENALTY * kernel.diagonal().mean() * torch.eye(len(kernel))
    weights = placed(support).T @ torch.linalg.solve(
        kernel, torch.eye(len(classes))[truth] - 1 / len(classes)
    )
    found = {}
    for video in videos:
        features, middles = with_neighbours(ready, video)
        scores = (placed(features) @ weights).double().numpy()
        path = best_path(EVIDENCE * scores, counts / counts.sum(axis=1, keepdims=True))
        firsts = [0, *np.flatnonzero(np.diff(path)) + 1]
        edges = [0, *middles[firsts[1:]] - 0.5, ready.durations[video]]
        runs = zip(edges, edges[1:], (classes[state] for state in path[firsts]), strict=False)
        found[video] = [run for run in runs if run[2] != BACKGROUND]
    return found
