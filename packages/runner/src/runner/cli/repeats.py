"""The command that counts repetitions."""

import json
from dataclasses import asdict, astuple, fields
from typing import Annotated

from typer import Argument, Exit, Option

from runner.cli import options
from runner.cli.recognizing import parse_region
from runner.errors import UserError


def repeats(
    videos: Annotated[list[str], Argument(metavar="VIDEO_OR_FOLDER...", help="The videos to look at.")],
    throughout: Annotated[
        bool, Option("--throughout", help="Each video repeats from start to end, so count even faint cycles.")
    ] = False,
    region: Annotated[
        str | None, Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="The part of the picture, in fractions.")
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV alone.")] = False,
    as_json: options.Json = False,
) -> None:
    """Find the stretches in which a movement repeats, and count its cycles. It needs no teaching."""
    if as_csv and as_json:
        raise UserError("give --csv or --json, not both")
    from runner.annotations.csv_writing import table_text
    from runner.cli.labels import print_csv
    from runner.cli.printing import print_table

    part = None if region is None else parse_region(region)
    from runner.prediction.repeats import Repeat, find_repeats

    rows = find_repeats(videos, region=part, throughout=throughout)
    header = [field.name for field in fields(Repeat)]
    if as_json:
        print(json.dumps([asdict(row) for row in rows], indent=1))
    elif as_csv:
        print_csv(table_text(header, map(astuple, rows)))
    else:
        print_table("Repetitions, with times in seconds", header, map(astuple, rows))
    if any(row.error for row in rows):
        raise Exit(1)


COMMANDS = (repeats,)
