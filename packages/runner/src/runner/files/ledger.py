"""Remembering which files fewmotion wrote, so that it replaces no others."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.files.digests import digest, file_digest
from runner.files.listing import contents as contents


@dataclass(frozen=True)
class Ledger:
    """Keeps, in `folder`, one small entry for each path that was written: its size, time and digest."""

    folder: Path

    def add(self, file: Path) -> None:
        """Notes that fewmotion wrote `file`, as it is now. A ledger that can't be written notes nothing."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._entry(file).write_text(json.dumps([_stamp(file), file_digest(file)]))

    def __contains__(self, file: Path) -> bool:
        """Whether fewmotion wrote `file`, and nobody has changed it since."""
        try:
            stamp, content = json.loads(self._entry(file).read_bytes())
            if stamp == _stamp(file):
                return True
            if not file.is_file() or content != file_digest(file):
                return False
        except (OSError, ValueError):
            return False
        self.add(file)  # it was only copied or touched, so its new time spares the next reading
        return True

    def _entry(self, file: Path) -> Path:
        return self.folder / digest(str(file))


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ino]
