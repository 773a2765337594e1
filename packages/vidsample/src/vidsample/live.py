"""Sources that can be read only once, as they come: pipes, and the addresses of cameras and servers."""

import os
from dataclasses import dataclass
from typing import IO
from urllib.parse import urlsplit

# For each kind of address, FFmpeg's protocols that carry it. `file` is not among them.
PROTOCOLS = {
    "http": "http,tcp",
    "https": "https,tls,tcp",
    "rtmp": "rtmp,tcp",
    "rtmps": "rtmps,tls,tcp",
    "rtsp": "tcp",
    "rtsps": "tls,tcp",
    "tcp": "tcp",
    "udp": "udp",
}


@dataclass(frozen=True, repr=False)
class Live:
    """A source for `read_stream` that is read as it comes. Only through this is an address ever opened.

    An address that drops gives a `Gap` at once, and another for the rest of the time that it was away.

    Attributes:
        source: An address such as "rtsp://camera/stream", a binary file object such as `sys.stdin.buffer`,
            or the `Path` of a named pipe.
        timeout: The seconds without data after which an address counts as dropped.
        patience: The seconds for which an address that dropped is tried again.
    """

    source: str | os.PathLike[str] | IO[bytes]
    timeout: float = 10
    patience: float = 30

    def __post_init__(self) -> None:
        if isinstance(self.source, str) and not self.is_address(self.source):
            *others, last = (f"{scheme}://" for scheme in PROTOCOLS)
            raise ValueError(f"an address must start with {', '.join(others)} or {last}, got {self.name!r}")
        if not (self.timeout > 0 and self.patience >= 0):
            raise ValueError(
                f"timeout must be above 0, and patience 0 or more; got {self.timeout} and {self.patience}"
            )

    @staticmethod
    def is_address(text: str) -> bool:
        """Return whether `text` is an address of a kind that can be read."""
        scheme, separator, _ = text.partition("://")
        return bool(separator) and scheme in PROTOCOLS

    @property
    def name(self) -> str:
        """What messages call it. An address loses its user, password and query, which may be secret."""
        if isinstance(self.source, str):
            parts = urlsplit(self.source)
            return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
        return os.fspath(self.source) if isinstance(self.source, os.PathLike) else "<pipe>"

    def __repr__(self) -> str:
        return f"Live({self.name!r})"
