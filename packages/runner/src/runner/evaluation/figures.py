"""What the report draws of a few-shot model besides its scores: a t-SNE map, and a Grad-CAM strip."""

from pathlib import Path

import numpy as np
import torch
from sklearn.manifold import TSNE
from torch.nn import functional as F

from fewshot.features import parts, take
from runner.datasets.reading import read_input
from runner.evaluation.episodic import EpisodicRun
from runner.evaluation.gradcam import explainable, grad_cam
from runner.files import write_json
from runner.models.checkpoint import Checkpoint
from runner.params import Decoding
from runner.project import GRADCAM, TSNE_MAP

_MOST_CLASSES, _MOST_CLIPS = 10, 60  # as many as a picture can tell apart


def write_figures(run: EpisodicRun, checkpoint: Checkpoint, decoding: Decoding, folder: Path) -> None:
    write_json(folder / TSNE_MAP, _tsne(run))
    if explainable(checkpoint):
        outcome, clips = run.outcomes[max(run.outcomes)], run.embedded.clips  # the most shots
        support, query = torch.from_numpy(outcome.support[0]), clips[outcome.query[0, 0, 0]]
        labels = torch.arange(len(support)).repeat_interleave(support.shape[1])
        frames = read_input(query.path, checkpoint.record.input, decoding.decoder)
        found = grad_cam(checkpoint, frames, take(run.embedded.features, support.flatten()), labels)
        found.draw(folder / GRADCAM, f"{query.name}, taken for {clips[support[found.label, 0]].label}")


def _tsne(run: EpisodicRun) -> dict[str, list[list[float]]]:
    """Each class's points. A clip is the mean of its frames' features."""
    labels = np.array([clip.label for clip in run.embedded.clips])
    classes = run.result.data.classes[:_MOST_CLASSES]
    chosen = np.concatenate([np.flatnonzero(labels == label)[:_MOST_CLIPS] for label in classes])
    described = parts(take(run.embedded.features, torch.from_numpy(chosen)))
    vectors = torch.cat(
        [F.normalize(part.view(len(part), -1, part.shape[-1]).mean(1)) for part in described], 1
    )
    tsne = TSNE(perplexity=min(30, len(chosen) / 3), init="random", max_iter=500, random_state=0)
    points = tsne.fit_transform(vectors.numpy()).astype(float).round(3)
    return {label: points[labels[chosen] == label].tolist() for label in classes}
