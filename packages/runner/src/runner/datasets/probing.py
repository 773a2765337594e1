"""The length and size of each clip's video, found by worker processes and remembered by its content."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.digests import is_unchanged
from runner.datasets.memo import recall, remembering
from runner.datasets.workers import Unreadable, decode_each
from runner.files import code_digest, digest
from runner.progress import track

if TYPE_CHECKING:  # workers import this module, and start sooner without pydantic
    from runner.params import Decoding


def probe_clips(
    clips: Sequence[Clip], decoding: "Decoding", workers: int | None = None, *, verify: bool = False
) -> list["vidsample.VideoInfo | Unreadable"]:
    """The facts of each clip's whole video. With `verify` its frames are decoded too, to find damage."""
    how = digest(decoding.decoder, verify, code_digest("vidsample"))
    found: dict[str, vidsample.VideoInfo | Unreadable] = {
        key.removeprefix(how): vidsample.VideoInfo(*facts)
        for key, facts in recall({how + clip.digest for clip in clips}).items()
    }
    if new := list({clip.digest: clip for clip in clips if clip.digest not in found}.values()):
        read = partial(_probe, decoder=decoding.decoder, verify=verify)
        outcomes = decode_each(read, [clip.path for clip in new], timeout=decoding.timeout, workers=workers)
        with remembering() as remember:
            for clip, outcome in zip(new, track(outcomes, "Checking", len(new)), strict=True):
                found[clip.digest] = outcome
                if not isinstance(outcome, Unreadable) and is_unchanged(clip):
                    remember(how + clip.digest, astuple(outcome))
    return [found[clip.digest] for clip in clips]


def durations(clips: Sequence[Clip], decoding: "Decoding") -> list[float | Unreadable]:
    """The seconds of each clip's whole video."""
    return [info if isinstance(info, Unreadable) else info.duration for info in probe_clips(clips, decoding)]


def _probe(path: Path, decoder: "vidsample.Decoder", verify: bool) -> "vidsample.VideoInfo":
    with vidsample.Video(path, decoder) as video:
        if verify:
            video.verify()
        return video.info
