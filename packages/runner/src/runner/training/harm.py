"""Noticing that training makes a network worse than it started."""

import math
from typing import Any

from runner.params.training import EpisodicTraining, Training

_LEAST_FALL = 5  # points of accuracy; sound runs wander by less


def notice_harm(curve: list[dict[str, Any]], answers: int, unit: str, settings: Training) -> str | None:
    """A warning with the likely cause, if the last validation of `curve` is well below the first; else None.

    Each accuracy rests on `answers` answers, and a fall within three standard errors may be chance.
    """
    start, now = curve[0]["accuracy"], curve[-1]["accuracy"]
    error = math.sqrt((start * (100 - start) + now * (100 - now)) / answers)
    if start - now <= max(_LEAST_FALL, 3 * error):
        return None
    fall = f"validation accuracy fell from {start:.1f}% to {now:.1f}% by {unit} {curve[-1]['position']}"
    return f"Training is doing harm: {fall}. {_likely_cause(curve, settings)}"


def _likely_cause(curve: list[dict[str, Any]], settings: Training) -> str:
    improved = any(point["accuracy"] > curve[0]["accuracy"] for point in curve[1:])
    if improved and curve[-1]["loss"] < curve[1]["loss"]:
        return (
            "It rose first, and the loss still falls, so the network is probably memorising the training "
            "clips. Train for less long, or on more classes."
        )
    advice = f"The learning rate is probably too high for these weights. Lower `lr` from {settings.lr:g}"
    if not isinstance(settings, EpisodicTraining):
        return f"{advice}."
    if settings.backbone_lr:
        advice += f" and `backbone_lr` from {settings.backbone_lr:g}"
    statistics = ", or keep the pretrained statistics with `freeze_batchnorm: true`"
    return f"{advice}{'' if settings.freeze_batchnorm else statistics}."
