"""Settings that say where the videos are, and how to decode them."""

from typing import Annotated, Literal

from pydantic import Field

from runner.params.section import Count, Section


class Decoding(Section):
    """Which decoder reads the videos, and what happens to one that it can't read."""

    decoder: Literal["pyav", "decord"] = "pyav"
    timeout: float = Field(default=300, gt=0)  # seconds for one video
    skip_unreadable: bool = False


class Data(Decoding):
    """Where a dataset is, how it is split, and what its files can't say for themselves."""

    videos: str  # a folder, a CSV, or an export of BORIS, ELAN or Label Studio
    splits: str | None = None  # a folder of lists, `ucf101` or `hmdb51`
    fold: Count | None = None
    video_folder: str | None = None  # where a file of annotations finds its videos, if not beside it
    fps: float | None = Field(default=None, gt=0)  # the rate at which annotations count frames
    tier: str | tuple[str, ...] | None = None  # the ELAN tiers or BORIS subjects to read
    video: str | None = None  # the video of annotations that name none
    column: dict[str, str] | None = None  # the heading of each column that has an unusual one
    length: dict[str, Annotated[float, Field(gt=0)]] | None = None  # videos' seconds, where BORIS needs them
    skip_missing: bool = False  # go on without listed videos that aren't there, and count them
    allow_leaks: bool = False  # keep copies, and test clips whose source is in training
