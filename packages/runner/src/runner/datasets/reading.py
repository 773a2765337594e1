"""Frames of a clip, be it a video or a folder of images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import vidsample
from runner.datasets.folders import frame_files
from runner.params import Input

_PAIR_SECONDS = 1 / 15
_MOST_CHECKED = 3000  # frames; of a longer video, only a sample is


def read_input(path: Path, input: Input, decoder: vidsample.Decoder = "pyav") -> np.ndarray:
    """The frames that `input` chooses, without randomness: uint8 (T, size, size, 3)."""
    if not path.is_dir():
        with vidsample.Video(path, decoder) as video:
            return read_spans(video, input, [range(video.info.num_frames)])[0]
    files, size = _frames(path), (input.size, input.size)
    fit = ImageOps.pad if input.fit == "pad" else Image.Image.resize
    chosen = _sampler(input, fps=30).indices(len(files))
    return np.array([fit(_open(files[index]), size, Image.Resampling.BILINEAR) for index in chosen])


def read_spans(video: vidsample.Video, input: Input, spans: Sequence[range]) -> np.ndarray:
    """A clip from each span of frames, in one pass of the decoder: uint8 (B, T, size, size, 3)."""
    sampler = _sampler(input, video.info.fps)
    chosen = [span[index] for span in spans for index in sampler.indices(len(span))]
    frames = video.read_frames(chosen, (input.size, input.size), fit=input.fit)
    return frames.reshape(len(spans), input.frames, *frames.shape[1:])


def describe(path: Path, decoder: vidsample.Decoder = "pyav") -> vidsample.VideoInfo:
    """Decodes the frames too, since a sound header proves little. A folder of frames has no rate: NaN."""
    if path.is_dir():
        (width, height), *others = (_open(file).size for file in _frames(path))
        return vidsample.VideoInfo(1 + len(others), width, height, float("nan"))
    with vidsample.Video(path, decoder) as video:
        whole = video.info.num_frames <= _MOST_CHECKED
        video.read_clip(vidsample.FrameSkip(video.info.num_frames if whole else 64), (2, 2))
        return video.info


def _sampler(input: Input, fps: float) -> vidsample.Sampler:
    if input.sampling == "pairs":
        return vidsample.Pairs(input.frames // 2, gap=max(1, round(fps * _PAIR_SECONDS)))
    return vidsample.TSN(input.frames) if input.sampling == "tsn" else vidsample.FrameSkip(input.frames)


def _frames(folder: Path) -> list[Path]:
    if files := frame_files(folder):
        return files
    raise vidsample.VideoError(folder, "the folder holds no videos and no frames")


def _open(file: Path) -> Image.Image:
    try:
        with Image.open(file) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise vidsample.VideoError(file.parent, f"{file.name}: {error}") from error
