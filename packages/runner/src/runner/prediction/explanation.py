"""Why a video gets its label."""

from pathlib import Path

import torch

from runner.datasets.loading import FilePath
from runner.datasets.reading import read_input
from runner.errors import UserError
from runner.files import atomic_output
from runner.models.gradcam import grad_cam
from runner.prediction.recognizer import Recognizer


def explain(recognizer: Recognizer, video: FilePath, picture: Path, *, overwrite: bool = False) -> str:
    """Draws the video's Grad-CAM strip against the support set, and gives the class that it explains."""
    clips = recognizer.find_videos(video)
    if len(clips) != 1 or not recognizer.taught:
        raise UserError(f"{video}: it takes one video, and a support set, to explain")
    if error := next(recognizer.labeller.label_clips(clips)).error:
        raise UserError(f"{video}: {error}")
    examples = recognizer.examples.support_set
    labels = torch.tensor([examples.classes.index(label) for label in examples.labels])
    frames = read_input(clips[0], recognizer.checkpoint.record.input, recognizer.extractor.decoding.decoder)
    found = grad_cam(recognizer.checkpoint, frames, examples.features, labels)
    label = examples.classes[found.label]
    with atomic_output(picture, overwrite=overwrite) as scratch:
        found.draw(scratch, f"{Path(clips[0].name).name}: {label}, by {recognizer.name}")
    return label
