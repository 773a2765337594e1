"""Loading samples ahead of the training step, in as many processes as shared memory allows."""

import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from torch.utils.data import DataLoader, Dataset

from runner.machine import Machine
from runner.notes import Note
from runner.progress import say
from runner.training.task import Sample

SHARED_MEMORY = Path("/dev/shm")  # on Linux, where workers hand their samples over
_HELD_BY_A_WORKER = 3  # two samples that wait, and the one in use


def load_samples(samples: Dataset[Sample], steps: range, parts: range, machine: Machine) -> Iterator[Sample]:
    """Yields `samples[step, part]` for each of the `parts` of each of the `steps`, in that order."""
    workers = machine.loader_workers
    if workers and SHARED_MEMORY.is_dir():
        free = shutil.disk_usage(SHARED_MEMORY).free
        each = _HELD_BY_A_WORKER * samples[0, 0].clips.nbytes * machine.settings.processes
        if free < workers * each:
            text = (
                f"{SHARED_MEMORY} has {free / 1e6:.0f} MB free, so {free // each} workers load the clips in "
                f"place of {workers}. {workers * each / 1e6:.0f} MB would be faster (Docker: --shm-size)."
            )
            say(Note("little-shared-memory", text))
            workers = free // each
    order, pinned = product(steps, parts), machine.device.type == "cuda"
    return iter(DataLoader(samples, None, sampler=order, num_workers=workers, pin_memory=pinned))
