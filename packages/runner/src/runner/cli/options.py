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
        metavar="NAME|PATH", help="`default`, `fast`, `resnet50-prototypes`, `timm/NAME` or a trained model."
    ),
]
Head = Annotated[
    str | None,
    Option(help="Replaces the model's head: `ridge`, `prototypes`, `otam`, `bimhm` or `module:Class`."),
]
Skip = Annotated[bool, Option("--skip-unreadable", help="Leave out unreadable clips, and say how many.")]
Decode = Annotated[Decoder | None, Option("--decoder", help="By default `pyav`.", rich_help_panel=_PANEL)]
Device = Annotated[
    str | None, Option(help="`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.", rich_help_panel=_PANEL)
]
Precision = Annotated[
    str | None, Option(help="`auto`, `float32`, `bfloat16` or `float16`.", rich_help_panel=_PANEL)
]
