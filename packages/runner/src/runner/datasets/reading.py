"""Frames of a clip, be it a video or a folder of images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import vidsample
from runner.datasets.folders import frame_files
from runner.params import Input

_MOST_CHECKED = 3000  # frames; of a longer video, only a sample is


def read_input(path: Path, input: Input, decoder: vidsample.Decoder = "pyav") -> np.ndarray:
    """The frames that `input` chooses, without randomness: uint8 (T, size, size, 3)."""
    sampler = vidsample.TSN(input.frames) if input.sampling == "tsn" else vidsample.FrameSkip(input.frames)
    size = (input.size, input.size)
    if not path.is_dir():
        return vidsample.read_clip(path, sampler, size, decoder=decoder, fit=input.fit)
    files = _frames(path)
    fit = ImageOps.pad if input.fit == "pad" else Image.Image.resize
    return np.stack(
        [fit(_open(files[i]), size, Image.Resampling.BILINEAR) for i in sampler.indices(len(files))]
    )


def describe(path: Path, decoder: vidsample.Decoder = "pyav") -> vidsample.VideoInfo:
    """Decodes the frames too, since a sound header proves little. A folder of frames has no rate: NaN."""
    if path.is_dir():
        (width, height), *others = (_open(file).size for file in _frames(path))
        return vidsample.VideoInfo(1 + len(others), width, height, float("nan"))
    with vidsample.Video(path, decoder) as video:
        whole = video.info.num_frames <= _MOST_CHECKED
        video.read_clip(vidsample.FrameSkip(video.info.num_frames if whole else 64), (2, 2))
        return video.info


def _frames(folder: Path) -> list[Path]:
    if files := frame_files(folder):
        return files
    raise vidsample.VideoError(folder, "the folder holds no frames")


def _open(file: Path) -> Image.Image:
    try:
        with Image.open(file) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise vidsample.VideoError(file.parent, f"{file.name}: {error}") from error
