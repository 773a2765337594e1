"""The length, size and gaps of each clip's video, found by workers and remembered by its content."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import vidsample
from runner.datasets.clips import Clip, grouped
from runner.datasets.digests import is_unchanged
from runner.datasets.memo import recall, remember
from runner.datasets.worker_process import still_working
from runner.datasets.workers import Unreadable, decode_each
from runner.files import digest
from runner.progress import track

if TYPE_CHECKING:  # workers import this module, and start sooner without pydantic
    from runner.params import Decoding

_VERSION = 1  # rises when vidsample would say something else of a file, so that old answers aren't recalled
_SHORTER_THAN_A_GAP = 1.0  # seconds between two frames


class Inspection(NamedTuple):
    """What decoding a video showed: its facts or why it can't be used, and its stretches with no frames."""

    info: "vidsample.VideoInfo | Unreadable"
    gaps: "list[vidsample.Gap]"


def probe_clips(
    clips: Sequence[Clip], decoding: "Decoding", workers: int | None = None
) -> list["vidsample.VideoInfo | Unreadable"]:
    """The facts of each clip's whole video."""
    probe = partial(_probe, decoder=decoding.decoder)
    answers = _ask(probe, ["facts", decoding.decoder], clips, decoding, workers)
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


def inspect_clips(
    clips: Sequence[Clip], decoding: "Decoding", workers: int | None = None
) -> list[Inspection]:
    """Decodes each clip's video. A whole video is unreadable if it lost a frame; a range of one is not."""
    answers: dict[Clip, Any] = {}
    for is_range, group in grouped(clips, lambda clip: clip.is_range).items():
        inspect = partial(_inspect, decoder=decoding.decoder, verify=not is_range)
        question = ["inspection", decoding.decoder, is_range]
        answers |= zip(group, _ask(inspect, question, group, decoding, workers), strict=True)
    return [_inspection(answers[clip]) for clip in clips]


def _inspection(answer: "Unreadable | Sequence[Any]") -> Inspection:
    if isinstance(answer, Unreadable):
        return Inspection(answer, [])
    facts, cause, gaps = answer
    info = Unreadable(cause) if cause else vidsample.VideoInfo(*facts)
    return Inspection(info, [vidsample.Gap(*gap) for gap in gaps])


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


def _probe(path: Path, decoder: "vidsample.Decoder") -> tuple[Any, ...]:
    with vidsample.Video(path, decoder, heartbeat=still_working) as video:
        return astuple(video.info)


def _gaps(path: Path, start: float = 0) -> list[tuple[Any, ...]]:
    return [astuple(gap) for gap in vidsample.find_gaps(path, start=start, heartbeat=still_working)]


def _inspect(path: Path, decoder: "vidsample.Decoder", verify: bool) -> tuple[Any, ...]:
    sound_until, cause = 0.0, None
    with vidsample.Video(path, decoder, heartbeat=still_working) as video:
        try:
            if verify and video.verify() and np.diff(video.times).max(initial=0) < _SHORTER_THAN_A_GAP:
                sound_until = video.info.duration  # which spares decoding it again
        except vidsample.VideoError as error:
            cause = error.cause
    return astuple(video.info), cause, _gaps(path, sound_until)
