"""Loading a model through `transformers`, from a Hugging Face repository or a folder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from motionexcite.backbones.base import Frames
from motionexcite.backbones.extras import require
from motionexcite.backbones.hub import WeightsError, find_weights, pin_weights
from motionexcite.backbones.pixels import IMAGENET_MEAN, IMAGENET_STD


@dataclass(frozen=True)
class Pretrained:
    """A model's files. Only safetensors are read, and no code of the repository's is run."""

    source: str  # a pinned repository, or a folder
    config: Any  # a `transformers` configuration

    @classmethod
    def open(cls, source: str | Path) -> Self:
        """Reads the configuration of `OWNER/NAME`, `OWNER/NAME@REVISION` or a folder."""
        transformers = require("transformers", str(source))  # before a download that would be in vain
        pinned = pin_weights(str(source))
        file = find_weights(pinned, "config.json")
        try:
            with _quiet():  # it warns of its own default token ids for SigLIP
                config = transformers.AutoConfig.from_pretrained(file.parent, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise WeightsError(f"transformers can't read {source}: {str(error).splitlines()[0]}") from error
        return cls(pinned, config)

    def normalisation(self) -> tuple[Sequence[float], Sequence[float]]:
        """The mean and the standard deviation that the weights expect, for pixels in [0, 1]."""
        folder = find_weights(self.source, "config.json").parent
        names = ("preprocessor_config.json", "video_preprocessor_config.json")
        for name in sorted(names, key=lambda name: not (folder / name).exists()):  # ask the hub last
            with suppress(WeightsError):
                settings = json.loads(find_weights(self.source, name).read_bytes())
                if not settings.get("do_normalize", True):
                    return (0, 0, 0), (1, 1, 1)
                mean, std = settings.get("image_mean", IMAGENET_MEAN), settings.get("image_std", IMAGENET_STD)
                # ViViT's processor first maps pixels to [-1, 1].
                return (
                    ([(m + 1) / 2 for m in mean], [s / 2 for s in std])
                    if settings.get("offset")
                    else (mean, std)
                )
        raise WeightsError(f"{self.source} has no {names[0]}, which says how to normalise its pixels")

    def load(self, model_class: Any) -> tuple[Any, set[str]]:
        """The frozen float32 model, and the names of its weights that the file lacks."""
        folder = find_weights(self.source).parent
        try:
            with _quiet():
                model, report = model_class.from_pretrained(
                    folder, config=self.config, dtype=torch.float32, output_loading_info=True
                )
        except Exception as error:  # a damaged file, or another model's: each reader has its own errors
            raise WeightsError(f"can't load {self.source}: {' '.join(str(error).split())[:200]}") from error
        return model.eval().requires_grad_(False), set(report["missing_keys"])


def native_frames(source: str) -> Frames:
    """The frames that the model in a repository or a folder was trained on; for an image model, eight."""
    if source.startswith("timm/"):  # these take any size
        return Frames()
    try:
        config = json.loads(find_weights(source, "config.json").read_bytes())
    except ValueError as error:
        raise WeightsError(f"the config.json of {source} is not JSON: {error}") from error
    config = config.get("vision_config", config)
    size = config.get("image_size", 224)
    if config.get("model_type", "").startswith("dinov2"):  # it names the 518 pixels of its last epochs
        size = min(size, 224)
    count = config.get("num_frames") or min(config.get("frames_per_clip", 8), 16)
    return Frames(count, size if isinstance(size, int) else min(size))


@contextmanager
def _quiet() -> Iterator[None]:
    """Keeps `transformers` from printing a progress bar and a table of the classifier's unused weights."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
