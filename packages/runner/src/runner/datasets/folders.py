"""Finding clips in folders: `<class>/<video>` or `<class>/<clip>/<frames>`, perhaps under `train/`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from natsort import natsorted

from runner.datasets.clips import PART_NAMES, Clip, Dataset, Part
from runner.errors import UserError

VIDEO_TYPES = frozenset(
    ".3gp .asf .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv".split()  # noqa: SIM905
)
IMAGE_TYPES = frozenset((".bmp", ".jpeg", ".jpg", ".png", ".webp"))
_DEEPEST = 8  # folders within a class folder; a loop of links goes on for ever


def scan(root: Path) -> Dataset:
    clips: list[Clip] = []
    empty, loose = [], []
    for part, folder in _parts(_unwrap(root)):
        folders, files = _entries(folder)
        loose += _videos(files)
        for class_folder in folders:
            found = list(find_clips(class_folder))
            clips += [Clip(path, _name(path, root), class_folder.name, part=part) for path in found]
            empty += [] if found else [_name(class_folder, root)]
    if not clips:
        raise UserError(
            f"{root} has no class folders with videos in them; expected {root / 'CLASS' / 'VIDEO'}"
        )
    unlisted = tuple(_name(path, root) for path in loose)
    return Dataset(root.name, tuple(clips), unlisted=unlisted, empty_classes=tuple(empty))


def find_clips(folder: Path, depth: int = 0) -> Iterator[Path]:
    """The videos, and the folders of frames, at any depth below `folder`."""
    if depth > _DEEPEST:
        raise UserError(
            f"{folder} is nested more than {_DEEPEST} folders deep; does a link point at its parent?"
        )
    folders, files = _entries(folder)
    yield from _videos(files)
    for inner in folders:
        yield from [inner] if _is_frame_folder(inner) else find_clips(inner, depth + 1)


def videos_at(places: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each place, or the clips below it. One that holds none is kept, so that reading it says so."""
    paths = (Path(place) for place in places)
    below = ((path, list(find_clips(path)) if path.is_dir() else []) for path in paths)
    return [clip for path, clips in below for clip in clips or [path]]


def frame_files(folder: Path) -> list[Path]:
    """A clip's frames, by number. Optical flow that lies beside them is left out."""
    images = (file for file in _entries(folder)[1] if file.suffix.lower() in IMAGE_TYPES)
    return natsorted((image for image in images if not image.name.startswith("flow_")), key=lambda f: f.name)


def _is_frame_folder(folder: Path) -> bool:
    names = [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208
    types = {"." + name.rpartition(".")[2].lower() for name in names}
    return bool(types & IMAGE_TYPES) and not types & VIDEO_TYPES


def _unwrap(root: Path) -> Path:
    """Steps into the lone folder that an archive leaves, such as `UCF-101/`. Lists may lie beside it."""
    filled = (folder for folder in _entries(root)[0] if any(find_clips(folder)))
    only, other = next(filled, None), next(filled, None)
    if only is None or other is not None or only.name.lower() in PART_NAMES:
        return root
    folders, files = _entries(only)
    is_class = _videos(files) or any(_is_frame_folder(folder) for folder in folders)
    return root if is_class else _unwrap(only)


def _parts(root: Path) -> list[tuple[Part | None, Path]]:
    """The folders that hold class folders. A class may itself be called `train`, but then it holds clips."""
    folders = _entries(root)[0]
    parts = [(PART_NAMES[f.name.lower()], f) for f in folders if f.name.lower() in PART_NAMES]
    nested = any(not _is_frame_folder(inner) for _, folder in parts for inner in _entries(folder)[0])
    if not nested:
        return [(None, root)]
    if others := [f.name for f in folders if f.name.lower() not in PART_NAMES and any(find_clips(f))]:
        raise UserError(
            f"{root} is split into train, val and test folders, so {others[0]} belongs in one of them"
        )
    return list(parts)


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Folders and files by name, without what operating systems leave behind."""
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    kept = [e for e in entries if not e.name.startswith(".") and e.name not in ("__MACOSX", "@eaDir")]
    return [folder / e.name for e in kept if e.is_dir()], [folder / e.name for e in kept if not e.is_dir()]


def _videos(files: list[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in VIDEO_TYPES]


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix()
