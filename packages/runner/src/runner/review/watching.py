"""The options of the model that watches a project's videos."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from motionexcite.streams.presets import STREAMS
from runner.errors import UserError, some

Box = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the picture

DEFAULT_MODEL = "fast"  # the one that keeps ahead of a person who marks, on any laptop


@dataclass(frozen=True)
class Watching:
    """What is left empty stays as the project has it.

    Attributes:
        model: "fast", "default" or "best".
        regions: the part of the picture that each subject is in, by name. The name "" is for a single one.
        tracks: a file or a folder of tracks, which give a subject each.
    """

    model: str = ""
    regions: Mapping[str, Box] = field(default_factory=dict)
    tracks: str | Path | None = None

    def over(self, stored: Mapping[str, Any]) -> Self:
        """These options, with the `stored` ones where none is given."""
        subjects = asdict(self) if self.regions or self.tracks else stored
        regions = {name: tuple(box) for name, box in subjects.get("regions", {}).items()}
        tracks = subjects.get("tracks") and str(Path(subjects["tracks"]).expanduser().resolve())
        return type(self)(self.model or stored.get("model", DEFAULT_MODEL), regions, tracks)

    def check(self) -> None:
        """Raise `UserError` for what no video could be watched with."""
        if self.model and self.model not in STREAMS:
            raise UserError(f"--model must be one of {some(STREAMS)} here, not {self.model!r}")
        if self.tracks and not Path(self.tracks).expanduser().exists():
            raise UserError(f"there are no tracks {self.tracks}")
