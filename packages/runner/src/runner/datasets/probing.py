"""The length, size and gaps of each clip's video, found by workers and remembered by its content."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.digests import is_unchanged
from runner.datasets.memo import recall, remember
from runner.datasets.worker_process import still_working
from runner.datasets.workers import Unreadable, decode_each
from runner.files import digest
from runner.progress import track

if TYPE_CHECKING:  # workers import this module, and start sooner without pydantic
    from runner.params import Decoding

_VERSION = 1  # rises when vidsample would say something else of a file, so that old answers aren't recalled


def probe_clips(
    clips: Sequence[Clip], decoding: "Decoding", workers: int | None = None, *, verify: bool = False
) -> list["vidsample.VideoInfo | Unreadable"]:
    """The facts of each clip's whole video. With `verify` its frames are decoded too, to find damage."""
    probe = partial(_probe, decoder=decoding.decoder, verify=verify)
    answers = _ask(probe, ["facts", decoding.decoder, verify], clips, decoding, workers)
    return [one if isinstance(one, Unreadable) else vidsample.VideoInfo(*one) for one in answers]


def durations(clips: Sequence[Clip], decoding: "Decoding") -> list[float | Unreadable]:
    """The seconds of each clip's whole video, up to its last frame."""
    return [info if isinstance(info, Unreadable) else info.duration for info in probe_clips(clips, decoding)]


def find_gaps(
    clips: Sequence[Clip], decoding: "Decoding", workers: int | None = None
) -> list["list[vidsample.Gap] | Unreadable"]:
    """The stretches of each clip's whole video that have no usable frames. It decodes the videos."""
    answers = _ask(_gaps, ["gaps"], clips, decoding, workers)
    return [one if isinstance(one, Unreadable) else [vidsample.Gap(*gap) for gap in one] for one in answers]


def _ask(
    function: Callable[[Path], Any],
    question: list[Any],
    clips: Sequence[Clip],
    decoding: "Decoding",
    workers: int | None,
) -> list[Any]:
    """What `function` gives for each clip's file, as JSON values or `Unreadable`. `question` names it."""
    prefix = digest(_VERSION, question)
    keys = [prefix + (clip.digest or str(clip.path)) for clip in clips]
    found = recall(set(keys))
    if new := {key: clip for key, clip in zip(keys, clips, strict=True) if key not in found}:
        paths = [clip.path for clip in new.values()]
        answers = decode_each(function, paths, timeout=decoding.timeout, workers=workers)
        for (key, clip), answer in zip(new.items(), track(answers, "Checking", len(new)), strict=True):
            found[key] = answer
            if not isinstance(answer, Unreadable) and clip.digest and is_unchanged(clip):
                remember(key, answer)
    return [found[key] for key in keys]


def _probe(path: Path, decoder: "vidsample.Decoder", verify: bool) -> tuple[Any, ...]:
    with vidsample.Video(path, decoder, heartbeat=still_working) as video:
        if verify:
            video.verify()
        return astuple(video.info)


def _gaps(path: Path) -> list[tuple[Any, ...]]:
    return [astuple(gap) for gap in vidsample.find_gaps(path, heartbeat=still_working)]
