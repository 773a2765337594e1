"""The command that searches recordings by a sentence."""

import json
import os
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from runner.cli import options
from runner.errors import UserError
from runner.files.home import expand_home

if TYPE_CHECKING:
    from runner.prediction.search import Hits


def search(
    text: Annotated[
        str, Argument(metavar="TEXT", help='What can be seen, in quotes: "a person falls over".')
    ],
    videos: Annotated[list[str], Argument(metavar="VIDEO_OR_FOLDER...", help="The recordings to search.")],
    top: Annotated[int, Option(min=1, help="How many stretches to give, of all videos together.")] = 10,
    label: Annotated[str | None, Option(help="The events' label; by default the text.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the stretches as unreviewed events.")
    ] = None,
    region: Annotated[
        str | None, Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="The part of the picture, in fractions.")
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print the events as CSV alone.")] = False,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Rank the stretches of recordings by how well a sentence describes them. It needs no teaching."""
    from runner.annotations.writing import check_target
    from runner.cli.recognizing import parse_region
    from runner.files import refuse_overwriting
    from runner.models.words_texts import checked_text
    from runner.params import Hardware, override
    from runner.progress import say

    if as_csv and as_json:
        raise UserError("give --csv or --json, not both")
    checked_text(text, "the text to search for")
    if os.path.isfile(text):  # noqa: PTH113 - Path's own raises for a long text
        raise UserError(
            f'{text} is a file; give the text first, as in: runner search "a person falls" {text}'
        )
    if missing := [video for video in videos if not os.path.lexists(expand_home(video))]:
        raise UserError(f"there is no video or folder {missing[0]!r}. Put a text of several words in quotes")
    if output is not None:
        check_target(output)
        refuse_overwriting(output, videos, overwrite=overwrite)
    part = None if region is None else parse_region(region)
    hardware = override(Hardware(), device=device, precision=precision)

    from runner.machine import Machine
    from runner.prediction import search as searching

    hits = searching.search(text, videos, top=top, label=label, region=part, machine=Machine.choose(hardware))
    if output is not None:
        written = hits.save(output, overwrite=overwrite)
        say(
            *written.notes,
            f"Wrote {', '.join(map(str, written.files))}. Check the events with `runner review`.",
        )
    _print(hits, as_csv=as_csv, as_json=as_json)
    if any(record.unreadable for record in hits.records):
        raise Exit(1)


def _print(hits: "Hits", *, as_csv: bool, as_json: bool) -> None:
    from runner.annotations import csv_text
    from runner.cli.printing import print_table

    header = ["rank", "video", "start", "end", "score"]
    ranked = enumerate(zip(hits.events, hits.scores, strict=True), 1)
    rows = [(rank, event.video, event.start, event.end, round(score, 4)) for rank, (event, score) in ranked]
    if as_json:
        print(json.dumps([dict(zip(header, row, strict=True)) for row in rows], indent=1))
    elif as_csv:
        print(csv_text(hits.records), end="")
    else:
        print_table(
            "The best stretches, in seconds. There are best ones even where nothing fits", header, rows
        )


COMMANDS = (search,)
