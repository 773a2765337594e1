"""Tell videos and frames from the other files in a folder."""

import os
from contextlib import closing
from pathlib import Path

from vidsample.errors import VideoError, blaming

FilePath = str | os.PathLike[str]

_FRAME_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_STACK_SUFFIXES = {".tif", ".tiff"}  # microscopes store a whole recording as the pages of one file
_PHOTO_SUFFIXES = {".avif", ".heic", ".heif"}  # stills in a video container
_VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}


def is_video(path: FilePath) -> bool:
    """Return whether `path` is a video file. Folders and still images are not.

    A file with a usual suffix, such as .mp4, counts without being opened: if it is damaged, reading should
    say so. Any other file counts if FFmpeg finds a video stream in it, or if it is a TIFF of several pages.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in _VIDEO_SUFFIXES:
        return not path.is_dir()
    if suffix in (_FRAME_SUFFIXES | _PHOTO_SUFFIXES) - _STACK_SUFFIXES or not path.is_file():
        return False
    try:
        with blaming(path):
            return _is_stack(path) if suffix in _STACK_SUFFIXES else _has_video_stream(path)
    except VideoError:
        return False


def is_frame(path: FilePath) -> bool:
    """Return whether `path` is named like an image that can be a frame: JPEG, PNG, TIFF, BMP or WebP."""
    return os.path.splitext(path)[1].lower() in _FRAME_SUFFIXES  # noqa: PTH122 (a Path is slow to make)


def frame_files(folder: FilePath) -> list[Path]:
    """Return the images in `folder`, sorted by the numbers in their names: 2.jpg comes before 10.jpg.

    Hidden files are left out, and so is the optical flow (`flow_*`) that some datasets keep beside frames.
    """
    from natsort import natsorted

    folder = Path(folder)
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if is_frame(entry.name) and not entry.is_dir()]
    return [folder / name for name in natsorted(sorted(names)) if not name.startswith((".", "flow_"))]


def _is_stack(path: Path) -> bool:
    from vidsample.images import open_image

    with open_image(path) as image:
        return getattr(image, "is_animated", False)


def _has_video_stream(path: Path) -> bool:
    from vidsample.demuxer import Demuxer

    with closing(Demuxer(path.absolute())) as demuxer:
        return demuxer.decoder.width > 0  # FFmpeg takes some other files for raw video by their name alone
