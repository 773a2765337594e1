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
