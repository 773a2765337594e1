"""The options of the model that watches a project's videos."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from runner.errors import UserError, some
from runner.files import digest
from runner.files.home import expand_home

Box = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the picture

_MODELS = ("fast", "default", "best")  # those that describe a recording step by step
DEFAULT_MODEL = "fast"  # the one that keeps ahead of a person who marks, on any laptop


@dataclass(frozen=True)
class Watching:
    """What is left empty stays as the project has it.

    Attributes:
        model: "fast", "default" or "best".
        regions: the part of the picture that each subject is in, by name. The name "" is for a single one.
        tracks: a file or a folder of tracks, which give a subject each.
        zoom: how much of the picture follows a small subject. It is measured once, before watching.
    """

    model: str = ""
    regions: Mapping[str, Box] = field(default_factory=dict)
    tracks: str | Path | None = None
    zoom: float | None = None

    @property
    def key(self) -> str:
        """Changes with any option that the user gives."""
        return digest(self.model, self.regions, self.tracks and str(self.tracks))

    def over(self, stored: Mapping[str, Any]) -> Self:
        """These options, with the `stored` ones where none is given."""
        subjects = asdict(self) if self.regions or self.tracks else stored
        regions = {name: tuple(box) for name, box in subjects.get("regions", {}).items()}
        tracks = subjects.get("tracks") and str(expand_home(subjects["tracks"]).resolve())
        is_same = digest(regions, tracks) == digest(stored.get("regions"), stored.get("tracks"))
        model = self.model or stored.get("model", DEFAULT_MODEL)
        return type(self)(model, regions, tracks, stored.get("zoom") if is_same else None)

    def check(self) -> None:
        """Raise `UserError` for what no video could be watched with."""
        if self.model and self.model not in _MODELS:
            raise UserError(f"--model must be one of {some(_MODELS)} here, not {self.model!r}")
        if self.tracks and not expand_home(self.tracks).exists():
            raise UserError(f"there are no tracks {self.tracks}")
