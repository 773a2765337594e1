"""Commands for files of events: scoring them and converting them."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from runner.cli import options
from runner.errors import counted, some
from runner.progress import say

if TYPE_CHECKING:
    from fewshot.events.scores import EventScores
    from runner.annotations import Reading
    from runner.annotations.scoring import Scored
    from runner.summaries.agreement import Agreement

ANY_FORMAT = "A CSV or workbook of path, start, end and label, or a file of BORIS, ELAN or Label Studio."
_READINGS = {
    "watched": "The time that the truth says was watched counts.",
    "skip": "Only labelled time counts.",
    "background": "Unmarked time is background: an event found there is false.",
}


class Form(StrEnum):
    frames = "frames"
    boris_paste = "boris-paste"


@options.reads_annotations
def score(
    events: Annotated[Path, Argument(help="The events that were found, as `predict --timeline` writes.")],
    truth: Annotated[Path, Argument(help=ANY_FORMAT)],
    overlap: Annotated[float, Option(help="The intersection over union at which an event is found.")] = 0.25,
    tolerance: Annotated[float, Option(help="The seconds by which a point event may be off.")] = 1.0,
    unmarked: options.Unmarked = None,
    ignore: options.Ignore = None,
    only: options.Only = None,
    with_agreement: Annotated[
        bool, Option("--agreement", help="Add Cohen's kappa, onset bias, and agreement between videos.")
    ] = False,
    picture: Annotated[
        Path | None,
        Option(help="Draw Bland-Altman plots, as `.png`, `.pdf` or `.svg`. Implies `--agreement`."),
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    *,
    reading: "Reading",
) -> None:
    """Compare found events with true ones: frame accuracy, event F1, counts and agreement."""
    from runner.annotations import scoring

    scored = scoring.score(
        events,
        truth,
        overlap=overlap,
        tolerance=tolerance,
        unmarked=unmarked.value if unmarked else None,
        ignore=ignore or (),
        only=only or (),
        **reading,
    )
    compared = None
    if with_agreement or picture:
        from runner.summaries.agreement import agreement_of
        from runner.summaries.figures import draw_bland_altman

        compared = agreement_of(scored)
        if picture:
            draw_bland_altman(compared, picture, overwrite=overwrite)
    if as_json:
        other = _as_json(scored.labelled_only) if scored.labelled_only else None
        more = {"labelled_only": other, "videos": scored.videos, "notes": scored.notes}
        print(
            json.dumps(
                _as_json(scored.scores) | more | ({"agreement": asdict(compared)} if compared else {}),
                indent=1,
            )
        )
    else:
        _print_readings(scored, f"{events} against {truth}", compared)


@options.reads_annotations
def convert(
    source: Annotated[Path, Argument(help=ANY_FORMAT)],
    target: Annotated[
        Path, Argument(help="Ends in `.csv`, `.boris`, `.eaf` (ELAN), `.json` (Label Studio) or `.vtt`.")
    ],
    form: Annotated[
        Form | None,
        Option(help="`frames`: a `.csv` with a row for each frame. `boris-paste`: a `.tsv` to paste."),
    ] = None,
    checked: Annotated[
        bool, Option("--checked", help="A person has checked these videos from end to end: no guess is left.")
    ] = False,
    overwrite: options.Overwrite = False,
    *,
    reading: "Reading",
) -> None:
    """Turn annotations into another format, by the files' suffixes."""
    from runner.annotations import converting

    done = converting.convert(
        source, target, form=form.value if form else None, checked=checked, overwrite=overwrite, **reading
    )
    say(*done.notes, f"Wrote {counted(done.ranges, 'event')} to {some(done.files)}")


def _as_json(scores: "EventScores") -> dict[str, object]:
    return {
        "overall": asdict(scores.overall),
        "classes": {label: asdict(one) for label, one in scores.classes.items()},
        **{name: getattr(scores, name) for name in ("overlap", "unmarked", "seconds", "uncounted")},
    }


def _print_readings(scored: "Scored", title: str, compared: "Agreement | None") -> None:
    scores = scored.scores
    _print_scores(scores, f"{title}: {counted(len(scored.videos), 'video')}")
    print(f"In percent, at an overlap of {scores.overlap:g}. The count error is the mean over the videos.")
    print(_READINGS[scores.unmarked])
    if compared:
        from runner.cli.printing import print_table
        from runner.summaries.agreement import agreement_tables

        print()
        for table in agreement_tables(compared):
            print_table(*table)
    if scored.labelled_only:
        print(
            f"The truth doesn't say what was watched in {len(scored.unsaid):,} of"
            f" {counted(len(scored.videos), 'video')}. Choose with --unmarked background or"
            " --unmarked skip.\n"
        )
        _print_scores(scored.labelled_only, "If only the labelled time was watched")
    say(*scored.notes)


def _print_scores(scores: "EventScores", title: str) -> None:
    from runner.cli.printing import print_table

    rows = [
        [
            label,
            *(
                "-" if share is None else f"{share:.1f}"
                for share in (one.frame_accuracy, one.precision, one.recall, one.f1)
            ),
            one.true,
            one.found,
            f"{one.count_error:.2f}",
        ]
        for label, one in [*scores.classes.items(), ("overall", scores.overall)]
    ]
    header = ["class", "frames", "precision", "recall", "F1", "true", "found", "count error"]
    print_table(f"{title}, {scores.seconds:,.1f} s counted", header, rows)


COMMANDS = (score, convert)
