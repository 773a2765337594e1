"""A dataset as folders: `CLASS/VIDEO` or `CLASS/CLIP/FRAMES`, perhaps under `train/`, `val/` and `test/`."""

from dataclasses import replace
from pathlib import Path

from runner.annotations.text import loosely
from runner.datasets.clips import PART_NAMES, Clip, Dataset, Part, grouped
from runner.datasets.demo import MARKER
from runner.datasets.walking import Contents, walk
from runner.errors import UserError, some
from runner.terminal import valid_text

Steps = tuple[str, ...]  # the folders on the way to something, and its name


def scan(root: Path, *, listed: bool = False) -> Dataset:
    """The clips below `root`, labelled by their class folders.

    If `listed`, lists will give the labels: videos may then lie anywhere, and have the label "" for now.
    """
    contents = walk(root)
    contents.others = [name for name in contents.others if name != MARKER]
    if not any(contents.clips):
        raise UserError(_no_videos(root, contents))
    paths = [tuple(name.split("/")) for name in contents.clips]
    wrapper = _wrapper(paths)
    within = [_within(wrapper, path) for path in paths]
    parts = _parts(root, within, listed)
    clips = []
    for name, path in zip(contents.clips, within, strict=True):
        part, label = _place(path, parts)
        clips.append(Clip(root / name, valid_text(name), valid_text(label), part=part))
    dataset = contents.noted_in(Dataset(valid_text(root.name), tuple(clips)))
    if listed:
        return dataset
    labelled = [clip for clip in clips if clip.label]
    if not labelled:
        raise UserError(
            f"the videos in {root} have no labels, since they lie in no class folder ({clips[0].name})."
            " Put each in a folder named for its class, or give a CSV of path and label, or lists as `splits`"
        )
    if not any(clip.part in ("val", "test") for clip in labelled) and "train" not in parts.values():
        labelled = [replace(clip, part=None) for clip in labelled]  # its `test/` has no classes
    _check_spellings(root, labelled)
    folders = [
        tuple(name.split("/")) for name in (*contents.folders, *sorted(contents.frame_folders)) if name
    ]
    filled = {_place(path, parts) for path in within}
    empty = [path for path in folders if _is_empty_class(_within(wrapper, path), parts, filled)]
    return replace(
        dataset,
        clips=tuple(labelled),
        unlisted=tuple(clip.name for clip in clips if not clip.label),
        empty_classes=tuple(valid_text("/".join(path)) for path in empty),
    )


def _wrapper(paths: list[Steps]) -> Steps:
    """The lone folders that an archive leaves around the classes, such as `UCF-101/`."""
    tops = {path[0] for path in paths if len(path) > 1}
    if len(tops) != 1 or (top := min(tops)).lower() in PART_NAMES:
        return ()
    inner = [path[1:] for path in paths if len(path) > 1]
    subfolders = {path[0] for path in inner if len(path) > 1}
    is_class = len(subfolders) < 2 and any(len(path) == 1 for path in inner)
    return () if is_class else (top, *_wrapper(inner))


def _within(wrapper: Steps, path: Steps) -> Steps:
    """The rest of a path below the wrapper; nothing, if it lies beside the wrapper."""
    return path[len(wrapper) :] if path[: len(wrapper)] == wrapper else ()


def _parts(root: Path, paths: list[Steps], listed: bool) -> dict[str, Part]:
    """The top folders that are parts of a split. A class may be called `train`, but none `test`."""
    tops = dict.fromkeys(path[0] for path in paths if len(path) > 1)
    parts = {top: PART_NAMES[top.lower()] for top in tops if top.lower() in PART_NAMES}
    holds_classes = any(len(path) > 2 and path[0] in parts for path in paths)
    if not (holds_classes or len(parts) > 1 or "test" in map(str.lower, parts)):
        return {}
    if "train" in parts.values() and not listed and (others := [top for top in tops if top not in parts]):
        raise UserError(f"{root} is split into {some(parts)}, so {others[0]} belongs in one of those folders")
    return parts


def _place(path: Steps, parts: dict[str, Part]) -> tuple[Part | None, str]:
    """A clip's part and label. Classes that lie beside `test/` are the training part."""
    if len(path) > 1 and path[0] in parts:
        return parts[path[0]], path[1] if len(path) > 2 else ""
    return "train" if parts else None, path[0] if len(path) > 1 else ""


def _is_empty_class(folder: Steps, parts: dict[str, Part], filled: set[tuple[Part | None, str]]) -> bool:
    """Whether a folder stands where a class would, and holds no clip."""
    in_part = len(folder) == 2 and folder[0] in parts
    at_top = len(folder) == 1 and folder[0].lower() not in PART_NAMES and "train" not in parts.values()
    return (in_part or at_top) and _place((*folder, "clip"), parts) not in filled


def _check_spellings(root: Path, clips: list[Clip]) -> None:
    """Refuse `train/Run` beside `test/run`, which would pass for an unseen class."""
    classes = dict.fromkeys((clip.part, clip.label) for clip in clips)
    for same in grouped(classes, lambda one: loosely(one[1])).values():
        labels = dict.fromkeys(label for _, label in same)
        if len(labels) > 1 and len({part for part, _ in same}) == len(same):
            raise UserError(f"{root} spells one class in several ways: {some(labels)}; use one of them")


def _no_videos(root: Path, contents: Contents) -> str:
    if contents.archives:
        return f"{root} holds no videos, but archives: {some(contents.archives, 4)}; unpack them first"
    others = f". It holds {some(contents.others, 4)}" if contents.others else ""
    return f"{root} has no class folders with videos in them; expected {root / 'CLASS' / 'VIDEO'}{others}"
