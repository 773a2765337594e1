"""The command line. It parses, calls and prints; each command imports what it needs, so --help is quick."""

import io
import os
import sys
from typing import Annotated

import typer

from runner import __version__
from runner.allocator import tune_allocator, tune_garbage_collector
from runner.cli import (
    annotations,
    datasets,
    example,
    models,
    repeats,
    reviewing,
    searching,
    stages,
    summaries,
    videos,
)
from runner.errors import UserError
from runner.progress import log_to_standard_error
from runner.terminal import printable

app = typer.Typer(
    help="Action recognition in video from a few examples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
_PANELS = {
    "Your own videos": (videos, searching, reviewing, annotations, summaries, repeats, example),
    "Studies": (models, datasets),
    "Stages, as dvc repro runs them": (stages,),
}
for panel, modules in _PANELS.items():
    for module in modules:
        for command in module.COMMANDS:
            app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fewmotion {__version__}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """The options that come before a command."""


def main() -> None:
    """Runs the command in `sys.argv`. Bad input ends in one message and the exit status 1."""
    tune_allocator()
    tune_garbage_collector()
    # On Windows, torch's idle threads would spin for 200 ms, which is ten times as slow while a core is busy.
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    log_to_standard_error()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows, a redirected stream has a local code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="runner")
    except (UserError, OSError) as error:
        print(f"error: {printable(error, lines=True)}", file=sys.stderr)
        sys.exit(1)
