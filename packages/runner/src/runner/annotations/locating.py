"""Finding the video that a file of annotations names, though it was written on another machine."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import vidsample
from runner.annotations.contents import Annotations
from runner.annotations.names import (
    as_path,
    is_root,
    name_parts,
    numbered_alike,
    plain_name,
    same_upload,
    shared_tail,
    stem,
    with_bytes,
)
from runner.errors import UserError, listing, some
from runner.files.home import expand_home
from runner.files.identity import same_file
from runner.notes import Note

_SAMPLE = 2**20  # bytes that are compared at each of three places in two files of one size
_FOLDERS_ABOVE = 3  # in which a path that has folders is tried too


@dataclass(frozen=True)
class Located:
    """The path of each video that was found, and for each of the others, why not."""

    found: dict[str, Path] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)  # those of the missing that could be several files

    def require(self, beside: Path) -> dict[str, Path]:
        """The videos' paths. Raises one `UserError` that names those that are missing, if any are."""
        if self.missing:
            shown = dict(list(self.missing.items())[:8])
            more = f"\n  and {len(self.missing) - len(shown)} more" if len(self.missing) > len(shown) else ""
            raise UserError(
                f"{beside} names videos that were not found; put them beside it, correct their paths, or say"
                f" where they are with --video-folder:{listing(shown)}{more}"
            )
        return self.found


def locate(annotations: Annotations, video_folder: str | Path | None = None) -> Located:
    """Look for the videos of a file of annotations. See `VideoFinder` for where.

    A file of another size than a record states is another video. A model's paths may lead from the folder
    that it was run in, so without a size, one that leads to two different files is not found.
    """
    records = annotations.records.values()
    return VideoFinder(annotations.path, folders_of(video_folder)).search(
        annotations.videos,
        sizes={record.video: record.size for record in records if record.size},
        from_anywhere={record.video for record in records if record.model},
    )


def folders_of(video_folder: str | Path | None) -> list[Path]:
    """The folder that the user gave for the videos, if any."""
    if not video_folder:
        return []
    if not (folder := expand_home(video_folder)).is_dir():
        raise UserError(f"the videos should be in {video_folder}, but there is no such folder")
    return [folder]


def same_video(one: Path, other: Path) -> bool:
    """Whether two paths lead to one file or folder, or to copies of one file."""
    if same_file(one, other):
        return True
    return one.is_file() and other.is_file() and _fingerprint(one) == _fingerprint(other)


class VideoFinder:
    """Looks for videos from the folder of the file `beside`, then `folders`, then the current folder.

    A path that leads nowhere is tried with ever fewer of its leading folders, and last by `plain_name` or as
    a name without its extension. Each folder is listed once.
    """

    def __init__(self, beside: Path, folders: Sequence[Path] = ()) -> None:
        self._home, self._given = beside.parent, folders
        self._roots = list({os.path.realpath(one): one for one in (self._home, *folders, Path())}.values())
        self._above = list(self._home.resolve().parents)[:_FOLDERS_ABOVE]
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def search(
        self, videos: Iterable[str], sizes: Mapping[str, int] = {}, from_anywhere: Iterable[str] = ()
    ) -> Located:
        """Find all of one file's videos. Two paths never get one file by being shortened."""
        located, from_anywhere = Located(), set(from_anywhere)
        written = {video: self._as_written(video) for video in videos}
        fits = {video: paths or self._shortened(name_parts(video)) for video, paths in written.items()}
        claims: dict[str, list[str]] = {}
        for video, paths in fits.items() if not all(written.values()) else ():
            for path in paths[:1] if written[video] else paths:
                claims.setdefault(os.path.realpath(path), []).append(video)
        twice, strangers = [], []
        for video, named in fits.items():
            size = sizes.get(video)
            paths = [path for path in named if not size or path.is_dir() or path.stat().st_size == size]
            others = [path for path in paths[1:] if not same_video(paths[0], path)]
            if not named:
                where = some(root.absolute() for root in self._roots)
                located.missing[video] = f"looked for {name_parts(video)[-1]} in {where}"
            elif not paths:
                located.missing[video] = f"{named[0]} is another file: video_bytes says {size:,} bytes"
                strangers.append(named[0])
            elif others and (video in from_anywhere or not written[video]):
                located.missing[video] = f"could be any of {some([paths[0], *others])}"
                located.ambiguous.append(video)
            elif not written[video] and (
                rivals := _rivals(video, claims[os.path.realpath(paths[0])], paths[0])
            ):
                located.missing[video] = f"{paths[0]} has its name, but could as well be {some(rivals)}"
            else:
                located.found[video] = paths[0]
                twice += [f"{paths[0]}, not {other}" for other in others]
        moved = [f"{video} is {path}" for video, path in located.found.items() if not written[video]]
        if moved:
            located.notes.append(Note("moved-videos", f"Videos found under another path: {some(moved, 4)}"))
        if strangers:
            located.notes.append(
                Note("other-video", f"These are other videos of the same name: {some(strangers, 4)}")
            )
        if twice:
            located.notes.append(
                Note("same-name", f"Of videos of one name, these are used: {some(twice, 4)}")
            )
        return located

    def find(self, video: str) -> Path | None:
        """One video's path, if it is found."""
        return self.search([video]).found.get(video)

    def beside(self, name: str) -> list[Path]:
        """The videos of this name, with any extension, in the first folder that has any."""
        found = (
            [path for path in self._named(root, name) if vidsample.is_video(path)] for root in self._roots
        )
        return next(filter(None, found), [])

    def _as_written(self, video: str) -> list[Path]:
        names = dict.fromkeys([video, with_bytes(video)])  # a name may hold spelled-out bytes
        paths = [expand_home(as_path(name)) for name in names]
        places = dict.fromkeys(root / path for path in paths for root in self._roots)
        return [place for place in places if os.path.exists(place) and not _is_plain_folder(place)]  # noqa: PTH110

    def _shortened(self, parts: tuple[str, ...]) -> list[Path]:
        """The files that fit the longest tail of `parts`: one, unless their names are nearly the same."""
        for skip in (skip for skip in range(len(parts)) if not is_root(parts[skip])):
            *folders, name = parts[skip:]
            # From day2/events.csv, day1/cam.mp4 is a video in the folder next door, and never day2/cam.mp4.
            for root in (*self._roots, *(self._above if folders else ())):
                is_other = (
                    skip and root not in self._given and numbered_alike(parts[skip - 1], root.absolute().name)
                )
                if not is_other and (paths := self._named(root.joinpath(*folders), name)):
                    return paths
        return []

    def _named(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._listings:
            index = self._listings.setdefault(folder, {})
            for path in sorted(folder.iterdir(), key=str) if _can_list(folder) else ():
                for key in {plain_name(path.name), plain_name(path.stem)}:
                    index.setdefault(key, []).append(path)
        paths = [
            path for path in self._listings[folder].get(plain_name(name), []) if not _is_plain_folder(path)
        ]
        return (
            [path for path in paths if path.name == name]
            or [path for path in paths if same_upload(path.name, name)]
            or [path for path in paths if same_upload(path.stem, name) and vidsample.is_video(path)]
        )


def _can_list(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.R_OK)  # noqa: PTH112 - Path's raises for long names


def _is_plain_folder(path: Path) -> bool:
    """Whether `path` is a folder with no frames, such as one of results that is named after its video."""
    return _can_list(path) and not any(map(vidsample.is_frame, path.iterdir()))


def _rivals(video: str, claims: list[str], path: Path) -> list[str]:
    """The other names that lead to `path`, and fit it at least as well as `video`."""

    def parts(name: str) -> tuple[str, ...]:
        *folders, last = name_parts(name)
        return *folders, stem(last)

    own, whole = parts(video), parts(str(path.absolute()))
    if whole[-len(own) :] == own:  # it lacks only its extension
        return []
    fit = shared_tail(own, whole)
    return [name for name in claims if parts(name) != own and shared_tail(parts(name), whole) >= fit]


def _fingerprint(path: Path) -> list[object]:
    """A file's size, and its bytes at the start, in the middle and at the end."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        return [
            size,
            *((file.seek(place), file.read(_SAMPLE)) for place in (0, size // 2, max(size - _SAMPLE, 0))),
        ]
