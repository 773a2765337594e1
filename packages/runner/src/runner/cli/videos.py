"""Commands for a user's own videos."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from runner.cli import options
from runner.errors import UserError

if TYPE_CHECKING:
    from runner.prediction.records import Prediction, Segment

_SUPPORT = Option(
    metavar="DIR", help="Examples: a folder of clips for each class, or a CSV of path and label."
)


def predict(
    videos: Annotated[list[Path], Argument(metavar="VIDEO_OR_FOLDER...", show_default=False)],
    support: Annotated[Path | None, _SUPPORT] = None,
    model: options.Model = None,
    head: options.Head = None,
    timeline: Annotated[bool, Option("--timeline", help="Cut long videos into labelled segments.")] = False,
    window: Annotated[float | None, Option(help="Seconds that a timeline judges at once.")] = None,
    picture: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the timeline: .png, .svg or .pdf.")
    ] = None,
    unknown: Annotated[bool, Option(help="Say `unknown` for a video like none of the classes.")] = True,
    skip_unreadable: options.Skip = False,
    as_json: options.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV alone.")] = False,
    decoder: options.Decode = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Label videos, by a few examples of each class or with a trained classifier."""
    if as_json and as_csv:
        raise UserError("give --json or --csv, not both")
    if not timeline and (window is not None or picture):
        raise UserError("--window and --picture belong to --timeline")
    if not (support or model):
        raise UserError(
            "give --support DIR, with a folder of examples for each class, or a classifier as --model"
        )
    _check_picture(picture)
    from runner.params import Decoding, Hardware, override

    decoding = override(Decoding(), decoder=decoder, skip_unreadable=skip_unreadable)
    hardware = override(Hardware(), device=device, precision=precision)
    import runner
    from runner.cli.labels import print_labels, print_trust
    from runner.datasets.folders import videos_at
    from runner.machine import Machine

    machine = Machine.choose(hardware)
    recognizer = runner.Recognizer(
        support, model or "default", head=head, unknown=unknown, machine=machine, decoding=decoding
    )
    rows: list[Segment] | list[Prediction]
    if timeline:
        rows = segments = [
            s for video in videos_at(videos) for s in runner.timeline(recognizer, video, window)
        ]
    else:
        rows = recognizer.predict(videos)
    print_labels(rows, "json" if as_json else "csv" if as_csv else "table")
    if support:
        print_trust(recognizer.trust())
    if picture:
        from runner.prediction.picture import draw_timelines

        draw_timelines(segments, picture)
    raise typer.Exit(int(any(row.error for row in rows)))


def explain(
    video: Annotated[Path, Argument(show_default=False)],
    support: Annotated[Path, _SUPPORT],
    model: Annotated[
        str, Option(metavar="NAME|PATH", help="A few-shot model with a ResNet.")
    ] = "resnet50-prototypes",
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default VIDEO.gradcam.png, here.")
    ] = None,
    device: options.Device = None,
) -> None:
    """Draw where a model looks in each frame: Grad-CAM at conv4_x, conv5_x and IFME."""
    _check_picture(output)
    from runner.params import Hardware, override

    hardware = override(Hardware(), device=device)
    from runner import Recognizer
    from runner.machine import Machine
    from runner.prediction import explanation

    output = output or Path(f"{video.stem}.gradcam.png")
    label = explanation.explain(Recognizer(support, model, machine=Machine.choose(hardware)), video, output)
    print(f"Wrote {output}, which shows the evidence for {label}")


def _check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise UserError(f"a picture's name must end in .png, .svg, .pdf or .jpg, got {path}")
