"""Clips that would flatter a result: copies, overlapping ranges, and sources on both sides of a split."""

from collections.abc import Container
from dataclasses import replace

from runner.datasets.clips import Dataset
from runner.errors import some


def without_copies(dataset: Dataset, digests: Container[str], of: str) -> Dataset:
    """Leaves out the clips whose file has one of these digests, and notes that they are copies `of` what."""
    copies = [clip.name for clip in dataset.clips if clip.digest in digests]
    kept = replace(dataset, clips=tuple(clip for clip in dataset.clips if clip.digest not in digests))
    return kept.noting(f"Left out as copies of {of} ({len(copies)}): {some(copies, 4)}.") if copies else kept
