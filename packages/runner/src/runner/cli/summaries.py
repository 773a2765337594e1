"""Commands that turn events into a paper's table, methods and figures, and a talk's clip."""

import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from runner.cli import options
from runner.errors import counted
from runner.progress import say
from runner.terminal import printable

if TYPE_CHECKING:
    from runner.annotations import Reading
    from runner.summaries.table import Row

_MOST_PRINTED = 100  # rows
_PRINTED = {  # the columns that fit a terminal, by their short headings
    "label": "label",
    "from": "bin_start",
    "count": "count",
    "total": "total_seconds",
    "mean": "mean_seconds",
    "latency": "latency",
    "cycles": "cycles",
    "watched": "seconds_watched",
    "by": "scored_by",
}
Files = Annotated[
    list[Path],
    Argument(help="Files of events, such as a model's and then your corrections. Later ones count."),
]


@options.reads_annotations
def summarize(
    files: Files,
    bins: Annotated[
        float | None, Option(metavar="SECONDS", help="Give each video a row for each such time.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the table to this `.csv`.")] = None,
    picture: Annotated[Path | None, Option(help="Draw an ethogram, as `.png`, `.pdf` or `.svg`.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print the whole table as CSV alone.")] = False,
    unmarked: options.Unmarked = None,
    only: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Take this label. It may be repeated.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Leave it out. It may be repeated.")
    ] = None,
    overwrite: options.Overwrite = False,
    *,
    reading: "Reading",
) -> None:
    """Counts, durations and latencies for each video, subject, label and time bin: a table for R or Excel."""
    from runner.summaries.files import write_summary
    from runner.summaries.table import table_text

    summary = write_summary(
        files,
        output,
        picture=picture,
        bins=bins,
        unmarked=unmarked.value if unmarked else None,
        only=only or (),
        ignore=ignore or (),
        overwrite=overwrite,
        **reading,
    )
    if as_csv:
        _print_text(table_text(summary.rows))
    elif not output:
        _print_rows(summary.rows, bool(bins))
    written = [f"Wrote {counted(len(summary.rows), 'row')} to {output}"] if output else []
    say(*summary.notes, *written, *[f"Drew {picture}"] * bool(picture))


@options.reads_annotations
def methods(
    files: Files,
    model: Annotated[
        Path | None, Option(metavar="DIR", help="The saved recogniser, which knows what it was taught.")
    ] = None,
    truth: Annotated[
        Path | None, Option(help="A person's own scoring, with which the first file is compared.")
    ] = None,
    unmarked: options.Unmarked = None,
    ignore: options.Ignore = None,
    only: options.Only = None,
    *,
    reading: "Reading",
) -> None:
    """Print a paragraph for a paper's methods: the version, the model, the teaching and the agreement."""
    from runner.prediction.methods import describe_study

    described = describe_study(
        files,
        model=model,
        truth=truth,
        unmarked=unmarked.value if unmarked else None,
        ignore=ignore or (),
        only=only or (),
        **reading,
    )
    _print_text(f"{described.text}\n")
    say(*described.notes)


@options.reads_annotations
def clip(
    files: Files,
    output: Annotated[Path, Option("--output", "-o", help="The `.mp4` to write.")],
    start: Annotated[float | None, Option(metavar="SECONDS", help="By default the video's start.")] = None,
    end: Annotated[float | None, Option(metavar="SECONDS", help="By default the video's end.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Draw this label. It may be repeated.")
    ] = None,
    overwrite: options.Overwrite = False,
    *,
    reading: "Reading",
) -> None:
    """Write a stretch of a video with its labels drawn in, for a talk. `--video` picks one of several."""
    from runner.files import refuse_overwriting
    from runner.summaries.clip import write_clip
    from runner.summaries.files import chosen_labels, one_video, read_together

    read = read_together(files, **reading)
    record = one_video(read, reading.get("video"))
    refuse_overwriting(output, [*files, record.video], overwrite=overwrite)
    write_clip(
        record, output, start=start, end=end, labels=chosen_labels(read, only or ()), overwrite=overwrite
    )
    picks = read.unused_options == ["--video"]
    say(*(note for note in read.notes if not (picks and note.code == "unused-options")), f"Wrote {output}")


def _print_text(text: str) -> None:
    """A file or a pipe gets names as they are, and a terminal gets their control codes spelled out."""
    print(printable(text, lines=True) if sys.stdout.isatty() else text, end="")


def _print_rows(rows: "Sequence[Row]", binned: bool) -> None:
    """The main columns of the first rows."""
    from runner.cli.printing import print_table

    columns = {
        heading: name
        for heading, name in _PRINTED.items()
        if any(getattr(row, name) not in ("", None) for row in rows) and (binned or name != "bin_start")
    }
    for (video, subject), own in groupby(rows[:_MOST_PRINTED], key=lambda row: (row.video, row.subject)):
        cells = ([getattr(row, name) for name in columns.values()] for row in own)
        shown = ([f"{one:.1f}" if isinstance(one, float) else one for one in row] for row in cells)
        print_table(video + f", {subject}" * bool(subject), list(columns), shown)
    rest = f"{len(rows) - _MOST_PRINTED:,} more rows, and " * (len(rows) > _MOST_PRINTED)
    say(f"Times are in seconds. For {rest}all columns, give --output table.csv or --csv.")


COMMANDS = (summarize, methods, clip)
