"""Commands for watching and correcting events in a browser."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from runner.cli import options
from runner.errors import counted
from runner.progress import say


def review(
    events: Annotated[Path, Argument(help="What `predict --timeline --csv` wrote, or any file of ranges.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the page.")] = Path(
        "review"
    ),
    video_folder: options.VideoFolder = None,
    copy: Annotated[
        bool, Option("--copy", help="Make a small copy of every video, so that the folder can be sent on.")
    ] = False,
    fps: options.Fps = None,
    tiers: options.Tier = None,
) -> None:
    """Make a page in which to watch and correct events, the least certain first."""
    from runner.review import write_review

    page = write_review(events, output, video_folder=video_folder, copy=copy, fps=fps, tiers=tiers)
    held = f"{counted(page.events, 'event')} in {counted(page.videos, 'video')}"
    say(*page.notes, f"Wrote a page of {held}. Open it in a browser:\n  {page.path.absolute().as_uri()}")


COMMANDS = (review,)
