"""The results of a run that hasn't ended, so that it can go on after a kill.

The journal lies beside the output, as OUTPUT.unfinished. Its first line names the job, and each further line
holds one video's record as JSON.
"""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

import vidsample
from runner.annotations.record import Record
from runner.datasets.clips import Clip
from runner.errors import UserError
from runner.files import digest
from runner.notes import Note
from runner.progress import say

FORMAT = 1
_KIND = "fewmotion's unfinished run"


class Journal:
    """The records that `job` has made for `output` so far. Those of another job are discarded."""

    def __init__(self, output: Path, job: str) -> None:
        self.path = output.with_name(f"{output.name}.unfinished")
        self._header = json.dumps({"kind": _KIND, "format": FORMAT, "job": job})
        self._records: dict[str, Record] = {}
        first, *lines = self.path.read_bytes().split(b"\n") if self.path.exists() else [b""]
        if first and _KIND.encode() not in first:
            raise UserError(f"{self.path} is in the way, and fewmotion didn't write it; move it away")
        if first != self._header.encode():
            if first:
                say(
                    Note(
                        "other-run", f"{self.path} is of another recogniser or other options, so is not used."
                    )
                )
            self.delete()
            return
        adapter = TypeAdapter(Record)
        for line in lines:
            with suppress(ValueError):  # a kill may have cut the line short
                key, record = json.loads(line)
                self._records[key] = adapter.validate_python(record)

    def find(self, video: Clip) -> Record | None:
        """The video's record, if it has one and hasn't changed since."""
        return self._records.get(_key(video)) if self._records else None

    def add(self, video: Clip, record: Record) -> None:
        """Notes a video's record. It is on the disk when this returns."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(f"{'' if file.tell() else self._header}\n{json.dumps([_key(video), asdict(record)])}")
            file.flush()
            os.fsync(file.fileno())

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)


def _key(video: Clip) -> str:
    """A video's name, size and time of change, which unlike its inode are alike on every machine."""
    facts = []
    with suppress(OSError):
        files = vidsample.frame_files(video.path) if video.path.is_dir() else [video.path]
        facts = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, files)]
    return digest(video.name, facts)
