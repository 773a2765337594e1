"""Decoding in other processes, so that a decoder that hangs or crashes costs one file.

Workers are started when they are first needed, and serve every later call of this process. A job's function
and its argument are pickled: the function must be importable, and neither may bring torch with it.
"""

import atexit
import os
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from runner.datasets.worker_process import Worker, WorkerLostError
from runner.errors import UserError, listing

if TYPE_CHECKING:
    from runner.params import Decoding

J = TypeVar("J")
R = TypeVar("R")

_RELEASE_SECONDS = 60  # for a worker to close its files
_END = object()

_free: dict[int, list[Worker]] = defaultdict(list)  # by parent, since a forked copy can't use its parent's
_kept: dict[Hashable, Any] = {}  # in a worker, the one file of `kept_open`, by how it was opened


@dataclass(frozen=True)
class Unreadable:
    """Stands in the place of a clip's result, and says why there is none."""

    cause: str


def refuse_unreadable(causes: Mapping[str, str], decoding: "Decoding") -> None:
    """Raises `UserError` that lists these clips (name -> cause), unless `decoding` skips unreadable ones."""
    if causes and not decoding.skip_unreadable:
        raise UserError(
            f"these clips can't be read:{listing(causes)}\n"
            "Mend or remove them, or leave them out with `skip_unreadable: true` or --skip-unreadable"
        )


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def decode_each(
    function: Callable[[J], R],
    jobs: Sequence[J],
    *,
    timeout: float,
    workers: int | None = None,
    ahead: int = 4,
) -> Iterator[R | Unreadable]:
    """Yields `function(job)` for each job in order, or `Unreadable` if it fails, crashes or times out.

    By default there is a worker for each core. Each works at most `ahead` jobs ahead, which bounds memory.
    `timeout` is the seconds that a job may go without a result or a call of `still_working`.
    """
    if not jobs:
        return
    count = min(cores() if workers is None else max(1, workers), len(jobs))
    waiting: deque[Future[list[R | Unreadable]]] = deque()
    with _Crew(count, timeout) as crew:
        for job in jobs:
            waiting.append(crew.threads.submit(list, crew.run(function, job)))
            if len(waiting) > ahead * count:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def decode_stream(
    generator: Callable[[J], Iterator[R]], job: J, *, timeout: float, ahead: int = 4
) -> Iterator[R | Unreadable]:
    """Yields what `generator(job)` yields in one worker, which stays at most `ahead` items ahead.

    If it fails, crashes or yields nothing for `timeout` seconds, the last item is an `Unreadable`.
    """
    with _Crew(1, timeout) as crew:
        items = crew.run(generator, job)
        waiting = deque(crew.threads.submit(next, items, _END) for _ in range(ahead))
        while (item := waiting.popleft().result()) is not _END:
            waiting.append(crew.threads.submit(next, items, _END))
            yield item  # type: ignore[misc]


def kept_open(opener: Callable[..., R], *arguments: Hashable) -> R:
    """`opener(*arguments)`, such as a video, which a worker keeps open in case its next job wants the same.

    It is closed when the call of `decode_each` ends: on Windows, an open file can't be moved or deleted.
    """
    if (key := (opener, arguments)) not in _kept:
        _close_kept(None)
        _kept[key] = opener(*arguments)
    return _kept[key]


class _Crew:
    """The workers that one call has borrowed, each with a thread that waits for its replies."""

    def __init__(self, count: int, timeout: float) -> None:
        self.threads = ThreadPoolExecutor(count)
        self._timeout = timeout
        self._borrowed: list[Worker] = []
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._lock, self._ended = threading.Lock(), False

    def run(self, function: Callable[[Any], Any], job: object) -> Iterator[Any]:
        """Yields the job's results. A video's error or a lost worker ends them with an `Unreadable`."""
        from vidsample import VideoError

        if not (worker := self._borrow()):
            return
        try:
            yield from worker.run(function, job, self._timeout)
        except VideoError as error:
            yield Unreadable(error.cause)
        except WorkerLostError as error:
            yield Unreadable(f"the decoder {error}")
        if worker.is_free:
            self._idle.put(worker)

    def _borrow(self) -> Worker | None:
        with self._lock:
            if self._ended:
                return None
            with suppress(queue.Empty):
                return self._idle.get_nowait()
            self._borrowed.append(worker := _free_worker())
            return worker

    def __enter__(self) -> "_Crew":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._ended = True
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._borrowed:
            if worker.busy:  # the caller stopped early
                worker.kill()
        self.threads.shutdown()
        for worker in self._borrowed:
            _hand_back(worker)


def _free_worker() -> Worker:
    """A living worker that no call has borrowed, or else a new one."""
    with suppress(IndexError):
        while not (worker := _free[os.getpid()].pop()).is_free:
            worker.close()
        return worker
    return Worker()


def _hand_back(worker: Worker) -> None:
    if worker.is_free:
        with suppress(WorkerLostError, FileNotFoundError):
            list(worker.run(_close_kept, None, _RELEASE_SECONDS))
            _free[os.getpid()].append(worker)
            return
    worker.close()


def _close_kept(_: None) -> None:
    if _kept:
        _kept.popitem()[1].close()


@atexit.register
def end_workers() -> None:
    """Ends the workers that are waiting for work. Later calls start new ones."""
    for worker in _free.pop(os.getpid(), []):
        worker.close()
