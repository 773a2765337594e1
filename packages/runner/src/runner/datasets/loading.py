"""The ways in: a dataset in any layout, a support set, and videos with no labels."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import vidsample
from runner.datasets import demo
from runner.datasets.clips import Clip, Dataset, user_path, valid_text
from runner.datasets.digests import with_digests
from runner.datasets.folders import scan
from runner.datasets.leaks import without_duplicates
from runner.datasets.published import recognise
from runner.datasets.sources import recognised_source
from runner.datasets.walking import Contents, walk
from runner.errors import UserError, some
from runner.params import Data

FilePath = str | os.PathLike[str]


def load_dataset(data: Data, *, complete: bool = True) -> Dataset:
    """The clips that `data` names, for training or scoring. No frame is decoded.

    Copies count once, and `notes` name whatever was left out. With `complete`, a listed video that is missing
    (unless `data.skip_missing`) and a class folder with no videos are errors.
    """
    dataset = replace(
        _list_clips(data, complete), keeps_leaks=data.allow_leaks, skips_missing=data.skip_missing
    )
    dataset = without_duplicates(_identify(recognise(dataset)))
    if complete and not dataset.clips:
        raise UserError("\n  ".join([f"no clip of {data.videos} is left to use", *dataset.notes]))
    unknown = sum(clip.source is None for clip in dataset.clips)
    if unknown and not dataset.synthetic:
        share = "" if unknown == len(dataset.clips) else f" for {unknown} of {len(dataset.clips)} clips"
        return dataset.noting(f"Sources unknown{share}: cuts of one recording can't be kept apart.")
    return dataset


def load_support(data: Data | FilePath) -> Dataset:
    """The examples that `--support` names: any dataset, without its test part.

    Copies count once. Ranges that overlap are all kept, since the time that they leave out is background.
    """
    data = data if isinstance(data, Data) else Data(videos=os.fspath(data))
    dataset = _list_clips(data, complete=True)
    examples = tuple(clip for clip in dataset.clips if clip.part != "test")
    held_out = [clip.name for clip in dataset.clips if clip.part == "test"]
    if held_out and not examples:
        raise UserError(f"{data.videos} has only test clips, which are not used as examples")
    dataset = replace(dataset, clips=examples).naming("Test clips, so not used as examples", held_out)
    return without_duplicates(_identify(dataset), ranges_too=False)


def load_unlabelled(places: Iterable[FilePath]) -> Dataset:
    """Clips with no label, named by their paths: these files, and the videos below these folders.

    A place that holds no video is kept as a clip, so that reading it gives the cause.
    """
    contents = Contents()
    for path in map(Path, places):
        found = walk(path, "" if path == Path() else os.path.join(path, "")) if path.is_dir() else Contents()  # noqa: PTH118
        found.clips = [clip or "." for clip in found.clips] or [os.fspath(path)]
        contents.add(found)
    clips = [Clip(Path(name), valid_text(name), "") for name in contents.clips]
    return contents.noted_in(Dataset("videos", with_digests(clips)))


def load_videos(places: Iterable[FilePath]) -> list[Clip]:
    return list(load_unlabelled(places).clips)


def _list_clips(data: Data, complete: bool) -> Dataset:
    path = demo.ensure_written() if data.videos == demo.NAME else user_path(data.videos)
    if not path.exists():
        raise UserError(f"there is no folder or CSV file {data.videos}")
    idle = [] if data.splits else ["fold"]
    if path.is_dir():
        synthetic = (path / demo.MARKER).is_file()
        dataset = replace(scan(path, listed=bool(data.splits)), synthetic=synthetic)
        idle += ["video_folder", "fps", "tier"]
    elif path.suffix.lower() not in (".csv", ".tsv", ".txt", ".json", ".eaf") and vidsample.is_video(path):
        raise UserError(
            f"{data.videos} is one video; give a folder of class folders, or a CSV of path and label"
        )
    else:
        from runner.datasets.manifest import read_manifest

        dataset = read_manifest(path, data, complete=complete and not data.skip_missing)
    if data.splits:
        from runner.datasets.lists import apply_lists

        dataset = apply_lists(dataset, data.splits, data.fold)
    if complete and dataset.missing and not data.skip_missing:
        raise UserError(
            f"listed, but not found in {data.videos} ({len(dataset.missing)}): {some(dataset.missing)}\n"
            "To go on without them, set `skip_missing: true` or give --skip-missing"
        )
    if complete and dataset.empty_classes and not data.skip_missing:
        raise UserError(
            "\n  ".join(
                [
                    f"class folders in {data.videos} with no videos: {some(dataset.empty_classes)}",
                    *dataset.notes,
                ]
            )
        )
    return (
        dataset.naming("Listed, but missing", dataset.missing)
        .naming("Class folders with no videos", dataset.empty_classes)
        .naming(f"In no {'list' if data.splits else 'class folder'}, so not used", dataset.unlisted)
        .naming(
            "Settings that have no effect on this dataset", [name for name in idle if getattr(data, name)]
        )
    )


def _identify(dataset: Dataset) -> Dataset:
    """Gives each clip its digest and, where its name tells, its source."""
    clips = dataset.clips if all(clip.digest for clip in dataset.clips) else with_digests(dataset.clips)
    sources = (None if clip.source else recognised_source(clip) for clip in clips)
    pairs = zip(clips, sources, strict=True)
    return replace(
        dataset, clips=tuple(replace(clip, source=source) if source else clip for clip, source in pairs)
    )
