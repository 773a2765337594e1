"""Who or what is watched in a video: the whole picture, named regions, or tracked animals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import vidsample
from runner.datasets.clips import Region
from runner.errors import UserError


@dataclass(frozen=True)
class Subjects:
    """By default there is one subject, whose name is "".

    Attributes:
        regions: a subject for each name, in that part of the picture: (left, top, right, bottom), each from
            0 to 1. A single region may have the name "".
        tracks: a file of DeepLabCut or SLEAP, or a folder with one for each video. Each animal is a subject.
        follow: whether to zoom in on a subject that is small in the picture, or in its region.
    """

    regions: Mapping[str, Region] = field(default_factory=dict)
    tracks: Path | None = None
    follow: bool = True

    def __post_init__(self) -> None:
        if self.regions and self.tracks:
            raise UserError("give regions or tracks, not both: each says where the subjects are")
        if len(self.regions) > 1 and "" in self.regions:
            raise UserError("of several regions, each needs a name, such as left=0,0,0.5,1")
        try:
            checked = {name: vidsample.check_region(region) for name, region in self.regions.items()}
        except ValueError as error:
            raise UserError(str(error)) from error
        object.__setattr__(self, "regions", checked)
