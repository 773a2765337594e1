"""The options for reading annotations, which every command and function that reads them shares."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict


class Reading(TypedDict, total=False):
    """What a file of annotations may leave unsaid. Pass it as keywords: `read_ranges(path, **reading)`.

    Attributes:
        fps: the frame rate, for a file that counts frames.
        tiers: the parts to read: ELAN's tiers, BORIS's subjects or observations, Label Studio's sets of
            labels, or a workbook's sheets. `*` is a wildcard.
        video: the video, for a file that names none.
        columns: the heading of each column that has an unusual one, such as `{"label": "type"}`.
        video_folder: where the videos are, if not beside the file.
        lengths: videos' lengths in seconds, for a BORIS export that needs them and lacks them.
    """

    fps: float | None
    tiers: str | Sequence[str] | None
    video: str | Path | None
    columns: Mapping[str, str] | None
    video_folder: str | Path | None
    lengths: Mapping[str, float] | None
