"""Commands for files of events: scoring them and converting them."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from runner.cli import options
from runner.errors import UserError, counted, some
from runner.progress import say

if TYPE_CHECKING:
    from runner.annotations.scoring import Scored

_ANY_FORMAT = "A CSV of path, start, end and label, or an export of BORIS, ELAN or Label Studio."


class Unmarked(StrEnum):
    skip = "skip"
    background = "background"


def score(
    events: Annotated[
        Path, Argument(help="The events that were found, as `predict --timeline --csv` writes.")
    ],
    truth: Annotated[Path, Argument(help=_ANY_FORMAT)],
    overlap: Annotated[float, Option(help="The intersection over union at which an event is found.")] = 0.25,
    unmarked: Annotated[
        Unmarked | None,
        Option(help="What time without a true label is. By default `skip` if nearly every second has one."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Don't count the time of this label. It may be repeated."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Score this label, with others as background. It may be repeated."),
    ] = None,
    fps: options.Fps = None,
    tiers: options.Tier = None,
    as_json: options.Json = False,
) -> None:
    """Compare found events with true ones: frame accuracy, event F1 and counts."""
    from runner.annotations import scoring

    scored = scoring.score(
        events,
        truth,
        overlap=overlap,
        unmarked=unmarked.value if unmarked else None,
        ignore=ignore or (),
        only=only or (),
        fps=fps,
        tiers=tiers,
    )
    if as_json:
        print(json.dumps({**asdict(scored.scores), "videos": scored.videos, "notes": scored.notes}, indent=1))
    else:
        _print_scores(scored, f"{events} against {truth}")


def convert(
    source: Annotated[Path, Argument(help=_ANY_FORMAT)],
    target: Annotated[
        Path, Argument(help="Ends in `.csv`, `.vtt` (WebVTT), `.eaf` (ELAN) or `.json` (Label Studio).")
    ],
    fps: options.Fps = None,
    tiers: options.Tier = None,
    lengths: Annotated[
        list[str] | None,
        Option(
            "--length", metavar="VIDEO=SECONDS", help="For a BORIS export whose times run on across videos."
        ),
    ] = None,
) -> None:
    """Turn annotations into another format, by the files' suffixes."""
    from runner.annotations import converting

    done = converting.convert(source, target, fps=fps, tiers=tiers, lengths=dict(map(_length, lengths or ())))
    say(*done.notes, f"Wrote {counted(done.ranges, 'range')} to {some(done.files)}")


def _length(option: str) -> tuple[str, float]:
    video, _, seconds = option.rpartition("=")
    if not (video and seconds.replace(".", "", 1).isdecimal() and float(seconds) > 0):
        raise UserError(f"--length takes a video and its seconds, such as day1.mp4=179.96, got {option!r}")
    return video, float(seconds)


def _print_scores(scored: "Scored", title: str) -> None:
    from runner.cli.printing import print_table

    scores = scored.scores
    rows = [
        [
            label,
            *(
                "-" if share is None else f"{share:.1f}"
                for share in (one.frame_accuracy, one.precision, one.recall, one.f1)
            ),
            one.true,
            one.found,
            f"{one.count_error:.1f}",
        ]
        for label, one in [*scores.classes.items(), ("overall", scores.overall)]
    ]
    print_table(
        f"{title}: {counted(len(scored.videos), 'video')}, {scores.seconds:,.1f} s counted",
        ["class", "frames", "precision", "recall", "F1", "true", "found", "count error"],
        rows,
    )
    print(f"In percent, at an overlap of {scores.overlap:g}. The count error is the mean over the videos.")
    if scores.unmarked == "skip":
        print("Only labelled time counts. If what is unmarked shows no action, use --unmarked background.")
    else:
        print("Unmarked time is background: an event found there is false. --unmarked skip leaves it out.")
    say(*scored.notes)


COMMANDS = (score, convert)
