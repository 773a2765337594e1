"""Why a video gets its label."""

from pathlib import Path

import torch

from runner.datasets.reading import read_input
from runner.errors import UserError
from runner.evaluation.gradcam import grad_cam
from runner.prediction.recognizer import FilePath, Recognizer


def explain(recognizer: Recognizer, video: FilePath, picture: Path) -> str:
    """Draws the video's Grad-CAM strip against the support set, and gives the class that it explains."""
    first, *others = recognizer.predict(video)
    if first.error or others or not recognizer.support:
        raise UserError(f"{video}: {first.error or 'it takes one video, and a support set, to explain'}")
    labels = torch.tensor([recognizer.classes.index(clip.label) for clip in recognizer.support.clips])
    frames = read_input(
        Path(first.video), recognizer.checkpoint.record.input, recognizer.embedder.decoding.decoder
    )
    found = grad_cam(recognizer.checkpoint, frames, recognizer.support.features, labels)
    label = recognizer.classes[found.label]
    found.draw(picture, f"{Path(video).name}: {label}, by {recognizer.name}")
    return label
