"""A dataset as folders: `CLASS/VIDEO` or `CLASS/CLIP/FRAMES`, perhaps under `train/`, `val/` and `test/`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from runner.datasets.clips import PART_NAMES, Clip, Dataset, Part, valid_text
from runner.datasets.demo import MARKER
from runner.datasets.walking import Contents, walk
from runner.errors import UserError, some

Steps = tuple[str, ...]  # the folders on the way to something, and its name


def scan(root: Path, *, listed: bool = False) -> Dataset:
    """The clips below `root`, labelled by their class folders.

    If `listed`, lists will give the labels: videos may then lie anywhere, and have the label "" for now.
    """
    contents = walk(root)
    contents.others = [name for name in contents.others if name != MARKER]
    if not any(contents.clips):
        raise UserError(_no_classes(root, contents))
    paths = [tuple(name.split("/")) for name in contents.clips]
    wrapper = _wrapper(paths)
    within = [path[len(wrapper) :] if path[: len(wrapper)] == wrapper else () for path in paths]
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
        raise UserError(_no_classes(root, contents))
    if not any(clip.part in ("val", "test") for clip in labelled) and "train" not in parts.values():
        labelled = [replace(clip, part=None) for clip in labelled]
    loose = tuple(clip.name for clip in clips if not clip.label)
    empty = _empty_classes(contents, wrapper, parts, {clip.name for clip in labelled})
    return replace(dataset, clips=tuple(labelled), unlisted=loose, empty_classes=empty)


def _wrapper(paths: list[Steps]) -> Steps:
    """The lone folders that an archive leaves around the classes, such as `UCF-101/`."""
    tops = {path[0] for path in paths if len(path) > 1}
    if len(tops) != 1 or (top := min(tops)).lower() in PART_NAMES:
        return ()
    inner = [path[1:] for path in paths if len(path) > 1]
    subfolders = {path[0] for path in inner if len(path) > 1}
    is_class = len(subfolders) < 2 and any(len(path) == 1 for path in inner)
    return () if is_class else (top, *_wrapper(inner))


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


def _empty_classes(
    contents: Contents, wrapper: Steps, parts: dict[str, Part], clips: set[str]
) -> tuple[str, ...]:
    """The folders that stand where a class would, and hold no clip."""
    filled = {
        "/".join(name.split("/", len(wrapper) + 2)[:end])
        for name in clips
        for end in (len(wrapper) + 1, len(wrapper) + 2)
    }
    empty = []
    for name in map(valid_text, [*contents.folders, *sorted(contents.frame_folders)]):
        path = tuple(name.split("/"))
        if name and name not in filled and path[: len(wrapper)] == wrapper:
            above, is_part = path[len(wrapper) : -1], path[-1].lower() in PART_NAMES
            in_part = len(above) == 1 and above[0] in parts
            at_top = len(path) == len(wrapper) + 1 and not is_part and "train" not in parts.values()
            empty += [name] if in_part or at_top else []
    return tuple(empty)


def _no_classes(root: Path, contents: Contents) -> str:
    if any(contents.clips):
        return (
            f"the videos in {root} have no labels, since they lie in no class folder ({contents.clips[0]})."
            " Put each in a folder named for its class, or give a CSV of path and label, or lists as `splits`"
        )
    if contents.archives:
        return f"{root} holds no videos, but archives: {some(contents.archives, 4)}; unpack them first"
    others = f". It holds {some(contents.others, 4)}" if contents.others else ""
    return f"{root} has no class folders with videos in them; expected {root / 'CLASS' / 'VIDEO'}{others}"


def videos_at(places: Iterable[str | Path]) -> list[Path]:
    from runner.datasets.loading import load_videos

    return [clip.path for clip in load_videos(places)]
