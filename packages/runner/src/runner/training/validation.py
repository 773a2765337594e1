"""Running a network in training over the validation clips."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from fewshot import Features
from fewshot.features import apply, parts, stack
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.errors import UserError
from runner.machine import Machine
from runner.models.encoder import Encoder


def encode_prepared(
    network: nn.Module, clips: Sequence[Clip], store: FrameStore, machine: Machine
) -> Features:
    """The network's output for each clip, on the device. Processes share the clips."""
    encoder = Encoder(network, store.input, machine)
    starts = range(0, len(clips), encoder.batch)
    own = {
        start: encoder(np.stack([store.read(clip) for clip in clips[start : start + encoder.batch]]))
        for start in starts[machine.rank :: machine.world]
    }
    every = {start: batch for share in machine.gather(own) for start, batch in share.items()}
    outputs = stack([every[start] for start in starts])
    if not all(part.isfinite().all() for part in parts(outputs)):
        raise UserError("the network's output is no longer finite. Lower `lr`, or set precision to float32")
    return apply(lambda part: part.to(machine.device), outputs)
