"""Settings that say where the videos are, and how to decode them."""

from typing import Literal

from pydantic import Field

from runner.params.section import Count, Section


class Decoding(Section):
    decoder: Literal["pyav", "decord"] = "pyav"
    timeout: float = Field(default=300, gt=0)
    skip_unreadable: bool = False


class Data(Decoding):
    videos: str
    splits: str | None = None
    fold: Count | None = None
    video_folder: str | None = None  # where a file of annotations finds its videos, if not beside it
    fps: float | None = Field(default=None, gt=0)  # the rate at which annotations count frames
    tier: str | None = None  # which of an ELAN file's tiers holds the labels
    skip_missing: bool = False  # go on without listed videos that aren't there, and count them
    allow_leaks: bool = False  # keep copies, and test clips whose source is in training
