"""Commands for a user's own videos."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from runner.cli import options
from runner.cli.recognizing import RecognizerOptions, refuse_without, uses_recognizer
from runner.errors import UserError

_EVENTS = "With --timeline"


@uses_recognizer
def predict(
    videos: Annotated[
        list[str] | None,
        Argument(
            metavar="VIDEO_OR_FOLDER...",
            help="With --timeline, also `-` for standard input, or a camera's address.",
            show_default=False,
        ),
    ] = None,
    *,
    setup: RecognizerOptions,
    video_list: Annotated[
        Path | None,
        Option("--list", metavar="FILE", help="A text file that names videos or folders, one a line."),
    ] = None,
    timeline: Annotated[bool, Option("--timeline", help="Find and count the events in long videos.")] = False,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the result as .csv; events also as .boris, .eaf, .json or .vtt. After a kill, the "
            "same command goes on with the videos that are left.",
        ),
    ] = None,
    keep: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Corrections to put over the guesses. May be repeated.",
            rich_help_panel=_EVENTS,
        ),
    ] = None,
    min_length: Annotated[
        float | None, Option(help="Leave out events of fewer seconds.", rich_help_panel=_EVENTS)
    ] = None,
    threshold: Annotated[
        float | None, Option(help="Leave out events of a lower probability.", rich_help_panel=_EVENTS)
    ] = None,
    counts: Annotated[
        Path | None,
        Option(
            metavar="CSV", help="Write each video's count and time of each class.", rich_help_panel=_EVENTS
        ),
    ] = None,
    picture: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw the events: .png, .svg or .pdf.", rich_help_panel=_EVENTS),
    ] = None,
    cluster: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="A Dask scheduler, whose workers do the watching.",
            rich_help_panel=_EVENTS,
        ),
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="NAME,NAME...", help="Label clips by these names alone, with no example.")
    ] = None,
    unknown: Annotated[bool, Option(help="Say `unknown` for what is like none of the classes.")] = True,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV alone.")] = False,
) -> None:
    """Label videos, or find and count the events in long ones."""
    from runner.cli import events, labels
    from runner.files import refuse_overwriting
    from runner.prediction.settings import Filters, read_list

    if not (places := [*(videos or ()), *(read_list(video_list) if video_list else ())]):
        raise typer.BadParameter("give videos or folders, or a file that lists them as --list")
    if as_json and as_csv:
        raise UserError("give --json or --csv, not both")
    if not timeline:
        given = {"min_length": min_length, "threshold": threshold, "counts": counts, "picture": picture}
        refuse_without("--timeline", window=setup.window, **given, keep=keep or None, cluster=cluster)
    if classes is not None:
        from runner.models.words_texts import split_classes

        split_classes(classes)
        if timeline:
            raise UserError("--classes labels whole clips; to look through recordings, use `runner search`")
    elif not (setup.support or setup.model):
        raise UserError("give examples as --support, a saved recogniser as --model, or names as --classes")
    _check_picture(picture)
    outputs = [path for path in (output, counts, picture) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise UserError("--output, --counts and --picture must each name a file of their own")
    inputs = [*places, video_list, setup.model, *setup.inputs]
    for path in (counts, picture, None if timeline else output):
        refuse_overwriting(path, [*inputs, *(keep or ())], overwrite=overwrite)
    form = "json" if as_json else "csv" if as_csv else "table"
    if timeline:
        request = events.Request(
            places,
            Filters(min_length or 0, threshold or 0),
            keep or [],
            output,
            counts,
            picture,
            cluster,
            form,
            overwrite,
        )
        recognizer, failed = events.find_and_print(setup, request, inputs, unknown=unknown)
    else:
        if output and output.suffix.lower() != ".csv":
            raise UserError(f"labels of whole videos are written as .csv, got {output}")
        recognizer = setup.open(unknown=unknown, classes=classes)
        rows = recognizer.predict(places)
        labels.print_labels(rows, recognizer, form)
        if output:
            labels.write_labels(rows, output, overwrite=overwrite)
        failed = any(row.error for row in rows)
    if setup.support and not (timeline and recognizer.has_ranges):
        labels.print_trust(recognizer.trust())
    if setup.unlabelled:
        labels.print_suggestions(recognizer.suggest())
    raise typer.Exit(int(failed))


@uses_recognizer
def teach(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to save it in.")],
    *,
    setup: RecognizerOptions,
    clips: Annotated[
        bool,
        Option(
            "--clips",
            help="Also embed each marked range as a clip. It is slower, and labels trimmed clips best.",
        ),
    ] = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Learn actions from examples, say how well that went, and save a recogniser for `predict --model`.

    With a saved recogniser as `--model`, the examples are added to those that it has.
    """
    from runner.files import refuse_overwriting
    from runner.prediction.settings import known_files

    if not setup.support:
        raise typer.BadParameter("give the examples as --support")
    refuse_overwriting(output, setup.inputs, overwrite=overwrite, known=known_files(output))
    recognizer = setup.open(crop_clips=True)
    from runner.cli import labels

    report = recognizer.save(output, setup.window, clips=clips, overwrite=overwrite)
    labels.print_report(report, output, as_json=as_json)
    if setup.unlabelled:
        labels.print_suggestions(recognizer.suggest())


def explain(
    video: Annotated[Path, Argument(show_default=False)],
    support: Annotated[Path, Option(metavar="PATH", help="Examples: class folders, or a CSV.")],
    model: Annotated[
        str, Option(metavar="NAME|PATH", help="A few-shot model with a ResNet.")
    ] = "resnet50-prototypes",
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default VIDEO.gradcam.png, here.")
    ] = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
) -> None:
    """Draw where a model looks in each frame: Grad-CAM at conv4_x, conv5_x and IFME."""
    from runner.files import refuse_overwriting
    from runner.terminal import printable

    output = output or Path(f"{video.stem}.gradcam.png")
    _check_picture(output)
    refuse_overwriting(output, [video, support], overwrite=overwrite)
    recognizer = RecognizerOptions([support], model, device=device).open()
    from runner.prediction import explanation

    label = explanation.explain(recognizer, video, output, overwrite=overwrite)
    print(printable(f"Wrote {output}, which shows the evidence for {label}"))


def _check_picture(path: Path | None) -> None:
    from runner.summaries.drawing import check_picture

    if path:
        check_picture(path)


COMMANDS = (teach, predict, explain)
