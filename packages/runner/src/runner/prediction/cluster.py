"""Running jobs on the workers of a Dask scheduler."""

import pickle
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, Self

import runner
from runner.errors import UserError
from runner.notes import Note
from runner.prediction.threads import AHEAD, Advance, J, M, R, submitted_ahead
from runner.progress import say

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2  # workers come and go, as Slurm's jobs start and end
_loading = threading.Lock()


def connect(address: str) -> "Client":
    """A client of the scheduler at `address`, such as tcp://node1:8786. The caller closes it."""
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError('a cluster needs Dask: install it with pip install ".[cluster]"') from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"no Dask scheduler answers at {address} ({error}). Give the address that the scheduler printed "
            "as it started, such as tcp://node1:8786"
        ) from error


class Cluster(Generic[M]):
    """Runs jobs on a Dask cluster, as `Threads` does on one machine. Use it in a `with` block.

    Args:
        model: is pickled once, and loaded once by each worker.
    """

    def __init__(self, address: str, model: M) -> None:
        self._address, self._pickled = address, pickle.dumps(model)
        self._threads, self._counted = 0, -float("inf")

    def __enter__(self) -> Self:
        self._client = connect(self._address)
        # A task, unlike scattered data, is run again if the worker that holds its result is lost.
        self._model = self._client.submit(bytes, self._pickled)
        if not self._client.nthreads():
            say(Note("no-workers", f"The scheduler at {self._address} has no workers yet. Waiting for one."))
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def map(
        self,
        function: Callable[[M, J, Advance], R],
        jobs: Iterable[J],
        progress: Callable[[J, float], object] | None = None,
    ) -> Iterator[tuple[J, R | str]]:
        """Yields each job with `function(model, job, advance)`, in order. `progress` hears as each ends.

        A job whose worker ends is run again elsewhere. If that goes on happening, its result is the cause.
        """

        def submit(job: J) -> tuple[J, Any]:
            # As bytes, the job passes through the scheduler unopened, which so needs no fewmotion.
            call = pickle.dumps((function, job))
            return job, self._client.submit(_on_worker(), runner.__version__, self._model, call, pure=False)

        with self._connection():
            for job, future in submitted_ahead(submit, jobs, lambda: AHEAD * self.size):
                result = self._result(future)
                if progress:
                    progress(job, 1)
                yield job, result

    @contextmanager
    def _connection(self) -> Iterator[None]:
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        try:
            yield
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise UserError(f"the connection to the scheduler at {self._address} was lost") from error

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            version, outcome = future.result()
        except KilledWorker as error:
            return f"{error.allowed_failures + 1} workers ended while they watched it"
        if version != runner.__version__:
            own = f"fewmotion {version}" if version else "an older fewmotion or none"
            raise UserError(
                f"the worker on {outcome} has {own}, and this machine has {runner.__version__}. "
                "Install the same version on all of them"
            )
        result = pickle.loads(outcome)
        if isinstance(result, UserError):
            raise result
        return result

    @property
    def size(self) -> int:
        """How many jobs the workers can run at once, and at least 1."""
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            with suppress(OSError):  # if the scheduler is gone, the next result says so
                self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return max(self._threads, 1)


def _on_worker() -> Callable[[str, bytes, bytes], tuple[str | None, Any]]:
    """The task. It is a local function, so Dask sends its code, and a worker of any version can answer."""

    def fewmotion(wanted: str, model: bytes, call: bytes) -> tuple[str | None, Any]:
        import importlib.util
        import socket

        installed = importlib.util.find_spec("runner") and importlib.import_module("runner")
        if (version := getattr(installed, "__version__", None)) != wanted:
            return version, socket.gethostname()
        return version, importlib.import_module("runner.prediction.cluster").run_job(model, call)

    return fewmotion


def run_job(model: bytes, call: bytes) -> bytes:
    """On a worker: the pickled result of a pickled function and job, or the `UserError` that it raised."""
    function, job = pickle.loads(call)
    try:
        with _loading:
            loaded = _loaded(model)
        return pickle.dumps(function(loaded, job, lambda _: None))
    except UserError as error:  # raised, it would also fill the logs with its traceback
        return pickle.dumps(error)


@lru_cache(maxsize=1)
def _loaded(model: bytes) -> Any:
    return pickle.loads(model)
