"""Running the app: `runner annotate`."""

import secrets
import socket
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self, Unpack

import uvicorn

from runner.annotations.options import Reading
from runner.errors import UserError
from runner.review.server import HOST, make_app
from runner.review.watching import Box, Watching
from runner.review.workspace import Workspace


class App:
    """The app in which one marks, teaches, corrects and exports. It serves until `close` is called.

    Args:
        videos: files and folders. Those that the project lacks are added, and those that moved are found.
        project: the folder that keeps the work. It is made if it isn't there.
        annotations: files of marks or guesses to start from. `reading` are the options for reading them.
        rater: who is marking; by default the user's login name.
        model: "fast", which a new project starts with, "default" or "best".
        region, tracks: the subjects to watch, as for a `Recognizer`. The project remembers these and `model`.
        port: on 127.0.0.1; by default any that is free.

    Attributes:
        address: what to open in a browser. It holds the secret token.
        notes: what was left unused.
    """

    def __init__(
        self,
        videos: Sequence[str | Path] = (),
        *,
        project: str | Path,
        annotations: Sequence[str | Path] = (),
        rater: str | None = None,
        model: str | None = None,
        region: Box | Mapping[str, Box] | None = None,
        tracks: str | Path | None = None,
        port: int = 0,
        **reading: Unpack[Reading],
    ) -> None:
        regions = region if isinstance(region, Mapping) else {"": region} if region else {}
        watching = Watching(model or "", regions, tracks)
        try:
            listener = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            raise UserError(f"the port {port} can't be used ({error}); leave --port out") from error
        try:
            self.workspace = Workspace(Path(project), videos, annotations, rater, watching, reading)
        except BaseException:
            listener.close()
            raise
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        self.address, self.notes = f"http://{HOST}:{port}/{token}/", self.workspace.notes
        config = uvicorn.Config(
            make_app(self.workspace, token, port),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self.workspace.start()

    def wait(self) -> None:
        """Block until the app is closed, or Ctrl-C raises `KeyboardInterrupt`."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # on Windows, Ctrl-C doesn't interrupt a wait with no end

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
