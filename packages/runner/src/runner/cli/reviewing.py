"""Commands for marking and correcting events in a browser."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from runner.cli import options
from runner.errors import counted
from runner.progress import say

if TYPE_CHECKING:
    from runner.annotations import Reading


@options.reads_annotations
def annotate(
    videos: Annotated[
        list[Path] | None,
        Argument(metavar="[VIDEO_OR_FOLDER]...", help="Videos to add to the project.", show_default=False),
    ] = None,
    *,
    project: Annotated[Path, Option(metavar="DIR", help="The folder that keeps the work.")],
    annotations: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Marks or guesses to start from. May be repeated.")
    ] = None,
    rater: Annotated[
        str | None, Option(metavar="NAME", help="Who is marking; by default your login name.")
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="`fast`, which a new project starts with, `default` or `best`."),
    ] = None,
    region: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]LEFT,TOP,RIGHT,BOTTOM", help="A subject's part of the picture, in fractions."),
    ] = None,
    tracks: Annotated[
        Path | None, Option(metavar="PATH", help="Tracks of DeepLabCut or SLEAP, which give a subject each.")
    ] = None,
    port: Annotated[int, Option(help="By default, any that is free.", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open the app in a browser.")] = True,
    reading: "Reading",
) -> None:
    """Mark, teach, correct and export in one window. It prints its address, and runs until Ctrl-C."""
    import webbrowser
    from contextlib import suppress

    from runner.cli.recognizing import parse_regions
    from runner.review.app import App

    with App(
        videos or (),
        project=project,
        annotations=annotations or (),
        rater=rater,
        model=model,
        region=parse_regions(region),
        tracks=tracks,
        port=port,
        **reading,
    ) as app:
        say(*app.notes, "Open this address in a browser. Each edit is saved at once; Ctrl-C stops the app.")
        print(app.address, flush=True)
        with suppress(KeyboardInterrupt):
            if browser:
                webbrowser.open(app.address)
            app.wait()


@options.reads_annotations
def review(
    events: Annotated[Path, Argument(help="What `predict --timeline` wrote, or any file of annotations.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the page.")] = Path(
        "review"
    ),
    copy: Annotated[
        bool, Option("--copy", help="Make a small copy of every video, so that the folder can be sent on.")
    ] = False,
    overwrite: options.Overwrite = False,
    *,
    reading: "Reading",
) -> None:
    """Make a page that opens from disk, in which to correct events, the least certain first."""
    from runner.review import write_review

    page = write_review(events, output, copy=copy, overwrite=overwrite, **reading)
    held = f"{counted(page.events, 'event')} in {counted(page.videos, 'video')}"
    say(*page.notes, f"Wrote a page of {held}. Open it in a browser:\n  {page.path.absolute().as_uri()}")


COMMANDS = (annotate, review)
