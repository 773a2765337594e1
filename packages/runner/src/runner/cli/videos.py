"""Commands for a user's own videos."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from runner.cli import options
from runner.errors import UserError, some

if TYPE_CHECKING:
    from runner.datasets.clips import Region
    from runner.prediction.recognizer import Recognizer

_SUPPORT = Option(
    metavar="PATH",
    help="Examples: class folders, a CSV of clips or time ranges, or a BORIS, ELAN or Label Studio export. "
    "May be repeated.",
)
_EVENTS = "With --timeline"
Window = Annotated[float | None, Option(help="Seconds that are judged at once.", rich_help_panel=_EVENTS)]
RegionText = Annotated[
    str | None,
    Option(
        "--region", metavar="LEFT,TOP,RIGHT,BOTTOM", help="The part of the picture to watch, in fractions."
    ),
]


def predict(
    videos: Annotated[list[Path], Argument(metavar="VIDEO_OR_FOLDER...", show_default=False)],
    support: Annotated[list[Path] | None, _SUPPORT] = None,
    model: options.Model = None,
    head: options.Head = None,
    timeline: Annotated[bool, Option("--timeline", help="Find and count the events in long videos.")] = False,
    window: Window = None,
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
    region: RegionText = None,
    unknown: Annotated[bool, Option(help="Say `unknown` for a video like none of the classes.")] = True,
    unlabelled: options.Unlabelled = None,
    video_folder: options.VideoFolder = None,
    fps: options.Fps = None,
    tier: options.Tier = None,
    skip_missing: options.SkipMissing = False,
    skip_unreadable: options.Skip = False,
    as_json: options.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV alone.")] = False,
    decoder: options.Decode = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Label videos, or find and count the events in long ones."""
    if as_json and as_csv:
        raise UserError("give --json or --csv, not both")
    if not timeline:
        given = {"window": window, "min_length": min_length, "threshold": threshold, "counts": counts}
        _refuse("--timeline", **given, picture=picture)
    if not (support or model):
        raise UserError("give examples as --support, or a saved recogniser or a classifier as --model")
    _check_numbers(window, min_length, threshold)
    _check_picture(picture)
    for output in (picture, counts):
        _check_output(output, [*videos, *(support or ()), model, unlabelled])
    if picture and counts and picture.resolve() == counts.resolve():
        raise UserError(f"--picture and --counts both name {picture}")
    recognizer = _recognizer(
        support,
        model,
        {"video_folder": video_folder, "fps": fps, "tier": tier, "skip_missing": skip_missing or None},
        {"decoder": decoder, "skip_unreadable": skip_unreadable},
        {"device": device, "precision": precision},
        head=head,
        unknown=unknown,
        unlabelled=unlabelled,
        region=_region(region),
    )
    from runner.cli import labels

    form = "json" if as_json else "csv" if as_csv else "table"
    by_clips = not (timeline and recognizer.has_ranges)
    if not by_clips and (head or unlabelled):
        raise UserError(
            "--head and --unlabelled label trimmed clips; a timeline taught from ranges uses neither"
        )
    if timeline:
        from runner.prediction.counts import count_events
        from runner.prediction.timeline import watch

        clips = recognizer.find_videos(videos)
        segments = watch(recognizer, clips, window, min_length=min_length or 0, threshold=threshold or 0)
        totals = count_events(segments, recognizer.classes, [clip.name for clip in clips])
        labels.print_events(segments, totals, recognizer, form, counts)
        if picture:
            from runner.prediction.picture import draw_timelines

            draw_timelines(segments, picture, recognizer.unknown_label)
        failed = any(segment.error for segment in segments)
    else:
        rows = recognizer.predict(videos)
        labels.print_labels(rows, recognizer, form)
        failed = any(row.error for row in rows)
    if support and by_clips:
        labels.print_trust(recognizer.trust())
    if unlabelled:
        labels.print_suggestions(recognizer.suggest())
    raise typer.Exit(int(failed))


def teach(
    support: Annotated[list[Path], _SUPPORT],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to save it in.")],
    model: options.Model = None,
    head: options.Head = None,
    window: Annotated[float | None, Option(help="Seconds that its timelines judge at once.")] = None,
    region: RegionText = None,
    unlabelled: options.Unlabelled = None,
    video_folder: options.VideoFolder = None,
    fps: options.Fps = None,
    tier: options.Tier = None,
    skip_missing: options.SkipMissing = False,
    skip_unreadable: options.Skip = False,
    as_json: options.Json = False,
    decoder: options.Decode = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Learn actions from examples, say how well that went, and save a recogniser for `predict --model`."""
    _check_numbers(window)
    _check_output(output, [*support, unlabelled])
    recognizer = _recognizer(
        support,
        model,
        {"video_folder": video_folder, "fps": fps, "tier": tier, "skip_missing": skip_missing or None},
        {"decoder": decoder, "skip_unreadable": skip_unreadable},
        {"device": device, "precision": precision},
        head=head,
        unlabelled=unlabelled,
        region=_region(region),
        support_region=_region(region),
    )
    from runner.cli import labels

    labels.print_report(recognizer.save(output, window), output, as_json=as_json)
    if unlabelled:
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
    device: options.Device = None,
) -> None:
    """Draw where a model looks in each frame: Grad-CAM at conv4_x, conv5_x and IFME."""
    output = output or Path(f"{video.stem}.gradcam.png")
    _check_picture(output)
    _check_output(output, [video, support])
    recognizer = _recognizer([support], model, {}, {}, {"device": device})
    from runner.prediction import explanation
    from runner.terminal import printable

    label = explanation.explain(recognizer, video, output)
    print(printable(f"Wrote {output}, which shows the evidence for {label}"))


def _recognizer(
    support: Sequence[Path] | None,
    model: str | None,
    reading: dict[str, Any],
    decoding: dict[str, Any],
    hardware: dict[str, Any],
    **settings: Any,
) -> "Recognizer":
    """Checks the options and reads the support first, since importing torch takes seconds."""
    from runner.models.names import DEFAULT, check_head_name, find_model
    from runner.params import Data, Decoding, Hardware, override
    from runner.prediction.support import Support

    find_model(model or DEFAULT)
    check_head_name(settings.get("head"))
    if not support:
        _refuse("--support", **reading, skip_unreadable=decoding.get("skip_unreadable") or None)
    how, where = override(Decoding(), **decoding), override(Hardware(), **hardware)
    places = [override(Data(videos=str(place)), **reading, **decoding) for place in support or ()]
    examples = Support.load(places) if places else None
    from runner.machine import Machine
    from runner.prediction.recognizer import Recognizer

    return Recognizer(examples, model or DEFAULT, machine=Machine.choose(where), decoding=how, **settings)


def _refuse(needed: str, **given: object) -> None:
    if names := [f"--{name.replace('_', '-')}" for name, value in given.items() if value is not None]:
        raise UserError(f"{some(names)} can be used only with {needed}")


def _region(text: str | None) -> "Region | None":
    import vidsample

    if text is None:
        return None
    try:
        left, top, right, bottom = map(float, text.replace(",", " ").split())
        return vidsample.check_region((left, top, right, bottom))
    except ValueError as error:
        raise UserError(
            f"--region must be LEFT,TOP,RIGHT,BOTTOM as fractions of the picture, such as 0,0,0.5,1 for its "
            f"left half; got {text}"
        ) from error


def _check_numbers(
    window: float | None, min_length: float | None = None, threshold: float | None = None
) -> None:
    from runner.prediction.settings import check_filters, windows_of

    windows_of(window)
    check_filters(min_length or 0, threshold or 0)


def _check_output(output: Path | None, inputs: Sequence[Path | str | None]) -> None:
    from runner.files import refuse_overwriting

    refuse_overwriting(output, inputs)


def _check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise UserError(f"a picture's name must end in .png, .svg, .pdf or .jpg, got {path}")


COMMANDS = (teach, predict, explain)
