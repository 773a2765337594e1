"""Finding a video's file of poses, and reading it: DeepLabCut's .h5 or .csv, or SLEAP's .slp, .h5 or .csv."""

import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from runner.errors import UserError, some
from runner.models.tracks_deeplabcut import is_deeplabcut, read_deeplabcut

_SUFFIXES = (".slp", ".h5", ".csv")  # of one analysis in several forms, the earliest is read
# How the two programs name their files: cage1DLC_resnet50_...h5, and labels.v001.000_cage1.analysis.h5.
_NAMED = re.compile(r"(.+?)(?:DLC_|DeepCut_).*|.*?\.\d{3}_(.+)\.analysis")


class Poses(NamedTuple):
    """Each animal's x and y in pixels, (frames, body parts, 2), or NaN where a part isn't seen."""

    animals: dict[str, np.ndarray]
    frames: int | None = None  # of the video that was tracked, if the file says
    size: tuple[int, int] | None = None  # its height and width, likewise


def tracks_file(tracks: Path, video: Path) -> Path:
    """The video's file in the folder `tracks`, or the file `tracks` if it isn't named after another."""
    if not tracks.is_dir():
        if not tracks.is_file():
            raise UserError(f"there is no file or folder of tracks at {tracks}")
        if _NAMED.fullmatch(tracks.stem) and not _is_named_after(tracks, video):
            raise UserError(
                f"{tracks.name} is named after another video than {video.name}. Give the folder of all the "
                f"videos' tracks or, if the video was renamed, call this file {video.stem}{tracks.suffix}"
            )
        return tracks
    files = [
        f for f in sorted(tracks.rglob("*")) if f.suffix.lower() in _SUFFIXES and _is_named_after(f, video)
    ]
    analyses = {file.with_suffix("") for file in files}
    analyses -= {
        one.with_name(one.name.removesuffix("_filtered")) for one in analyses if "_filtered" in one.name
    }
    if not analyses:
        raise UserError(f"{tracks} has no .h5, .csv or .slp file that is named after {video.name}")
    if len(analyses) > 1:
        names = some(str(file.relative_to(tracks)) for file in files)
        raise UserError(f"{tracks} has several analyses of {video.name}: {names}. Keep only the one to use")
    forms = (file for file in files if file.with_suffix("") in analyses)
    return min(forms, key=lambda file: _SUFFIXES.index(file.suffix.lower()))


def read_poses(file: Path, video: Path) -> Poses:
    """The poses that `file` has of `video`. Raises `UserError` if it can't be read, or is of other videos."""
    suffix = file.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UserError(f"{file}: tracks must be DeepLabCut's .h5 or .csv, or SLEAP's .slp, .h5 or .csv")
    try:
        if suffix != ".slp" and is_deeplabcut(file):
            animals = read_deeplabcut(file)
            return Poses(animals, len(next(iter(animals.values()))))
        return _of_sleap(_load_sleap(file), file, video)
    except UserError:
        raise
    except Exception as error:  # h5py, pandas and sleap-io each have errors of their own
        raise UserError(f"{file} can't be read as tracks of DeepLabCut or SLEAP: {error}") from error


def _is_named_after(file: Path, video: Path) -> bool:
    named = _NAMED.fullmatch(file.stem)
    if named and video.stem.casefold() == (named[1] or named[2]).casefold():
        return True
    stem, rest = file.name[: len(video.stem)], file.name[len(video.stem) :]
    return stem.casefold() == video.stem.casefold() and bool(re.match(r"\.\D", rest))  # cage1.5 is not cage1


def _load_sleap(file: Path) -> Any:
    import sleap_io

    if file.suffix.lower() == ".slp":
        return sleap_io.load_slp(str(file.absolute()), open_videos=False)
    # Naming the video keeps sleap-io from opening the path or the address that the file has for it.
    load = sleap_io.load_csv if file.suffix.lower() == ".csv" else sleap_io.load_analysis_h5
    return load(str(file.absolute()), video=sleap_io.Video("", open_backend=False))


def _of_sleap(labels: Any, file: Path, video: Path) -> Poses:
    stored = {one: PureWindowsPath(str(one.filename)).stem for one in labels.videos}
    own = [one for one, stem in stored.items() if stem.casefold() in ("", video.stem.casefold())]
    if not own and len(stored) == 1 and _is_named_after(file, video):
        own = list(stored)
    if not labels.labeled_frames:
        raise ValueError("it holds no poses")
    if len(own) != 1:
        raise UserError(
            f"{file} has tracks of {some(stored.values())}, and not of one video called {video.stem}"
        )
    found: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for frame in (frame for frame in labels.labeled_frames if frame.video is own[0] or len(stored) == 1):
        if not labels.tracks and max(len(frame.user_instances), len(frame.predicted_instances)) > 1:
            raise UserError(f"{file} has several animals but no tracks; run SLEAP's tracking on it first")
        for instance in (*frame.predicted_instances, *frame.user_instances):  # so that corrections win
            if instance.track or not labels.tracks:
                found[instance.track.name if instance.track else ""][frame.frame_idx] = instance.numpy()
    count = 1 + max((number for frames in found.values() for number in frames), default=-1)
    animals = {}
    for name, frames in found.items():
        animals[name] = np.full((count, *next(iter(frames.values())).shape), np.nan, np.float32)
        animals[name][list(frames)] = list(frames.values())
    shape = own[0].backend_metadata.get("shape")
    return Poses(animals, shape[0], (shape[1], shape[2])) if shape else Poses(animals)
