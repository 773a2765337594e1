"""Labelled stretches of videos, in the formats that people keep them in."""

from runner.annotations.formats import read_ranges
from runner.annotations.locating import find_videos, search_videos
from runner.annotations.ranges import Annotations, Range

__all__ = ["Annotations", "Range", "find_videos", "read_ranges", "search_videos"]
