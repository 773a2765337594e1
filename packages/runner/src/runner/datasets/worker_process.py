"""A Python process that runs the functions it is sent, and the handle through which its parent talks to it.

It is started afresh on every platform, rather than by `multiprocessing`. So it never runs the caller's script
again, imports only what its jobs need (no torch), and may be started from a thread or from a pool's worker.
"""

import inspect
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from pathlib import Path
from typing import IO, Any

_PIPE_BYTES = 2**20  # the most that Linux allows by default; frames cross in fewer system calls
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as worker; worker.serve()"

_replies: IO[bytes] | None = None  # in a worker, the pipe to its parent


class WorkerLostError(Exception):
    """The worker crashed or made no progress, and has been ended. The message says which."""


class Worker:
    """A worker process, as its parent sees it. It runs one job at a time."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *(str(Path(entry).absolute()) for entry in sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(sys.executable).parent,  # on Windows, a process's current folder can't be renamed
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # or NumPy starts a thread for each core
            pipesize=_PIPE_BYTES,
        )
        self._timed_out = False
        self.busy = False  # whether a job was begun and not seen to its end

    def run(self, function: Callable[[Any], Any], job: object, timeout: float) -> Iterator[Any]:
        """Yields what `function(job)` yields in the worker or, if it is no generator, its one result.

        What it raises is raised here. `WorkerLostError` is raised if the worker dies, or if `timeout` seconds
        pass with no result and no call of `still_working`.
        """
        request = pickle.dumps((function, job, Path.cwd()))
        self.busy = True
        with suppress(OSError, ValueError):  # if the worker is gone, `_reply` says why
            _send(self._process.stdin, request)
        while (reply := self._reply(timeout))[0] != "end":
            if reply[0] == "item":
                yield reply[1]
        self.busy = False
        if error := reply[1]:
            raise error

    @property
    def is_free(self) -> bool:
        """Whether it can take another job."""
        return not self.busy and self._process.poll() is None

    def kill(self) -> None:
        """Ends the process at once, from any thread."""
        self._process.kill()

    def close(self) -> None:
        """Ends the process, and waits until it has let go of its files."""
        self.kill()
        with suppress(OSError), self._process:
            pass

    def _reply(self, timeout: float) -> tuple[str, Any]:
        assert self._process.stdout
        watchdog = threading.Timer(min(timeout, threading.TIMEOUT_MAX), self._time_out)
        watchdog.daemon = True
        watchdog.start()
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self._process.wait()
            cause = (
                f"gave no answer in {timeout:g} s" if self._timed_out else f"crashed with exit code {code}"
            )
            raise WorkerLostError(cause) from None
        finally:
            watchdog.cancel()

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()


def still_working() -> None:
    """Called by a long job whenever it makes progress, to restart its timeout. Elsewhere it does nothing."""
    if _replies:
        _send(_replies, ("progress", None))


def serve() -> None:
    """The worker's main loop. It ends as soon as its parent does, even in the middle of a job."""
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    requests, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard_stream in (0, 1):  # so that no library reads or writes the two pipes
        os.dup2(nowhere, standard_stream)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            _send(_replies, ("end", _answer(inbox.get())))
    os._exit(0)


def _answer(request: bytes) -> Exception | None:
    """Runs one job and sends its results. Returns the error that it raised, if any."""
    try:
        function, job, folder = pickle.loads(request)
        with chdir(folder):
            result = function(job)
            for item in result if inspect.isgenerator(result) else [result]:
                _send(_replies, ("item", item))
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        traceback.clear_frames(error.__traceback__)  # they may hold an open video
        return error
    return None


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[bytes]") -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    os._exit(0)


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pickle.dump(message, pipe, protocol=5)  # which writes an array's memory without a copy
    pipe.flush()
