"""Split files: lists of classes, TRX's lists of clips, and UCF101's official lists."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from runner.datasets.clips import PART_NAMES, Clip, Dataset, Part
from runner.datasets.folders import VIDEO_TYPES
from runner.datasets.text import loosely, read_lines
from runner.errors import UserError

BUILT_IN = Path(__file__).parent / "class_lists"
_LIST_NAME = re.compile(rf"({'|'.join(PART_NAMES)})(?:list(\d+))?\.txt", re.IGNORECASE)


def apply_lists(dataset: Dataset, splits: str, fold: int | None = None) -> Dataset:
    """Gives each clip the part that lists it or its class. `splits` is a folder, `ucf101` or `hmdb51`."""
    folder = BUILT_IN / splits if splits in ("ucf101", "hmdb51") else Path(splits).expanduser()
    listed: dict[str, tuple[Part, str]] = {}
    for part, file in _list_files(folder, fold).items():
        if not (lines := read_lines(file)):
            raise UserError(f"{file} is empty; fill it or remove it")
        for line in lines:
            if (other := listed.setdefault(_key(line), (part, line))[0]) != part:
                raise UserError(f"{folder}: {line} is listed for both {other} and {part}; it may be in one")
    kept, unlisted, used = [], [], set()
    for clip in dataset.clips:
        if key := next((key for key in _keys(clip) if key in listed), None):
            kept.append(replace(clip, part=listed[key][0]))
            used.add(key)
        else:
            unlisted.append(clip.name)
    missing = [line for key, (_, line) in listed.items() if key not in used]
    return replace(
        dataset,
        clips=tuple(kept),
        missing=(*dataset.missing, *missing),
        unlisted=(*dataset.unlisted, *unlisted),
    )


def _list_files(folder: Path, fold: int | None) -> dict[Part, Path]:
    """`train.txt` and so on, or one fold of `trainlist01.txt` and so on: by default the lowest."""
    if not folder.is_dir():
        raise UserError(
            f"splits must be ucf101, hmdb51 or a folder of lists, and there is no folder {folder}"
        )
    folds: dict[int, dict[Part, Path]] = {}
    for file in folder.iterdir():
        if match := _LIST_NAME.fullmatch(file.name):
            folds.setdefault(int(match[2] or 0), {})[PART_NAMES[match[1].lower()]] = file
    if not folds:
        raise UserError(f"{folder} has no train.txt, val.txt or test.txt, and no lists like trainlist01.txt")
    if fold is not None and fold not in folds:
        raise UserError(f"{folder} has no lists for fold {fold}; it has {sorted(folds)}")
    return dict(sorted(folds[min(folds) if fold is None else fold].items()))


def _key(line: str) -> str:
    """`Class`, `Class/clip` and `Class/clip.avi 1` without the type and UCF101's class number."""
    label, _, clip = line.replace("\\", "/").partition("/")
    bare = PurePosixPath(re.sub(r"\s+\d+$", "", clip))
    return (
        _clip_key(label, bare.stem if bare.suffix.lower() in VIDEO_TYPES else clip)
        if clip
        else loosely(label)
    )


def _keys(clip: Clip) -> tuple[str, str]:
    stem = clip.path.stem if clip.path.suffix.lower() in VIDEO_TYPES else clip.path.name
    return _clip_key(clip.label, stem), loosely(clip.label)


def _clip_key(label: str, stem: str) -> str:
    return f"{loosely(label)}/{stem.casefold()}"
