"""The ways in: a dataset in any layout, a support set, and videos with no labels."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import vidsample
from runner.datasets import demo
from runner.datasets.clips import Clip, Dataset, grouped, user_path
from runner.datasets.digests import stamps_and_digests, with_digests
from runner.datasets.folders import scan
from runner.datasets.leaks import without_duplicates
from runner.datasets.published import recognise
from runner.datasets.sources import recognised_source
from runner.datasets.walking import Contents, walk
from runner.errors import UserError, some
from runner.files.home import expand_home
from runner.notes import Note
from runner.params import Data, parse
from runner.terminal import valid_text

FilePath = str | os.PathLike[str]


def load_dataset(data: Data, *, complete: bool = True) -> Dataset:
    """The clips that `data` names, for training or scoring. No frame is decoded.

    Copies count once, and `notes` name whatever was left out. With `complete`, a listed video that is missing
    (unless `data.skip_missing`) and a class folder with no videos are errors.
    """
    dataset = replace(_list_clips(data, complete), keeps_leaks=data.allow_leaks)
    dataset = without_duplicates(_identify(recognise(dataset)))
    if complete and not dataset.clips:
        raise _error(f"no clip of {data.videos} is left to use", dataset)
    unknown = sum(clip.source is None for clip in dataset.clips)
    if unknown and not dataset.synthetic:
        share = "" if unknown == len(dataset.clips) else f" for {unknown} of {len(dataset.clips)} clips"
        return dataset.noting(
            Note("sources-unknown", f"Sources unknown{share}: cuts of one recording can't be kept apart.")
        )
    return dataset


def load_support(data: Data | FilePath) -> Dataset:
    """The examples that `--support` names: any dataset, without its test part.

    Copies count once. Ranges that overlap are all kept, since the time that they leave out is background.
    """
    data = data if isinstance(data, Data) else parse(Data, {"videos": os.fspath(data)}, "the support")
    dataset = _list_clips(data, complete=True)
    examples = tuple(clip for clip in dataset.clips if clip.part != "test")
    tests = [clip for clip in dataset.clips if clip.part == "test"]
    if tests and not examples:
        raise UserError(f"{data.videos} has only test clips, which are not used as examples")
    dataset = replace(dataset, clips=examples)
    dataset = dataset.naming(
        Note("test-clips", "Test clips, so not used as examples"), [clip.name for clip in tests]
    )
    return without_duplicates(_identify(dataset), ranges_too=False)


def load_unlabelled(places: Iterable[FilePath], *, digests: bool = True) -> Dataset:
    """Clips with no label, named by their paths: these files, and the videos below these folders.

    A file that is reached twice, as through a link, counts once. A place that holds no video is kept as a
    clip, so that reading it gives the cause. Without `digests`, no file is read.
    """
    contents = Contents()
    for place in places:
        if not os.fspath(place):  # it would stand for the current folder
            raise UserError("a video's path is empty")
        path = expand_home(place)
        prefix = "" if path == Path() else posixpath.join(path.as_posix(), "")
        found = walk(path, prefix) if path.is_dir() else Contents()
        found.clips = [clip or "." for clip in found.clips] or [path.as_posix()]
        contents.add(found)
    by_file = grouped(dict.fromkeys(contents.clips), os.path.realpath)
    same_files = [sorted(names, key=os.path.islink) for names in by_file.values()]
    clips = [Clip(Path(names[0]), valid_text(names[0]), "") for names in same_files]
    repeats = [valid_text(name) for names in same_files for name in names[1:]]
    dataset = contents.noted_in(Dataset("videos", with_digests(clips) if digests else tuple(clips)))
    return dataset.naming(Note("same-file", "Other names of a video that is used, so left out"), repeats)


def _list_clips(data: Data, complete: bool) -> Dataset:
    """The clips, with their labels and parts."""
    dataset = replace(_read_layout(data, complete), skips_missing=data.skip_missing)
    if data.splits:
        from runner.datasets.lists import apply_lists

        dataset = apply_lists(dataset, data.splits, data.fold)
    elif data.fold:
        dataset = dataset.noting(
            Note("unused-settings", "The setting fold is not used, since there are no lists.")
        )
    if complete and not data.skip_missing:
        if dataset.missing:
            raise UserError(
                f"listed, but not found in {data.videos} ({len(dataset.missing)}): {some(dataset.missing)}\n"
                "To go on without them, set `skip_missing: true` or give --skip-missing"
            )
        if empty := some(dataset.empty_classes):
            raise _error(f"class folders in {data.videos} with no videos: {empty}", dataset)
    return (
        dataset.naming(Note("missing", "Listed, but missing"), dataset.missing)
        .naming(Note("empty-classes", "Class folders with no videos"), dataset.empty_classes)
        .naming(
            Note("unlisted", f"In no {'list' if data.splits else 'class folder'}, so not used"),
            dataset.unlisted,
        )
    )


def _read_layout(data: Data, complete: bool) -> Dataset:
    path = demo.ensure_written() if data.videos == demo.NAME else user_path(data.videos)
    if not path.exists():
        raise UserError(f"there is no folder or CSV file {data.videos}")
    if path.is_dir():
        dataset = replace(scan(path, listed=bool(data.splits)), synthetic=(path / demo.MARKER).is_file())
        idle = [
            name
            for name in ("video_folder", "fps", "tier", "video", "column", "length")
            if getattr(data, name)
        ]
        return dataset.naming(
            Note("unused-settings", "Settings that a folder of videos has no use for"), idle
        )
    if path.suffix.lower() not in (".csv", ".tsv", ".json", ".eaf") and vidsample.is_video(path):
        raise UserError(f"{data.videos} is one video; give class folders, or a CSV of path and label")
    from runner.datasets.manifest import read_manifest

    return read_manifest(path, data, complete=complete and not data.skip_missing)


def _error(message: str, dataset: Dataset) -> UserError:
    """An error, with the notes that may explain it."""
    return UserError("\n  ".join([message, *dataset.notes]))


def _identify(dataset: Dataset) -> Dataset:
    """Gives each clip its digest and, where its name tells, its source."""
    found = stamps_and_digests([clip.path for clip in dataset.clips])
    clips = (
        replace(clip, stamp=stamp, digest=digest, source=clip.source or recognised_source(clip))
        for clip, (stamp, digest) in zip(dataset.clips, found, strict=True)
    )
    return replace(dataset, clips=tuple(clips))
