"""Decoding in other processes, so that a decoder that hangs or crashes costs one file."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from multiprocessing import get_context, parent_process
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool

from runner.errors import UserError, listing
from runner.params import Decoding

J = TypeVar("J")
R = TypeVar("R")

# Forked workers start at once, and don't run the caller's script again.
_CONTEXT: Any = get_context("fork" if sys.platform == "linux" else "spawn")


@dataclass(frozen=True)
class Unreadable:
    """Stands in the place of a clip's result, and says why there is none."""

    cause: str


def refuse_unreadable(causes: Mapping[str, str], decoding: Decoding) -> None:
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
    """
    if not jobs:
        return
    workers = min(cores() if workers is None else max(1, workers), len(jobs))
    pool = ProcessPool(workers, context=_CONTEXT, initializer=_end_with_parent)
    waiting: deque[Future[R]] = deque()
    try:
        for job in jobs:
            waiting.append(pool.schedule(function, args=[job], timeout=timeout))
            if len(waiting) > ahead * workers:
                yield _outcome(waiting.popleft(), timeout)
        while waiting:
            yield _outcome(waiting.popleft(), timeout)
    finally:
        pool.stop()
        pool.join()


def _outcome(future: "Future[R]", timeout: float) -> R | Unreadable:
    from vidsample import VideoError

    try:
        return future.result()
    except VideoError as error:
        return Unreadable(error.cause)
    except TimeoutError:
        return Unreadable(f"the decoder gave no answer in {timeout:g} s")
    except ProcessExpired as error:
        return Unreadable(f"the decoder crashed with exit code {error.exitcode}")


def _end_with_parent() -> None:
    """A worker whose parent was killed would otherwise wait for jobs for ever."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
