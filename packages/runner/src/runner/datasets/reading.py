"""Frames of a clip, be it a video or a folder of images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import vidsample
from runner.datasets.folders import frame_files
from runner.params import Input


def read_input(path: Path, input: Input, decoder: str = "pyav") -> np.ndarray:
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


def describe(path: Path, decoder: str = "pyav") -> vidsample.VideoInfo:
    """Decodes a few frames too, since a sound header proves little. A folder of frames has no rate: NaN."""
    if path.is_dir():
        files = _frames(path)
        width, height = _open(files[0]).size
        read_input(path, Input())
        return vidsample.VideoInfo(len(files), width, height, float("nan"))
    with vidsample.Video(path, decoder) as video:
        video.read_clip(vidsample.TSN(8), (32, 32))
        return video.info


def _frames(folder: Path) -> list[Path]:
    if files := frame_files(folder):
        return files
    raise vidsample.VideoError(f"{folder}: the folder holds no frames")


def _open(file: Path) -> Image.Image:
    try:
        with Image.open(file) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise vidsample.VideoError(f"{file}: {error}") from error
