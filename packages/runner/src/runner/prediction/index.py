"""What a saved recogniser says of itself: recognizer.json and labels.json. Reading them needs no torch."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from runner.annotations.record import Record
from runner.datasets.clips import Region
from runner.errors import UserError
from runner.files import file_digest
from runner.models.names import RECOGNIZER
from runner.params import read_stored
from runner.prediction.records import Report
from runner.prediction.settings import Selection

FORMAT = 2
LABELS = "labels.json"
_CLIP_FEATURES_OF_FORMAT_1 = 1


class ExampleIndex(BaseModel):
    """The examples by which whole clips are labelled. Their features are in support.safetensors."""

    names: list[str]
    videos: list[str] = []  # the digest of each one's file
    knows_sources: bool
    pooled: bool = False  # whether their features are means over a stream, and not a clip backbone's
    zoom: float = 1  # of that stream
    background: str | None = None  # the label of those that show no action
    words: str | None = None  # the model that read the classes' names, if they count
    descriptions: dict[str, str] = {}  # what it read in place of a class's name


class Index(BaseModel):
    """recognizer.json. One of format 1 is upgraded as it is read."""

    format: int = FORMAT
    release: str = ""  # of fewmotion, that wrote it
    classes: list[str]
    cyclic: list[str] = []  # the classes whose events get a number of cycles
    examples: ExampleIndex | None  # None with a single class and no background
    usual_length: float  # of an example, in seconds
    regions: dict[str, Region] = {}
    clip_region: Region | None = None  # the part of trimmed examples that was looked at
    zoom: float = 1  # the side of the box that follows a small subject, as a fraction of the picture's
    tracked: bool = False  # whether it learned from animals that were cut out along their tracks
    selection: Selection = Selection()
    clip_features: int  # the version of the clip backbone's features
    stream: dict[str, Any] | None = None  # `Watcher.spec`, unless it watches through windows
    report: Report
    files: dict[str, str]  # the digest of each other file; format 1 has those of the tensors alone

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The index of a saved recogniser, whose files must all be the ones that it was saved with."""
        index = read_stored(cls, folder / RECOGNIZER, FORMAT)
        for name, digest in index.files.items():
            if not (folder / name).is_file() or file_digest(folder / name) != digest:
                raise UserError(
                    f"{folder / name} is missing or damaged, or is another recogniser's; "
                    "copy the recogniser's folder whole"
                )
        return index

    @property
    def stream_name(self) -> str | None:
        return self.stream.get("stream") if self.stream else None

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or given.get("format") != 1:
            return given
        examples = {"names": given.get("examples"), "knows_sources": given.get("knows_sources")}
        return {
            **given,
            "format": FORMAT,
            "examples": examples if examples["names"] else None,
            "regions": {"": given["region"]} if given.get("region") else {},
            "clip_features": _CLIP_FEATURES_OF_FORMAT_1,
            "files": given.get("tensors"),
        }


class Labels(BaseModel):
    """labels.json: the record of each marked recording and the label of each clip, by the video's digest."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    format: int = 1
    recordings: dict[str, Record] = {}
    clips: dict[str, str] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Those of a saved recogniser. One of format 1 has none."""
        return read_stored(cls, folder / LABELS, 1) if (folder / LABELS).exists() else cls()

    def without(self, digests: Collection[str]) -> Self:
        return self.model_construct(
            recordings={key: record for key, record in self.recordings.items() if key not in digests},
            clips={key: label for key, label in self.clips.items() if key not in digests},
        )

    def counts(self) -> Counter[str]:
        """How many examples each label has."""
        marks = (mark.label for record in self.recordings.values() for mark in record.marks)
        return Counter([*self.clips.values(), *marks])
