"""Options that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

from typer import Option

from runner.errors import UserError


class Decoder(StrEnum):
    pyav = "pyav"
    decord = "decord"


class UnmarkedTime(StrEnum):
    skip = "skip"
    background = "background"


_PANEL = "Hardware"
_READING = "Reading annotations"

Json = Annotated[bool, Option("--json", help="Print JSON alone.")]
Splits = Annotated[str | None, Option(metavar="DIR|NAME", help="A folder of lists, `ucf101` or `hmdb51`.")]
Fold = Annotated[int | None, Option(help="Which numbered lists to use; by default the lowest.")]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME|PATH",
        help="`default`, `fast`, `best`, `resnet50-prototypes`, a Hugging Face model, or one that you saved.",
    ),
]
Head = Annotated[
    str | None,
    Option(help="Replaces the model's head: `ridge`, `prototypes`, `otam`, `bimhm` or `module:Class`."),
]
Skip = Annotated[bool, Option("--skip-unreadable", help="Leave out unreadable clips, and say how many.")]
SkipMissing = Annotated[
    bool, Option("--skip-missing", help="Leave out listed videos that aren't there, and say how many.")
]
AllowLeaks = Annotated[
    bool, Option("--allow-leaks", help="Keep test clips whose source is also in training, and say so.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an output that fewmotion didn't write.")]
Unmarked = Annotated[
    UnmarkedTime | None,
    Option(help="Take unmarked time for `background`, or `skip` it, whatever the file says was watched."),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="LABEL", help="Leave out this label and its time. It may be repeated.")
]
Only = Annotated[
    list[str] | None,
    Option(metavar="LABEL", help="Take this label, with the others as background. It may be repeated."),
]
VideoFolder = Annotated[
    str | None,
    Option(metavar="DIR", help="Where the videos of a file are, if not beside it.", rich_help_panel=_READING),
]
Fps = Annotated[
    float | None, Option(help="The frame rate of annotations that count frames.", rich_help_panel=_READING)
]
Tier = Annotated[
    list[str] | None,
    Option(
        "--tier",
        metavar="NAME",
        help="The tier, sheet, subject, rater or observation to read. It may be repeated, and hold `*`.",
        rich_help_panel=_READING,
    ),
]
Video = Annotated[
    str | None,
    Option("--video", metavar="FILE", help="The video, if the file names none.", rich_help_panel=_READING),
]
Column = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="NAME=HEADING",
        help="A column with an unusual heading, such as `label=type`. It may be repeated.",
        rich_help_panel=_READING,
    ),
]
Length = Annotated[
    list[str] | None,
    Option(
        "--length",
        metavar="VIDEO=SECONDS",
        help="For a BORIS export whose times run on across videos. It may be repeated.",
        rich_help_panel=_READING,
    ),
]
Unlabelled = Annotated[
    str | None,
    Option(metavar="DIR", help="Clips of the same actions that have no labels, to learn from too."),
]
Decode = Annotated[Decoder | None, Option("--decoder", help="By default `pyav`.", rich_help_panel=_PANEL)]
Device = Annotated[
    str | None, Option(help="`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.", rich_help_panel=_PANEL)
]
Precision = Annotated[
    str | None, Option(help="`auto`, `float32`, `bfloat16`, `float16` or `int8`.", rich_help_panel=_PANEL)
]

_READING_OPTIONS = {
    "fps": Fps,
    "tiers": Tier,
    "video": Video,
    "columns": Column,
    "video_folder": VideoFolder,
    "lengths": Length,
}


def reads_annotations(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options for reading annotations. It takes them as one keyword, `reading`.

    That is a `runner.annotations.Reading` of the options that were given.
    """

    @wraps(command)
    def with_options(**given: Any) -> None:
        reading = {name: value for name in _READING_OPTIONS if (value := given.pop(name, None)) is not None}
        for name, parse in (("columns", _column), ("lengths", _length)):
            if name in reading:
                reading[name] = dict(map(parse, reading[name]))
        command(**given, reading=reading)

    signature = inspect.signature(command)
    own = [one for one in signature.parameters.values() if one.name != "reading"]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _READING_OPTIONS.items()
    ]
    with_options.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    with_options.__annotations__ = {one.name: one.annotation for one in (*own, *shared)}
    return with_options


def _column(option: str) -> tuple[str, object]:
    name, _, heading = option.partition("=")
    if not (name.strip() and heading.strip()):
        raise UserError(f"--column takes a name and a heading, such as label=type, got {option!r}")
    return name.strip(), heading.strip()


def _length(option: str) -> tuple[str, object]:
    video, _, seconds = option.rpartition("=")
    if not (video and seconds.replace(".", "", 1).isdecimal() and float(seconds) > 0):
        raise UserError(f"--length takes a video and its seconds, such as day1.mp4=179.96, got {option!r}")
    return video, float(seconds)
