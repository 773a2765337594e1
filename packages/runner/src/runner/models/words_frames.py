"""SigLIP 2's vectors of a recording's frames, two a second, through the cache. They serve any text."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.workers import Unreadable, decode_stream
from runner.models.streaming_cache import DecoderLostError, Items, StreamCache
from runner.models.streaming_chunks import Chunk
from runner.models.streaming_frames import WHOLE, Crops, Cutting, Gap, Opened, Pass, run_pass

if TYPE_CHECKING:
    from runner.models.words import WordModel

FPS = 2  # frames a second: a fall, which takes one second, is seen twice
_VERSION = 1  # rises with any change to the frames that a video gives


def watch_words(model: "WordModel", video: Clip) -> Iterator[Opened | Chunk | Gap]:
    """The whole video's chunks, with the descriptor `words` (frames, D), and its gaps, in order of time.

    `Opened` items tell its expected length. Only the clip's region is looked at.

    Raises:
        vidsample.VideoError: if the video can't be opened, or the decoder crashes or hangs.
    """
    cache = StreamCache(model.cache("word-frames", _VERSION, FPS, video.region), video, [""], FPS)
    try:
        yield from cache.items(0, math.inf, partial(_compute, model, video))
    except DecoderLostError as error:
        raise vidsample.VideoError(video.path, str(error)) from error


def _compute(model: "WordModel", video: Clip, start: float, _end: float) -> Items:
    encoder = model.embedder.encoder
    (wanted,) = encoder.inputs
    cutting = Cutting(FPS, wanted.size, wanted.count * encoder.batch, {"": video.region or WHOLE})
    decoded = decode_stream(
        run_pass, Pass(video.path, cutting, start), timeout=model.embedder.decoding.timeout
    )
    with closing(cast(Any, decoded)):
        for item in decoded:
            if isinstance(item, Unreadable):
                raise DecoderLostError(item.cause)
            if isinstance(item, Crops):
                # The backbone takes clips, but describes each frame alone. The last clip is filled up.
                clips = math.ceil(len(item.frames) / wanted.count)
                padded = np.resize(item.frames, (clips, wanted.count, *item.frames.shape[1:]))
                words = cast(dict, encoder(padded))["words"].flatten(0, 1)[: len(item.frames)]
                # Rounded as the cache rounds them, so that a second search ranks exactly as the first.
                yield Chunk("", item.first / FPS, item.end, {"words": words.half().float()})
            else:
                yield item
