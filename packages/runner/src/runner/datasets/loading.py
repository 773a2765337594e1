"""One way in for every layout."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from runner.datasets import demo
from runner.datasets.clips import PARTS, Clip, Dataset
from runner.datasets.digests import content_digests
from runner.datasets.folders import scan, videos_at
from runner.datasets.lists import BUILT_IN, apply_lists
from runner.datasets.manifest import read_manifest
from runner.datasets.sources import recognised_source
from runner.datasets.text import loosely, read_lines
from runner.errors import UserError, some
from runner.params import Data

_PUBLISHED_CLIPS = {"ucf101": (9154, 1421, 2745), "hmdb51": (4280, 1194, 1292)}


def load_dataset(data: Data, *, complete: bool = True) -> Dataset:
    """Lists the clips without decoding them. With `complete`, whatever is listed must be there."""
    path = demo.ensure_written() if data.videos == demo.NAME else Path(data.videos).expanduser().absolute()
    if not path.exists():
        raise UserError(f"there is no folder or CSV file {data.videos}")
    dataset = scan(path) if path.is_dir() else read_manifest(path)
    if data.splits:
        dataset = apply_lists(dataset, data.splits, data.fold)
    if complete and dataset.missing:
        raise UserError(f"listed, but not found in {data.videos}: {some(dataset.missing)}")
    if complete and dataset.empty_classes and not data.splits:
        raise UserError(f"class folders in {data.videos} with no videos: {some(dataset.empty_classes)}")
    digests = content_digests([clip.path for clip in dataset.clips])
    clips = tuple(
        replace(clip, digest=digest, source=clip.source or recognised_source(clip))
        for clip, digest in zip(dataset.clips, digests, strict=True)
    )
    synthetic = (path / demo.MARKER).is_file()
    return replace(dataset, clips=clips, synthetic=synthetic, published_split=_published_split(clips))


def load_support(data: Data | str | os.PathLike[str]) -> Dataset:
    """The examples that `--support` names: any dataset, without its test part."""
    dataset = load_dataset(data if isinstance(data, Data) else Data(videos=os.fspath(data)))
    examples = tuple(clip for clip in dataset.clips if clip.part != "test")
    if held := len(dataset.clips) - len(examples):
        dataset = dataset.noting(f"Test clips are not used as examples ({held}).")
    return replace(dataset, clips=examples)


def load_unlabelled(places: Iterable[str | os.PathLike[str]]) -> Dataset:
    """Clips with no label: these files, and the videos below these folders."""
    return Dataset("videos", tuple(load_videos(places)))


def load_videos(places: Iterable[str | os.PathLike[str]]) -> list[Clip]:
    """Clips with no label: these files, and what these folders hold."""
    paths = videos_at(places)
    return [
        Clip(path, str(path), "", digest=digest)
        for path, digest in zip(paths, content_digests(paths), strict=True)
    ]


def _published_split(clips: tuple[Clip, ...]) -> str | None:
    """The benchmark whose classes and clip counts these are, part by part."""
    sizes = Counter(clip.part for clip in clips)
    for name, published in _PUBLISHED_CLIPS.items():
        if tuple(sizes[part] for part in PARTS) == published:
            classes = {
                (part, loosely(c)) for part in PARTS for c in read_lines(BUILT_IN / name / f"{part}.txt")
            }
            if classes == {(clip.part, loosely(clip.label)) for clip in clips}:
                return name
    return None
