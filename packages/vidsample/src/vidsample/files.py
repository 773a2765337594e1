"""Tell videos and frames from the other files in a folder."""

import os
import re
from contextlib import closing
from pathlib import Path

from vidsample.errors import VideoError, as_video_error

FilePath = str | os.PathLike[str]

_FRAME_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_STACK_SUFFIXES = {".tif", ".tiff"}  # microscopes store a whole recording as the pages of one file
_STILL_SUFFIXES = _FRAME_SUFFIXES - _STACK_SUFFIXES | {".avif", ".heic", ".heif"}  # these three pass for MP4
_VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}
_DIGIT = re.compile(r"\d")
_PROBE_BYTES = 16_384  # FFmpeg would search a megabyte of each file that is no video


def is_video(path: FilePath) -> bool:
    """Return whether `path` is a video file. Folders and still images are not.

    A file with a usual suffix, such as .mp4, counts without being opened: if it is damaged, reading should
    say so. Any other file counts if FFmpeg finds a video stream in it, or if it is a TIFF of several pages.
    """
    suffix = _suffix(path)
    if suffix in _VIDEO_SUFFIXES:
        return not os.path.isdir(path)  # noqa: PTH112
    if suffix in _STILL_SUFFIXES or not Path(path).is_file():
        return False
    path = Path(path)
    try:
        with as_video_error(path):
            return _is_stack(path) if suffix in _STACK_SUFFIXES else _has_video_stream(path)
    except VideoError:
        return False


def is_frame(path: FilePath) -> bool:
    """Return whether `path` is named like an image that can be a frame: JPEG, PNG, TIFF, BMP or WebP."""
    return _suffix(path) in _FRAME_SUFFIXES


def frame_files(folder: FilePath) -> list[Path]:
    """Return the images in `folder`, sorted by the numbers in their names: 2.jpg comes before 10.jpg.

    Left out are hidden files, the optical flow (`flow_*`) that some datasets keep beside frames, and, if
    most names hold a number, those that hold none, such as `cover.jpg`.
    """
    from natsort import natsorted

    folder = Path(folder)
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if is_frame(entry.name) and not entry.is_dir()]
    names = sorted(name for name in names if not name.startswith((".", "flow_")))
    numbered = [name for name in names if _DIGIT.search(name)]
    return [folder / name for name in natsorted(numbered if 2 * len(numbered) > len(names) else names)]


def _suffix(path: FilePath) -> str:
    return os.path.splitext(path)[1].lower()  # noqa: PTH122 (datasets have millions of files, and a Path is slow)


def _is_stack(path: Path) -> bool:
    from vidsample.images import open_image

    with open_image(path) as image:
        return getattr(image, "is_animated", False)


def _has_video_stream(path: Path) -> bool:
    from vidsample.demuxer import Demuxer

    with closing(Demuxer(path.absolute(), _PROBE_BYTES)) as demuxer:
        return demuxer.decoder.width > 0  # FFmpeg takes some other files for raw video by their name alone
