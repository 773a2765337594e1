"""Watching a recording: from its frames to each subject's stream of features, through the cache.

A worker decodes and cuts out the subjects while this process runs the network. Features are cached in chunks
of `CHUNK_SECONDS`. Any chunk can be computed alone, by starting a little earlier, and comes out the same. So
a run can be resumed, and the parts of one video can be shared among machines.
"""

import math
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch

import vidsample
from motionexcite.backbones.base import Precision, has_int8
from motionexcite.following.follower import WHOLE, Timing
from motionexcite.streams.backbone import StreamBackbone
from motionexcite.streams.loading import load_stream
from motionexcite.streams.presets import STREAMS
from runner.datasets.clips import Clip
from runner.datasets.digests import is_unchanged
from runner.datasets.workers import Unreadable, cores, decode_stream
from runner.errors import UserError
from runner.files import Cache
from runner.machine import Machine
from runner.models.streaming_cache import CHUNK_SECONDS, DecoderLostError, Items, StreamCache
from runner.models.streaming_chunks import Chunk, Describer, joined_gaps, part_of, step_from
from runner.models.streaming_frames import Cutting, Gap, Opened, Pass, run_pass
from runner.models.streaming_live import LiveWatcher
from runner.models.streaming_subjects import Subjects, tracks_of
from runner.models.streaming_zoom import Span, measure_zoom
from runner.params import Decoding

__all__ = ["CHUNK_SECONDS", "Chunk", "Gap", "Subjects", "Watcher"]

Progress = Callable[[float, float | None], object]  # the seconds reached, and the video's length if known
_READING_VERSION = 1  # rises with any change to the pictures that a video gives
_CPU_BATCH, _GPU_BATCH, _LIVE_BATCH = 50, 300, 5  # steps that go through the network together
_OVERRUN = 1.0  # seconds; more than any stream backbone looks ahead
_CORES_A_DECODING_THREAD, _MOST_DECODING_THREADS = 4, 8


class Watcher:
    """Turns recordings into features with one stream backbone. Several threads may use it at once.

    Args:
        stream: the name of a built-in stream backbone, which is loaded only when a video isn't cached; or one
            that `load_stream` gave.
        precision: replaces the machine's.

    Attributes:
        fps: steps a second. Step k is the frame on screen at k / fps seconds.
        step: the seconds of a step.
    """

    def __init__(
        self,
        stream: str | StreamBackbone,
        machine: Machine,
        decoding: Decoding | None = None,
        precision: Precision | None = None,
    ) -> None:
        if isinstance(stream, str) and stream not in STREAMS:
            raise UserError(f"the stream must be one of {', '.join(STREAMS)}, got {stream!r}")
        self.machine, self.decoding = machine, decoding or Decoding()
        self.precision = precision or _fastest_precision(machine)
        self.fps, self.step = StreamBackbone.fps, 1 / StreamBackbone.fps
        self._stream, self._preset = stream, STREAMS[stream] if isinstance(stream, str) else stream.preset
        self._key = list(self._preset) if isinstance(stream, str) else stream.fingerprint()
        self._backbone: StreamBackbone | None = None
        self._loading = threading.Lock()

    @property
    def spec(self) -> dict[str, Any]:
        """As JSON values, what decides the features. `stream` is None if it was not given by name."""
        return {
            "stream": self._stream if isinstance(self._stream, str) else None,
            "weights": self._key,
            "version": StreamBackbone.version,
            "reading_version": _READING_VERSION,
        }

    @property
    def backbone(self) -> StreamBackbone:
        """The stream backbone on the device."""
        with self._loading:
            if self._backbone is None:
                stream = load_stream(self._stream) if isinstance(self._stream, str) else self._stream
                self._backbone = stream.for_inference(self.machine.device, self.precision)
            return self._backbone

    def watch(
        self,
        video: "Clip | vidsample.Source | vidsample.Live",
        subjects: Subjects | None = None,
        *,
        start: float = 0,
        end: float | None = None,
        fps: float | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Chunk | Gap]:
        """Yields the features of the steps from `start` up to `end` seconds, in flat memory.

        Each subject's chunks and gaps come in time order, and cover all of that time, as far as the video
        lasts. They are the same as in a pass over the whole video.

        Args:
            video: a `Clip`, whose whole file is meant, and which is cached if it has a digest. Its region
                applies if `subjects` has none. Anything else is read in this thread, and is not cached.
            fps: the frame rate of a folder of frames or an array, or one to use instead of a file's own.

        Raises:
            vidsample.VideoError: if the video can't be opened.
        """
        stop, subjects = math.inf if end is None else end, subjects or Subjects()
        cutting, tracks_key = self._cutting(video, subjects), None
        if subjects.tracks and isinstance(video, Clip):
            tracks_key, boxes = tracks_of(video, subjects.tracks, fps, self.decoding, _READING_VERSION)
            cutting = replace(cutting, regions={}, zoom=1, tracks=boxes)
        job = Pass(video.path if isinstance(video, Clip) else video, cutting, source_fps=fps)
        if isinstance(video, Clip):
            how = [self.spec, self.precision, self.machine.device.type, fps]
            cache = Cache("streams", how, list(cutting.regions.items()), float(cutting.zoom), tracks_key)
            job = replace(job, digest=video.digest if is_unchanged(video) else "")
            stored = StreamCache(cache, video, cutting.subjects, self.fps)
            items = stored.items(start, stop, partial(self._compute, job, in_worker=True))
        else:
            items = self._compute(job, start, stop, in_worker=False)
        wanted = self._between(items, cutting.subjects, start, stop, progress)
        return wanted if isinstance(video, vidsample.Live) else joined_gaps(wanted)

    def fitted(self, subjects: Subjects, examples: Sequence[tuple[Clip, Sequence[Span]]]) -> Subjects:
        """`subjects` with the zoom that suits the subject in these (start, end) seconds of each video.

        Examples and later videos must be watched with the same zoom, so one that is already set is kept.
        """
        if subjects.zoom is not None:
            return subjects
        regions = list(subjects.regions.values())
        zoom = 1.0 if subjects.tracks else measure_zoom(examples, regions, self.decoding, _READING_VERSION)
        return replace(subjects, zoom=zoom)

    def live(self, fps: float, subjects: Subjects | None = None) -> LiveWatcher:
        """Something to `push` frames to as they come, `fps` a second."""
        return LiveWatcher(self.backbone, replace(self._cutting(None, subjects), batch=_LIVE_BATCH), fps)

    def _cutting(self, video: object, subjects: Subjects | None) -> Cutting:
        subjects = subjects or Subjects()
        if subjects.tracks and not isinstance(video, Clip):
            raise UserError("tracks belong to a video file, so they can't be used with a stream or an array")
        region = video.region if isinstance(video, Clip) else None
        batch = _CPU_BATCH if self.machine.device.type == "cpu" else _GPU_BATCH
        batch = _LIVE_BATCH if isinstance(video, vidsample.Live) else batch
        regions = dict(subjects.regions or {"": region or WHOLE})
        return Cutting(self.fps, self._preset.size, batch, regions, subjects.zoom or 1)

    def _compute(self, job: Pass, start: float, end: float, in_worker: bool) -> Items:
        """The items from `start` until a little after `end`. Those after `end` may lack their context."""
        first = max(start - StreamBackbone.memory, 0)  # the network's warm-up; the follower's comes before it
        before, after = (Timing().memory, Timing().look_ahead) if job.cutting.zoom < 1 else (0, 0)
        job = replace(
            job,
            cutting=replace(job.cutting, first=step_from(first, self.fps)),
            start=max(first - before, 0),
            end=None if end == math.inf else end + _OVERRUN + after,
            threads=min(cores() // _CORES_A_DECODING_THREAD, _MOST_DECODING_THREADS) or 1,
        )
        decoded = decode_stream(run_pass, job, timeout=self.decoding.timeout) if in_worker else run_pass(job)
        describer = None
        with closing(cast(Generator, decoded)):
            for item in decoded:
                if isinstance(item, Opened):
                    describer = Describer(self.backbone)
                    yield item
                elif not describer:
                    raise vidsample.VideoError(cast(Path, job.source), cast(Unreadable, item).cause)
                else:
                    described = describer.finish() if isinstance(item, Unreadable) else describer.add(item)
                    yield from filter(None, (part_of(one, start, math.inf, self.fps) for one in described))
                    if isinstance(item, Unreadable):
                        raise DecoderLostError(item.cause)
        last = describer.finish() if describer else ()
        yield from filter(None, (part_of(one, start, math.inf, self.fps) for one in last))

    def _between(
        self, items: Items, subjects: list[str], start: float, end: float, progress: Progress | None
    ) -> Iterator[Chunk | Gap]:
        """The items from `start` to `end`. If the decoder is lost, the rest of that time is a gap."""
        duration, reached = None, dict.fromkeys(subjects, step_from(start, self.fps) / self.fps)
        with closing(items):
            try:
                for item in items:
                    if isinstance(item, Opened):
                        duration = item.duration
                    elif part := part_of(item, start, end, self.fps):
                        reached[part.subject] = part.end
                        yield part
                        if progress:
                            progress(min(reached.values()), duration)
            except DecoderLostError as error:
                for subject, time in reached.items():
                    rest = Gap(subject, time, max(duration or 0, time + self.step), str(error))
                    yield from filter(None, [part_of(rest, start, end, self.fps)])


def _fastest_precision(machine: Machine) -> Precision:
    """The machine's precision, or int8 where `auto` finds a CPU without bfloat16."""
    asked = str(machine.settings.precision)
    if asked == "int8" or (asked == "auto" and machine.dtype == torch.float32 and has_int8(machine.device)):
        return "int8"
    return cast(Precision, machine.precision)
