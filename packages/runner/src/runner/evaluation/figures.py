"""What the report draws of a few-shot model besides its scores: a t-SNE map, and a Grad-CAM strip."""

import copy
from pathlib import Path

import numpy as np
import torch
from sklearn.manifold import TSNE

import fewshot
from fewshot.features import take
from runner.datasets.reading import read_input
from runner.evaluation.episodic import EpisodicRun
from runner.files import write_json
from runner.models.checkpoint import Checkpoint
from runner.models.gradcam import explainable, grad_cam
from runner.params import Decoding
from runner.project import GRADCAM, TSNE_MAP

_MOST_CLASSES = 10  # as many colours as a picture can tell apart
_MOST_CLIPS = 240  # in all: the head compares every pair of them


def write_figures(run: EpisodicRun, checkpoint: Checkpoint, decoding: Decoding, folder: Path) -> None:
    """Writes the t-SNE map to `folder` and, for a ResNet, Grad-CAM of the first episode's first query."""
    write_json(folder / TSNE_MAP, _tsne(run, copy.deepcopy(checkpoint.head).cpu()))
    if explainable(checkpoint):
        outcome, clips = run.outcomes[max(run.outcomes)], run.embedded.clips  # the most shots
        support, query = torch.from_numpy(outcome.support[0]), clips[outcome.query[0, 0, 0]]
        labels = torch.arange(len(support)).repeat_interleave(support.shape[1])
        frames = read_input(query, checkpoint.record.input, decoding.decoder)
        found = grad_cam(checkpoint, frames, take(run.embedded.features, support.flatten()), labels)
        found.draw(folder / GRADCAM, f"{query.name}, taken for {clips[support[found.label, 0]].label}")


def _tsne(run: EpisodicRun, head: fewshot.Head) -> dict[str, list[list[float]]]:
    """Each class's points, placed by the distances that the head finds between clips."""
    labels = np.array([clip.label for clip in run.embedded.clips])
    classes = run.result.data.classes[:_MOST_CLASSES]
    # Drawn at random, since neighbouring clips are often cuts of one recording.
    rng, most = np.random.default_rng(0), _MOST_CLIPS // len(classes)
    chosen = np.concatenate([rng.permutation(np.flatnonzero(labels == label))[:most] for label in classes])
    features = take(run.embedded.features, torch.from_numpy(chosen))
    distances = fewshot.clip_distances(head, features, labels[chosen])
    perplexity = min(30, len(chosen) / 3)
    tsne = TSNE(perplexity=perplexity, metric="precomputed", init="random", max_iter=500, random_state=0)
    points = tsne.fit_transform(distances.numpy()).astype(float).round(3)
    return {label: points[labels[chosen] == label].tolist() for label in classes}
