"""Sharing work among the cores and GPUs of one machine.

Each core gets a thread. Frames are decoded in other processes and torch runs without Python's lock, so the
threads seldom wait for each other, and all of them share one copy of the model for each device.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import cycle
from typing import Generic, Self, TypeVar

import torch

M = TypeVar("M")
J = TypeVar("J")
R = TypeVar("R")
F = TypeVar("F")

Advance = Callable[[float], object]  # takes the share of a job that has been done since its last call

AHEAD = 4  # jobs that are handed out for each worker, so that one slow job doesn't leave the others idle


def stepwise(advance: Advance, start: float, end: float | None) -> Callable[[float, float | None], None]:
    """Turns a watcher's progress, from `start` to `end` seconds, into shares of a job."""
    done = 0.0

    def progress(reached: float, duration: float | None) -> None:
        nonlocal done
        length = (end or duration or math.inf) - start
        share = min(max((reached - start) / length, done), 1) if length > 0 else done
        advance(share - done)
        done = share

    return progress


def submitted_ahead(submit: Callable[[J], F], jobs: Iterable[J], ahead: Callable[[], int]) -> Iterator[F]:
    """Yields `submit(job)` for each job in order, once `ahead()` later jobs have been submitted too."""
    waiting: deque[F] = deque()
    for job in jobs:
        waiting.append(submit(job))
        while len(waiting) > ahead():
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


class Threads(Generic[M]):
    """Runs jobs on this machine. Use it in a `with` block, at whose end the running jobs are stopped.

    Args:
        models: one for each device. The threads take them in turn.
        most: how many jobs there are, if few. The cores that they leave idle help with their networks.
    """

    def __init__(self, models: Sequence[M], most: int | None = None) -> None:
        self._cores = torch.get_num_threads()  # the physical cores, unless OMP_NUM_THREADS says otherwise
        self.size = max(self._cores, len(models))
        self.size = max(1, min(self.size, most or self.size))
        self._models, self._own = cycle(models), threading.local()
        self._stopped, self._lock = threading.Event(), threading.Lock()
        self._pool = ThreadPoolExecutor(self.size, initializer=self._start_thread)

    def map(
        self,
        function: Callable[[M, J, Advance], R],
        jobs: Iterable[J],
        progress: Callable[[J, float], object] | None = None,
    ) -> Iterator[tuple[J, R]]:
        """Yields each job with `function(model, job, advance)`, in order. `progress` hears each advance."""

        def run(job: J) -> tuple[J, R]:
            def advance(share: float) -> None:
                if self._stopped.is_set():
                    raise CancelledError
                if progress:
                    with self._lock:
                        progress(job, share)

            return job, function(self._own.model, job, advance)

        def submit(job: J) -> Future[tuple[J, R]]:
            return self._pool.submit(copy_context().run, run, job)

        return (future.result() for future in submitted_ahead(submit, jobs, lambda: AHEAD * self.size))

    def _start_thread(self) -> None:
        with self._lock:
            self._own.model = next(self._models)
            torch.get_num_threads()  # a thread's first call would undo the setting below
            torch.set_num_threads(max(1, self._cores // self.size))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)
        torch.set_num_threads(self._cores)  # new threads of the caller's would inherit the last setting
