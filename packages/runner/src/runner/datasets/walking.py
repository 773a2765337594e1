"""Finding the videos and the folders of frames below a folder, and accounting for every other file."""

import os
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

import vidsample
from runner.datasets.clips import Dataset
from runner.errors import UserError
from runner.files.identity import identity
from runner.notes import Note
from runner.terminal import valid_text

_DEEPEST = 64  # folders within each other; far more than any dataset has
_LITTER = re.compile(
    r"\._.*|\.DS_Store|\.git(keep|ignore)?|Thumbs\.db|desktop\.ini|__MACOSX|@eaDir", re.DOTALL
)
_ARCHIVE = re.compile(r"\.(zip|tar|t?gz|bz2|xz|zst|7z|rar)$", re.IGNORECASE)
_STILLS = re.compile(r"_?(thumb(nail)?|preview|poster|cover|screenshot|snapshot)s?|stills", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")


@dataclass
class Contents:
    """What a folder holds at any depth, as paths within it. A folder's videos come before its subfolders."""

    clips: list[str] = field(default_factory=list)  # videos, and folders of frames
    frame_folders: set[str] = field(default_factory=set)  # which of the clips are folders
    folders: list[str] = field(default_factory=list)  # those that are neither a clip nor a clip's stills
    others: list[str] = field(default_factory=list)  # files that are no video and no frame
    hidden: list[str] = field(default_factory=list)
    loops: list[str] = field(default_factory=list)  # links to a folder that they lie in
    review_copies: list[str] = field(default_factory=list)  # folders of a review page's small copies

    @property
    def archives(self) -> list[str]:
        """Which of the other files are archives."""
        return [name for name in self.others if _ARCHIVE.search(name)]

    def add(self, inner: "Contents") -> None:
        """Take in what a subfolder holds."""
        self.clips += inner.clips
        self.frame_folders |= inner.frame_folders
        self.folders += inner.folders
        self.others += inner.others
        self.hidden += inner.hidden
        self.loops += inner.loops
        self.review_copies += inner.review_copies

    def noted_in(self, dataset: Dataset) -> Dataset:
        """The dataset, with notes that name whatever is no clip."""
        others = [name for name in self.others if not _ARCHIVE.search(name)]
        for what, names in {
            Note("not-videos", "Not videos, so not used"): others,
            Note("archives", "Archives, which are not used until you unpack them"): self.archives,
            Note("hidden-files", "Hidden, so not used"): self.hidden,
            Note("link-loops", "Links back to a folder above them, which are not followed"): self.loops,
            Note("review-copies", "A review page's copies of videos, so not used"): self.review_copies,
        }.items():
            dataset = dataset.naming(what, [valid_text(name) for name in names])
        return dataset


def walk(root: Path, prefix: str = "") -> Contents:
    """What lies below `root`, each name with `prefix` before it. Links are followed.

    If `root` is itself a folder of frames, its one clip is the prefix without its last slash.
    """
    real = root.resolve()
    contents, images = _walk(os.fspath(root), prefix, tuple(map(identity, (real, *real.parents))), 0)
    return _settle(contents, images, prefix, set())


def _walk(folder: str, prefix: str, above: tuple[Hashable, ...], depth: int) -> tuple[Contents, list[str]]:
    """Returns (contents, images). The caller decides whether the folder's images are one clip's frames."""
    if depth > _DEEPEST:
        raise UserError(f"{folder} is nested more than {_DEEPEST} folders deep")
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    contents, images, inner = Contents(), [], {}
    for entry in entries:
        name = prefix + entry.name
        if _LITTER.fullmatch(entry.name):
            continue
        if entry.name.startswith("."):
            contents.hidden.append(name)
        elif entry.name == "copies" and any(other.name == "index.html" for other in entries):
            contents.review_copies.append(name)
        elif os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            if (place := identity(entry)) in above:
                contents.loops.append(name)
            else:
                inner[name + "/"] = _walk(entry.path, name + "/", (*above, place), depth + 1)
        elif vidsample.is_frame(entry.name) and not entry.name.startswith("flow_"):
            images.append(entry.name)
        else:
            (contents.clips if vidsample.is_video(entry.path) else contents.others).append(name)
    if stacks := _stacks(folder, images):
        contents.clips += [prefix + name for name in stacks]
        images = sorted(set(images).difference(stacks))
    videos: set[str] = set()
    if any(inner_images for _, inner_images in inner.values()):
        for one in (contents, *(inner_contents for inner_contents, _ in inner.values())):
            videos.update(_stem(clip) for clip in one.clips if clip not in one.frame_folders)
    for inner_prefix, (inner_contents, inner_images) in inner.items():
        contents.add(_settle(inner_contents, inner_images, inner_prefix, videos))
    return contents, images


def _settle(contents: Contents, images: list[str], prefix: str, videos: set[str]) -> Contents:
    """Adds a folder's images to its contents, as one clip or as unused files.

    `videos` are the stems of the videos in and around the folder, from which the images may be stills.
    """
    name = prefix.removesuffix("/")
    holds_videos = len(contents.clips) > len(contents.frame_folders)
    if images and videos and not holds_videos and _are_stills(name.rpartition("/")[2], images, videos):
        contents.others += [prefix + image for image in images]
    elif not holds_videos and len(images) > len(contents.clips) and _are_numbered(images):
        contents.others += contents.clips  # such as its optical flow
        contents.others += [prefix + image for image in images if not _NUMBER.search(_stem(image))]
        contents.clips, contents.frame_folders, contents.folders = [name], {name}, []
    else:
        contents.others += [prefix + image for image in images]
        contents.folders.insert(0, name)
    return contents


def _stacks(folder: str, images: list[str]) -> list[str]:
    """The TIFFs of many pages, which are videos. Of numbered frames only the first is opened."""
    tiffs = [name for name in images if name.lower().endswith((".tif", ".tiff"))]
    if tiffs and _are_numbered(tiffs) and not vidsample.is_video(Path(folder, tiffs[0])):
        return []
    return [name for name in tiffs if vidsample.is_video(Path(folder, name))]


def _are_numbered(images: list[str]) -> bool:
    """Whether most of the names, and at least two, differ in nothing but their numbers."""
    patterns = Counter(_NUMBER.sub("0", image).lower() for image in images)
    return max(patterns.values()) > max(1, len(images) / 2)


def _are_stills(folder: str, images: list[str], videos: set[str]) -> bool:
    """Whether images were taken from the videos around them: as thumbnails, or as one video's frames."""
    stems = {_stem(image) for image in images}
    named_after = sum(stem in videos or _stem(stem) in videos for stem in stems) > len(stems) / 2
    return named_after or folder in videos or bool(_STILLS.fullmatch(folder))


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name
