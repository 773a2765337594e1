"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

from typer import Option


class Decoder(StrEnum):
    pyav = "pyav"
    decord = "decord"


_PANEL = "Hardware"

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
VideoFolder = Annotated[
    str | None, Option(metavar="DIR", help="Where the videos of a list are, if not beside it.")
]
Fps = Annotated[float | None, Option(help="The frame rate of annotations that count frames.")]
Tier = Annotated[
    list[str] | None,
    Option(
        "--tier",
        metavar="NAME",
        help="An ELAN tier or BORIS subject to read. It may be repeated, and hold `*`.",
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
    str | None, Option(help="`auto`, `float32`, `bfloat16` or `float16`.", rich_help_panel=_PANEL)
]
