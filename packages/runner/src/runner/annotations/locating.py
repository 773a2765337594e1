"""Finding the video that a file of annotations names, though it was written on another machine."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

from runner.annotations.text import loosely
from runner.errors import UserError, listing, some

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-(?=.)")  # Label Studio puts one before each uploaded file's name
_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")  # how fewmotion writes a byte of a name that isn't UTF-8
_URL = re.compile(r"(file|https?|s3|gs|azure-blob):/|/data/local-files/\?")


def name_parts(video: str) -> tuple[str, ...]:
    """The folders and the name in a path or URL of any system: "C:\\a\\b.mp4" -> ("C:", "a", "b.mp4")."""
    video = video.replace("\\", "/")
    if _URL.match(video):
        url = urlsplit(video.replace("#", "%23").replace("[", "%5B").replace("]", "%5D"))
        video = parse_qs(url.query).get("d", [unquote(url.path)])[0]
    return PurePosixPath(video).parts or (video,)


def with_bytes(video: str) -> str:
    """The reverse of `valid_text`. A name with any other backslash is a Windows path, and stays as it is."""
    restored = _BYTE.sub(lambda escape: chr(0xDC00 + int(escape[1], 16)), video)
    return video if "\\" in restored else restored


def plain_name(name: str) -> str:
    """A file's name without what uploading or copying changes: a prefix, case, `_` for a space."""
    return loosely(_UPLOAD_PREFIX.sub("", name))


def find_videos(videos: Iterable[str], beside: Path, folders: Sequence[Path] = ()) -> dict[str, Path]:
    """The path of each video that the file `beside` names. See `search_videos` for where it looks.

    Raises one `UserError` that names each missing video, with where it was looked for.
    """
    found, missing = search_videos(videos, beside, folders)
    if missing:
        shown = dict(list(missing.items())[:8])
        more = f"\n  and {len(missing) - len(shown)} more" if len(missing) > len(shown) else ""
        raise UserError(
            f"{beside} names videos that were not found; put them beside it, or correct their paths:"
            f"{listing(shown)}{more}"
        )
    return found


def search_videos(
    videos: Iterable[str], beside: Path, folders: Sequence[Path] = ()
) -> tuple[dict[str, Path], dict[str, str]]:
    """The path of each video that was found, and for each of the others, where it was looked for.

    A path is tried as written, from the folder of the file `beside`, then `folders`, then the current folder.
    A stale one is then tried there with ever fewer of its leading folders, and last by `plain_name`.
    Two different paths never get one file by being shortened: `day1/a.mp4` is not `day2/a.mp4`.
    """
    roots = list({os.path.realpath(root): root for root in (beside.parent, *folders, Path())}.values())
    found: dict[str, Path] = {}
    stale: dict[str, tuple[str, ...]] = {}
    for video in dict.fromkeys(videos):
        places = (root / written for written in _readings(video) for root in roots)
        if path := next(filter(os.path.exists, places), None):
            found[video] = path
        else:
            stale[video] = name_parts(video)
    if not stale:
        return found, {}
    search = _Search(roots)
    guesses = {video: search.find(parts) for video, parts in stale.items()}
    claims: dict[str, dict[tuple[str, ...], str]] = {}
    for video, paths in [*((video, [path]) for video, path in found.items()), *guesses.items()]:
        for path in paths:
            claims.setdefault(os.path.realpath(path), {})[name_parts(video)] = video
    missing: dict[str, str] = {}
    for video, paths in guesses.items():
        if not paths:
            missing[video] = f"looked for {stale[video][-1]} in {some(root.absolute() for root in roots)}"
        elif len(paths) > 1:
            missing[video] = f"could be any of {some(paths)}"
        elif rivals := _rivals(stale[video], claims[os.path.realpath(paths[0])], paths[0]):
            missing[video] = f"{paths[0]} has its name, but could as well be {some(rivals)}"
        else:
            found[video] = paths[0]
    return found, missing


def moved_notes(found: Mapping[str, Path]) -> list[str]:
    """A sentence that names the videos that were found under another path than was written, if any were."""
    moved = [
        f"{video} is {path}"
        for video, path in found.items()
        if all(path.parts[-len(written.parts) :] != written.parts for written in _readings(video))
    ]
    return [f"Videos that were found under another path: {some(moved, 4)}"] if moved else []


def shared_tail(one: Sequence[str], other: Sequence[str]) -> int:
    """How many of their last parts two paths share, by `plain_name`."""
    pairs = zip(reversed(one), reversed(other), strict=False)
    differences = (index for index, (a, b) in enumerate(pairs) if plain_name(a) != plain_name(b))
    return next(differences, min(len(one), len(other)))


def _readings(video: str) -> list[Path]:
    """The paths that a name may stand for as it is written: one, unless it may hold spelled-out bytes."""
    names = dict.fromkeys([video, with_bytes(video)])
    return [Path(os.path.expanduser(Path(*name_parts(name)))) for name in names]  # noqa: PTH111 - Path's own raises for "~old.avi"


def _rivals(parts: tuple[str, ...], claims: dict[tuple[str, ...], str], path: Path) -> list[str]:
    """The other names that lead to `path`, and fit it at least as well as `parts`."""
    whole = path.absolute().parts
    fit = shared_tail(parts, whole)
    return [name for other, name in claims.items() if other != parts and shared_tail(other, whole) >= fit]


class _Search:
    """Looks for stale paths under some folders, listing each folder once."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = roots
        self.listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, parts: tuple[str, ...]) -> list[Path]:
        """The files that fit the longest tail of `parts`: one, unless their names are nearly the same."""
        tails = [parts[skip:] for skip in range(len(parts)) if parts[skip] not in ("/", "//")]
        for tail in tails:
            for root in self.roots:
                if paths := self._named(root.joinpath(*tail[:-1]), tail[-1]):
                    return paths
        return []

    def _named(self, folder: Path, name: str) -> list[Path]:
        if folder not in self.listings:
            self.listings[folder] = {}
            for path in sorted(folder.iterdir()) if os.path.isdir(folder) else ():  # noqa: PTH112
                self.listings[folder].setdefault(plain_name(path.name), []).append(path)
        paths = self.listings[folder].get(plain_name(name), [])
        if exact := [path for path in paths if path.name == name]:
            return exact
        # Two different prefixes are two different files, such as 20240101-cam.mp4 and 20240102-cam.mp4.
        return [path for path in paths if same_upload(path.name, name)]


def same_upload(one: str, other: str) -> bool:
    """Whether two file names are the same but for their spelling, and an upload's prefix on one of them."""
    return loosely(one) in (loosely(other), plain_name(other)) or plain_name(one) == loosely(other)
