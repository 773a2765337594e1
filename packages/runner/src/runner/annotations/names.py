"""Videos' names as files of annotations hold them: paths and addresses from any system."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

from runner.annotations.text import loosely

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-(?=.)")  # Label Studio puts one before each uploaded file's name
_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")  # how fewmotion writes a byte of a name that isn't UTF-8
_URL = re.compile(r"(file|https?|s3|gs|azure-blob):/|/data/local-files/\?")
_EXTENSION = re.compile(r"(?<=.)\.(?:[a-z][a-z0-9]{1,3}|3gp|264|mjpeg)$", re.IGNORECASE)  # not "day.01"


def as_path(video: str) -> str:
    """A path or URL of any system as a path with forward slashes: "file:///C:/a%20b.mp4" -> "C:/a b.mp4"."""
    video = video.replace("\\", "/")
    if not _URL.match(video):
        return video
    url = urlsplit(video.replace("#", "%23").replace("[", "%5B").replace("]", "%5D"))
    server = f"//{url.netloc}" * (url.scheme == "file" and url.netloc not in ("", "localhost"))
    return re.sub(r"^/+(?=[A-Za-z]:)", "", parse_qs(url.query).get("d", [server + unquote(url.path)])[0])


def name_parts(video: str) -> tuple[str, ...]:
    """The folders and the name in a path or URL of any system: "C:\\a\\b.mp4" -> ("C:", "a", "b.mp4")."""
    return PurePosixPath(as_path(video)).parts or (video,)


def is_root(part: str) -> bool:
    """Whether a part of a path says where it starts from, and so names no folder: "/", "C:", "~" or ".."."""
    return bool(re.fullmatch(r"/+|\.\.|~|\w:", part))


def is_relative(video: str) -> bool:
    """Whether a name is neither an absolute path, of any system, nor an address."""
    return not re.match(r"[/\\]|\w+:", video)


def with_bytes(video: str) -> str:
    """The reverse of `valid_text`. A name with any other backslash is a Windows path, and stays as it is."""
    restored = _BYTE.sub(lambda escape: chr(0xDC00 + int(escape[1], 16)), video)
    return video if "\\" in restored else restored


def stem(name: str) -> str:
    """A file's name without its extension, if it has one."""
    return _EXTENSION.sub("", name)


def plain_name(name: str) -> str:
    """A file's name without what uploading or copying changes: a prefix, case, `_` for a space."""
    return loosely(_UPLOAD_PREFIX.sub("", name))


def same_upload(one: str, other: str) -> bool:
    """Whether two file names are the same but for their spelling, and an upload's prefix on one of them.

    Two different prefixes are two different files, such as 20240101-cam.mp4 and 20240102-cam.mp4.
    """
    return loosely(one) in (loosely(other), plain_name(other)) or plain_name(one) == loosely(other)


def shared_tail(one: Sequence[str], other: Sequence[str]) -> int:
    """How many of their last parts two paths share, by `plain_name`."""
    pairs = zip(reversed(one), reversed(other), strict=False)
    differences = (index for index, (a, b) in enumerate(pairs) if plain_name(a) != plain_name(b))
    return next(differences, min(len(one), len(other)))


def numbered_alike(one: str, other: str) -> bool:
    """Whether two names differ in their numbers alone. Folders get renamed, but day1 never becomes day2."""
    one, other = loosely(one), loosely(other)
    return one != other and re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other)
