"""Who or what is watched in a video: the whole picture, named regions, or tracked animals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import vidsample
from motionexcite.streams.presets import FPS
from runner.datasets.clips import Clip, Region
from runner.datasets.digests import content_digests, is_unchanged
from runner.datasets.workers import Unreadable, decode_each
from runner.errors import UserError
from runner.files import Cache, digest
from runner.models.tracks import tracked_boxes
from runner.models.tracks_files import tracks_file
from runner.params import Decoding


@dataclass(frozen=True)
class Subjects:
    """By default there is one subject, whose name is "".

    Attributes:
        regions: a subject for each name, in that part of the picture: (left, top, right, bottom), each from
            0 to 1. A single region may have the name "".
        tracks: a file of DeepLabCut or SLEAP, or a folder with one for each video. Each animal is a subject.
        zoom: the side of a box that follows a small subject, as a fraction of the picture's or the region's.
            1 is no box. `Watcher.fitted` measures it; None is not measured yet, and is watched like 1.
    """

    regions: Mapping[str, Region] = field(default_factory=dict)
    tracks: Path | None = None
    zoom: float | None = None

    def __post_init__(self) -> None:
        if self.regions and self.tracks:
            raise UserError("give regions or tracks, not both: each says where the subjects are")
        if len(self.regions) > 1 and "" in self.regions:
            raise UserError("of several regions, each needs a name, such as left=0,0,0.5,1")
        if self.zoom is not None and not 0 < self.zoom <= 1:
            raise UserError(f"zoom must be above 0 and at most 1, got {self.zoom}")
        try:
            checked = {name: vidsample.check_region(region) for name, region in self.regions.items()}
        except ValueError as error:
            raise UserError(str(error)) from error
        object.__setattr__(self, "regions", checked)


def tracks_of(
    video: Clip, tracks: Path, fps: float | None, decoding: Decoding, version: int
) -> tuple[str, dict[str, np.ndarray]]:
    """A digest of the video's tracks, and each animal's boxes (steps, 4), through the cache.

    `fps` replaces the video's rate, and `version` is that of the reading.

    Raises:
        UserError: if there are no tracks of the video, or they don't fit it.
    """
    file = tracks_file(Path(tracks), video.path)
    key = digest(*content_digests([file]), video.path.stem)  # a file may hold several videos' tracks
    cache, name = Cache("tracks", version, fps), f"{video.digest}-{key}"
    if video.digest and (boxes := cache.read_arrays(name)):
        return key, {animal.removeprefix(":"): one for animal, one in boxes.items()}
    (found,) = decode_each(tracked_boxes, [(file, video.path, FPS, fps)], timeout=decoding.timeout)
    if isinstance(found, Unreadable):
        raise vidsample.VideoError(video.path, found.cause)
    if video.digest and is_unchanged(video):
        cache.write_arrays(name, {f":{animal}": one for animal, one in found.items()})
    return key, dict(sorted(found.items()))
