"""The baseline for events: one ridge regression on the same stream, then Viterbi with one state a class.

Each step is seen beside those half a second before and after it, all smoothed, and each descriptor has the
same variance. The transitions are counted in the teaching recordings.
"""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import Ridge

from fewshot.events.viterbi import best_path
from runner.prediction.extractor import FeatureExtractor

FPS, AROUND, SMOOTHING = 10, 5, 3  # steps
PENALTY, EVIDENCE = 0.01, 10  # for each example; and the log-likelihood of a score of 1


def find_plainly(extractor: FeatureExtractor, taught: dict, videos: Collection[str]) -> dict:
    """The (start, end, label) of each of `videos`, from the marks of each video in `taught`."""
    streams = {video: extractor.features(video)[""] for video in (*taught, *videos)}
    names = list(next(iter(streams.values())))
    spreads = [np.concatenate([streams[v][name] for v in taught]).var(axis=0).sum() ** 0.5 for name in names]

    def inputs(video: str) -> np.ndarray:
        rows = np.hstack([streams[video][name].numpy() / s for name, s in zip(names, spreads, strict=True)])
        rows, steps = gaussian_filter1d(rows, SMOOTHING, axis=0), np.arange(len(rows))
        return np.hstack([rows[(steps + shift).clip(0, len(rows) - 1)] for shift in (-AROUND, 0, AROUND)])

    classes = ["", *sorted({mark[2] for marks in taught.values() for mark in marks})]
    labels, counts = [], np.full((len(classes), len(classes)), 0.5)
    for video, marks in taught.items():
        labels.append(own := np.zeros(len(streams[video][names[0]]), int))
        for start, end, label in marks:
            own[round(start * FPS) : round(end * FPS)] = classes.index(label)
        np.add.at(counts, (own[:-1], own[1:]), 1)
    thinned = slice(None, None, 1 + sum(map(len, labels)) // 1500)
    examples, truth = np.vstack(list(map(inputs, taught)))[thinned], np.concatenate(labels)[thinned]
    balance = len(truth) / len(classes) / np.bincount(truth)[truth]
    model = Ridge(PENALTY * len(truth)).fit(examples, np.eye(len(classes))[truth], balance)
    found = {}
    for video in videos:
        path = best_path(EVIDENCE * model.predict(inputs(video)), counts / counts.sum(axis=1, keepdims=True))
        edges = [0, *(np.flatnonzero(np.diff(path)) + 1), len(path)]
        found[video] = [(a / FPS, b / FPS, classes[path[a]]) for a, b in pairwise(edges) if path[a]]
    return found
